// Lets test files, which run in several processes, take turns at installing and building.

import { open } from "node:fs/promises";
import { setTimeout as delay } from "node:timers/promises";
import { tryLock } from "fs-native-extensions";
import { cachePath } from "./paths.ts";

/** Runs the work while nothing else does under this name. */
export async function inTurn<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
  const lock = await open(cachePath(`${name}.lock`), "w");
  try {
    while (!tryLock(lock.fd)) await delay(100);
    return await work();
  } finally {
    await lock.close();
  }
}
