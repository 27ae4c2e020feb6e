// Gives a lone broker its logs: in files, in PostgreSQL or in memory.

import { join } from "node:path";
import type { Settings } from "../config/settings.ts";
import type { Logs } from "../core.ts";
import { memoryLimitBytes } from "../monitoring/memory.ts";
import { JOURNAL, refuseStoreElsewhere } from "../store/data-directory.ts";
import { systemDisk } from "../store/disk.ts";
import { FileLog } from "../store/file-log.ts";
import { MemoryLog } from "../store/memory-log.ts";
import type { World } from "./world.ts";

export interface OpenLogs extends Logs {
  /** For after the store has closed. */
  release?(): Promise<void>;
}

/** Without a directory, `earlier` ones in memory are used again. */
export async function openLogs(
  { store }: Settings,
  { clock, logger }: World,
  directory: string | undefined,
  earlier: Logs | undefined,
): Promise<OpenLogs> {
  const { log, spillLog } = directory === undefined && earlier !== undefined ? earlier : newLogs(directory);
  if (store.url === undefined) {
    if (directory !== undefined) refuseStoreElsewhere(directory);
    return { log, spillLog };
  }
  const { openLoneStore } = await import("../store/postgres/lone-store.ts");
  const inDatabase = await openLoneStore(store.url, directory, { spillLog, maxBytes: store.maxSize, clock, logger });
  return { log: inDatabase.log, spillLog, release: inDatabase.close };
}

function newLogs(directory: string | undefined): Logs {
  const budget = { usedBytes: 0, capacityBytes: memoryLimitBytes() / 4 };
  const logNamed = (name: string, durable: boolean) =>
    directory === undefined
      ? new MemoryLog(budget)
      : new FileLog({ disk: systemDisk, directory: join(directory, name), durable });
  return { log: logNamed(JOURNAL, true), spillLog: logNamed("spill", false) };
}
