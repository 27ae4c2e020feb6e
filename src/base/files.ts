// File operations whose effect survives a power cut.

import { randomUUID } from "node:crypto";
import { type FileHandle, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { getSystemErrorMap } from "node:util";
import { messageOf, systemCode } from "./errors.ts";
import { printable } from "./text.ts";

export const OWNER_ONLY_FILE = 0o600;
export const OWNER_ONLY_DIRECTORY = 0o700;

/** Puts the directory's list of names on the disk. Until then a new, renamed or removed file may revert. */
export async function syncDirectory(path: string): Promise<void> {
  // Windows cannot sync a directory, and NTFS journals names itself.
  if (process.platform === "win32") return;
  const directory = await open(path, "r");
  try {
    await directory.sync();
  } finally {
    await directory.close();
  }
}

/** Makes an owner-only directory and any missing parents. One that exists is left as it is. */
export async function makeDirectory(path: string): Promise<void> {
  const parent = dirname(path);
  const make = async (): Promise<void> => {
    try {
      await mkdir(path, OWNER_ONLY_DIRECTORY);
    } catch (error) {
      if (systemCode(error) === "EEXIST") return;
      throw error;
    }
    await syncDirectory(parent);
  };
  try {
    await make();
  } catch (error) {
    if (systemCode(error) !== "ENOENT" || parent === path) throw error;
    await makeDirectory(parent);
    await make();
  }
}

/** Replaces an owner-only file. A reader, and a restart after a crash, find all of the old or all of the new. */
export function writeFileAtomically(path: string, data: string | Uint8Array): Promise<void> {
  return fillFileAtomically(path, (file) => file.writeFile(data));
}

/** As `writeFileAtomically`, for content that comes bit by bit. If `fill` rejects, nothing has changed. */
export async function fillFileAtomically<Result>(
  path: string,
  fill: (file: FileHandle) => Promise<Result>,
): Promise<Result> {
  const draftPath = `${path}.${randomUUID()}.tmp`;
  const draft = await open(draftPath, "wx", OWNER_ONLY_FILE);
  let result: Result;
  try {
    try {
      result = await fill(draft);
      await draft.sync();
    } finally {
      await draft.close();
    }
    await rename(draftPath, path);
  } catch (error) {
    await rm(draftPath, { force: true });
    throw error;
  }
  await syncDirectory(dirname(path));
  return result;
}

/** Writes a large file with a sync every so often, since one great sync at the end would stall all others on that disk. */
export class SteadyWriter {
  readonly #file: FileHandle;
  readonly #bytesPerSync: number;
  #unsyncedBytes = 0;
  #syncing = Promise.resolve();

  constructor(file: FileHandle, bytesPerSync: number) {
    this.#file = file;
    this.#bytesPerSync = bytesPerSync;
  }

  async write(data: Uint8Array): Promise<void> {
    await this.#file.writeFile(data);
    this.#unsyncedBytes += data.length;
    if (this.#unsyncedBytes < this.#bytesPerSync) return;
    this.#unsyncedBytes = 0;
    await this.#syncing;
    this.#syncing = this.#file.datasync();
    // Its failure is met by the next to wait for it.
    this.#syncing.catch(() => {});
  }

  /** Rejects if a sync has failed, which a later one would not report again. */
  settled(): Promise<void> {
    return this.#syncing;
  }
}

/** The operating system's words for a failure, such as "permission denied", without Node's call and path. */
export function describeFileFailure(error: unknown): string {
  const errno = (error as NodeJS.ErrnoException | undefined)?.errno;
  return getSystemErrorMap().get(errno ?? 0)?.[1] ?? printable(messageOf(error));
}

/** Undefined if there is no such file. */
export async function unlessMissing<Result>(operation: Promise<Result>): Promise<Result | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (systemCode(error) === "ENOENT") return undefined;
    throw error;
  }
}
