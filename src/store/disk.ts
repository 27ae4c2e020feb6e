// The file operations that the file log uses. Tests put a disk here whose power can be cut.

import { constants, writev, writevSync } from "node:fs";
import * as fs from "node:fs/promises";
import { makeDirectory, OWNER_ONLY_FILE, syncDirectory } from "../base/files.ts";
import { socketWrites } from "../base/socket-transport.ts";
import type { Space } from "./log.ts";
import { WritePace } from "./write-pace.ts";

export interface DiskFile {
  /** May write only some of the bytes; resolves to how many. */
  write(parts: readonly Uint8Array[], position: number): Promise<number>;
  read(target: Uint8Array, position: number): Promise<number>;
  sync(): Promise<void>;
  /** Waits for the reads under way. */
  close(): Promise<void>;
}

/** The two modes for writing create the file if need be. Under "write-through" a write is durable when it resolves. */
export type OpenMode = "read" | "write" | "write-through";

export interface Disk {
  open(path: string, mode: OpenMode): Promise<DiskFile>;
  /** Sizes by file name. Creates the directory if need be. */
  list(directory: string): Promise<Map<string, number>>;
  rename(from: string, to: string): Promise<void>;
  /** A file that is not there is no failure. */
  remove(path: string): Promise<void>;
  syncDirectory(directory: string): Promise<void>;
  measure(directory: string): Promise<Space>;
}

// O_DSYNC saves a trip to the thread pool, but only on Linux does it also flush the drive's cache.
const O_DSYNC = process.platform === "linux" ? constants.O_DSYNC : 0;
const WRITE = constants.O_WRONLY | constants.O_CREAT;
const FLAGS: Record<OpenMode, number> = { read: constants.O_RDONLY, write: WRITE, "write-through": WRITE | O_DSYNC };

const pace = new WritePace();

export const systemDisk: Disk = {
  async open(path, mode) {
    const handle = await fs.open(path, FLAGS[mode], OWNER_ONLY_FILE);
    return {
      write: writerOf(handle, mode),
      read: async (target, position) => (await handle.read(target, 0, target.length, position)).bytesRead,
      sync: () => handle.datasync(),
      close: () => handle.close(),
    };
  },
  async list(directory) {
    await makeDirectory(directory);
    const entryOf = async (name: string) => [name, (await fs.stat(`${directory}/${name}`)).size] as const;
    return new Map(await Promise.all((await fs.readdir(directory)).map(entryOf)));
  },
  rename: fs.rename,
  remove: (path) => fs.rm(path, { force: true }),
  syncDirectory,
  async measure(directory) {
    const { bavail, blocks, bsize } = await fs.statfs(directory);
    return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
  },
};

function writerOf(handle: fs.FileHandle, mode: OpenMode): DiskFile["write"] {
  const { fd } = handle;
  if (mode !== "write-through") return (parts, position) => write(fd, parts, position);
  if (O_DSYNC === 0) return (parts, position) => write(fd, parts, position).finally(() => handle.datasync());
  return async (parts, position) => {
    const bytes = sizeOf(parts);
    const start = performance.now();
    const answers = socketWrites.count;
    const count = pace.mayBlock(bytes, start) ? writevSync(fd, parts, position) : await write(fd, parts, position);
    pace.record(bytes, start, performance.now(), socketWrites.count > answers);
    return count;
  };
}

/** The file handle's own `writev` costs a tenth of a small synced write. */
function write(fd: number, parts: readonly Uint8Array[], position: number): Promise<number> {
  return new Promise((resolve, reject) => {
    writev(fd, parts, position, (error, count) => (error ? reject(error) : resolve(count)));
  });
}

export function sizeOf(parts: readonly Uint8Array[]): number {
  let size = 0;
  for (const part of parts) size += part.length;
  return size;
}

/** Goes on after a short write, until all is written or the disk says why not. */
export function writeAll(file: DiskFile, parts: readonly Uint8Array[], position: number): Promise<void> {
  return file.write(parts, position).then((count) => {
    if (count < sizeOf(parts)) return writeAll(file, [Buffer.concat(parts).subarray(count)], position + count);
  });
}

export async function withFile<T>(
  disk: Disk,
  path: string,
  mode: OpenMode,
  use: (file: DiskFile) => Promise<T>,
): Promise<T> {
  const file = await disk.open(path, mode);
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}
