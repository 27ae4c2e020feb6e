// A shard's journal in files: on its node's own disk, or in a folder that each owner reaches in turn (D83).
// The epoch cannot stop a write to a file, so the folder's lock does, and a note in it exposes a stale copy.

import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { messageOf, WaybillError } from "../../base/errors.ts";
import { unlessMissing, writeFileAtomically } from "../../base/files.ts";
import { printable, quote } from "../../base/text.ts";
import { JOURNAL, openDataDirectory } from "../../store/data-directory.ts";
import { systemDisk } from "../../store/disk.ts";
import { FileLog } from "../../store/file-log.ts";
import type { Shard } from "./records.ts";
import type { Site } from "./shard-keeper.ts";

const EPOCH_FILE = "epoch";
const SCRIPT_PATIENCE_MS = 300_000;
const LONGEST_COMPLAINT = 500;

export interface FileSiteOptions {
  /** Holds a folder for each shard. */
  readonly parent: string;
  readonly beforeOpen?: string | undefined;
  readonly afterClose?: string | undefined;
  readonly acceptOlderJournal: boolean;
}

export async function openFileSite(shard: Shard, options: FileSiteOptions): Promise<Omit<Site, "spillLog">> {
  const path = join(options.parent, shard.name);
  const { served } = shard.placement;
  const run = (key: "beforeOpen" | "afterClose") =>
    runScript(key, options[key], [shard.name, path, served?.node ?? ""]);
  await run("beforeOpen");
  let unlock = async (): Promise<void> => {};
  const leave = async (): Promise<void> => {
    await unlock();
    await run("afterClose");
  };
  try {
    const refuseIfStale = async (): Promise<void> => {
      if (!options.acceptOlderJournal && (await epochIn(path)) < (served?.epoch ?? 0)) throw stale(shard, path);
    };
    // Before the lock, which would make a folder where a disk has yet to be mounted.
    await refuseIfStale();
    unlock = (await openDataDirectory(path)).close;
    await writeFileAtomically(join(path, EPOCH_FILE), `${shard.epoch}\n`);
    return { log: new FileLog({ disk: systemDisk, directory: join(path, JOURNAL), durable: true }), leave };
  } catch (error) {
    await leave();
    throw error;
  }
}

async function epochIn(path: string): Promise<number> {
  return Number(await unlessMissing(readFile(join(path, EPOCH_FILE), "utf8"))) || 0;
}

function stale({ name, placement }: Shard, path: string): WaybillError {
  return new WaybillError(
    "DATA_DIRECTORY_UNUSABLE",
    `${quote(path)} does not hold shard ${name} as node ${placement.served?.node} left it. Mount or copy that node's ` +
      "files. If they are lost, start once with --set cluster.acceptOlderJournal=true.",
  );
}

async function runScript(key: string, program: string | undefined, values: string[]): Promise<void> {
  if (program === undefined) return;
  try {
    await promisify(execFile)(program, values, { timeout: SCRIPT_PATIENCE_MS, killSignal: "SIGKILL" });
  } catch (cause) {
    const said = printable(messageOf(cause).trim().slice(-LONGEST_COMPLAINT));
    const message = `cluster.${key} failed (${said}). Mend that, and run \`waybill cluster migrate ${values[0]} NODE\`.`;
    throw new WaybillError("STORE_FAILED", message, { cause });
  }
}
