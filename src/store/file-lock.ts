// Locks held by the operating system. One ends with its process, however that ends, so it is never stale.

import { constants, type FileHandle, open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { systemCode } from "../base/errors.ts";
import { OWNER_ONLY_FILE } from "../base/files.ts";

const RETRY_MS = 10;

/**
 * Resolves to the locked file, which is released by closing it, or to undefined when it stayed locked for `waitMs`.
 * Never remove the file: two processes could then each lock a different file of the same name.
 */
export async function lockFile(path: string, waitMs: number): Promise<FileHandle | undefined> {
  const { tryLock } = await import("fs-native-extensions");
  const file = await open(path, constants.O_RDWR | constants.O_CREAT, OWNER_ONLY_FILE);
  let locked = false;
  try {
    // Polled, because a blocking wait would hold one of the I/O threads that the lock's owner may need.
    const deadline = performance.now() + waitMs;
    for (locked = tryLock(file.fd); !locked && performance.now() < deadline; locked = tryLock(file.fd)) {
      await sleep(RETRY_MS);
    }
    return locked ? file : undefined;
  } finally {
    if (!locked) await file.close();
  }
}

/** Asking takes a shared lock for an instant, so whoever wants the file should be willing to wait a little. */
export async function isFileLocked(path: string): Promise<boolean> {
  const { tryLock } = await import("fs-native-extensions");
  let file: FileHandle | undefined;
  try {
    file = await open(path, "r");
    return !tryLock(file.fd, { shared: true });
  } catch (error) {
    if (systemCode(error) === "ENOENT") return false;
    throw error;
  } finally {
    await file?.close();
  }
}
