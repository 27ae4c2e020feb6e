// The files that a broker needs beside its store: settings, users, access rules, administered objects, certificates.
// Whatever is in the data directory is taken unless it is known not to belong, so that no new kind is forgotten.

import { open, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { MIB } from "../base/bytes.ts";
import { unlessMissing } from "../base/files.ts";

/** How a backup starts. One that is kept in the data directory must not end up in the next. */
export const SIGNATURE = Buffer.from("WAYBILL BACKUP\n");
const MOST_BYTES = 128 * MIB;
const MOST_LEVELS = 3;
/** The store, the logs, and what is true of one run only. */
const NOT_AT_TOP = /^(journal(\..*)?|spills?|shards|log|lost\+found|connection\.json|audit\.log.*)$/;
const NOWHERE = /^\.|\.(lock|tmp)$|[\\:\p{Cc}]/u;

export interface DataFiles {
  readonly files: ReadonlyMap<string, Buffer>;
  readonly leftOut: readonly string[];
}

export const NO_FILES: DataFiles = { files: new Map(), leftOut: [] };

/** Also guards a restore, whose names come from outside. */
export function belongsInBackup(path: string): boolean {
  const names = path.split("/");
  return !NOT_AT_TOP.test(names[0]!.toLowerCase()) && names.every((name) => name !== "" && !NOWHERE.test(name));
}

export async function readDataFiles(directory: string): Promise<DataFiles> {
  const files = new Map<string, Buffer>();
  const leftOut: string[] = [];
  let room = MOST_BYTES;
  // Smallest first, so that a stray large file never takes the place of the users.
  for (const { path, size } of (await list(directory, "", MOST_LEVELS)).sort((a, b) => a.size - b.size)) {
    const file = await unlessMissing(open(join(directory, path)));
    if (file === undefined) continue;
    try {
      const { buffer: start } = await file.read(Buffer.alloc(SIGNATURE.length), 0, SIGNATURE.length, 0);
      if (start.equals(SIGNATURE)) continue;
      room -= size;
      if (room < 0) leftOut.push(path);
      else files.set(path, await file.readFile());
    } finally {
      await file.close();
    }
  }
  return { files: new Map([...files].sort(([a], [b]) => (a < b ? -1 : 1))), leftOut };
}

async function list(directory: string, prefix: string, levels: number): Promise<{ path: string; size: number }[]> {
  const found = [];
  for (const name of await readdir(join(directory, prefix))) {
    const path = prefix + name;
    const facts = belongsInBackup(path) ? await unlessMissing(stat(join(directory, path))) : undefined;
    if (facts?.isFile()) found.push({ path, size: facts.size });
    else if (facts?.isDirectory() && levels > 1) found.push(...(await list(directory, `${path}/`, levels - 1)));
  }
  return found;
}
