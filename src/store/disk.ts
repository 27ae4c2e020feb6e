// The file operations that the file log uses. Tests put a disk here whose power can be cut.

import { constants } from "node:fs";
import * as fs from "node:fs/promises";
import { makeDirectory, OWNER_ONLY_FILE, syncDirectory } from "../base/files.ts";
import type { Space } from "./log.ts";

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

export const systemDisk: Disk = {
  async open(path, mode) {
    const handle = await fs.open(path, FLAGS[mode], OWNER_ONLY_FILE);
    return {
      async write(parts, position) {
        const { bytesWritten } = await handle.writev(parts, position);
        if (mode === "write-through" && O_DSYNC === 0) await handle.datasync();
        return bytesWritten;
      },
      read: async (target, position) => (await handle.read(target, 0, target.length, position)).bytesRead,
      sync: () => handle.datasync(),
      close: () => handle.close(),
    };
  },
  async list(directory) {
    await makeDirectory(directory);
    const sizeOf = async (name: string) => [name, (await fs.stat(`${directory}/${name}`)).size] as const;
    return new Map(await Promise.all((await fs.readdir(directory)).map(sizeOf)));
  },
  rename: fs.rename,
  remove: (path) => fs.rm(path, { force: true }),
  syncDirectory,
  async measure(directory) {
    const { bavail, blocks, bsize } = await fs.statfs(directory);
    return { freeBytes: bavail * bsize, totalBytes: blocks * bsize };
  },
};

export async function writeAll(file: DiskFile, parts: readonly Uint8Array[], position: number): Promise<void> {
  let left = parts;
  for (let at = position; left.length > 0; ) {
    let written = await file.write(left, at);
    at += written;
    left = left.flatMap((part) => {
      const skipped = Math.min(written, part.length);
      written -= skipped;
      return skipped === part.length ? [] : [part.subarray(skipped)];
    });
  }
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
