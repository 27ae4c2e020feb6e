// Backup, restore, check, salvage and reset where no broker is running. Each holds the store's lock meanwhile.
// A new store is made beside the old one and then takes its place, and an old one is never deleted.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { makeDirectory, writeFileAtomically } from "../base/files.ts";
import { checkSameUserAsBroker } from "../security/user-edits.ts";
import {
  dataDirectoryError,
  noteStoreElsewhere,
  openDataDirectory,
  refuseStoreElsewhere,
} from "../store/data-directory.ts";
import { readAtRest } from "../store/salvage/inspect.ts";
import type { Snapshot } from "../store/snapshot.ts";
import { type Block, encodeArchive, type Manifest } from "./archive.ts";
import { NO_FILES, readDataFiles } from "./data-files.ts";
import { examine, type Findings } from "./examine.ts";
import { StoreInFiles } from "./in-files.ts";
import { leaveOut, type ResetPart } from "./reset.ts";
import type { RestingStore } from "./resting-store.ts";
import { BackupReader } from "./restore.ts";
import { backupBlocks } from "./take.ts";

export interface Whereabouts {
  readonly directory: string;
  /** Undefined if the messages are in the directory. */
  readonly database?: { readonly url: string; readonly isCluster: boolean; readonly node?: string | undefined };
}

export async function backUpAtRest<Result>(
  where: Whereabouts,
  save: (archive: AsyncIterable<Buffer>) => Promise<Result>,
): Promise<Result> {
  const { directory, database } = where;
  if (database !== undefined) {
    const { backUpDatabase } = await import("./database-backup.ts");
    return save(backUpDatabase(database.url, existsSync(directory) ? await readDataFiles(directory) : NO_FILES));
  }
  return withStore(where, (store) =>
    store.read(async (log, contents) =>
      save(encodeArchive(backupBlocks(await readAtRest(log, contents), await readDataFiles(directory)))),
    ),
  );
}

/** A file that the directory has already is kept. Those that differ from the backup's are named. */
export async function restore(
  { directory, database }: Whereabouts,
  blocks: AsyncIterable<Block>,
): Promise<Manifest & { readonly filesKept: string[]; readonly database?: string }> {
  await checkSameUserAsBroker(directory);
  return withLock(directory, () => {
    const inFiles = new StoreInFiles(directory);
    inFiles.checkAbsent();
    if (database === undefined) refuseStoreElsewhere(directory);
    return BackupReader.read(blocks, async (backup) => {
      if (backup.manifest.cluster !== undefined && !database?.isCluster) {
        const cause =
          "This is a cluster's backup, and a lone broker has one store: merging the shards would lose the order of " +
          "distributed queues, and what keeps forwarded and resent messages from arriving twice.";
        const remedy = "Restore it with --cluster and an empty schema. One node is enough, and serves every shard.";
        throw new WaybillError("USAGE", `${cause} ${remedy}`);
      }
      let filesKept: string[] = [];
      if (database === undefined) {
        await inFiles.makeDraft(backup);
        filesKept = await restoreFiles(directory, backup.files);
        await inFiles.useDraft();
        return { ...backup.manifest, filesKept };
      }
      const { restoreDatabase } = await import("./database-restore.ts");
      const place = await restoreDatabase(database, backup, async (place) => {
        filesKept = await restoreFiles(directory, backup.files);
        await noteStoreElsewhere(directory, place);
      });
      return { ...backup.manifest, filesKept, database: place };
    });
  });
}

export function check(where: Whereabouts): Promise<Findings> {
  return withStore(where, (store) => store.read(async (log, contents) => (await examine(log, contents))[0]));
}

/** Changes nothing if the store is sound, or if `confirm` rejects. */
export async function salvage(
  where: Whereabouts,
  confirm: (findings: Findings) => Promise<void>,
): Promise<Findings & { readonly damagedCopy?: string }> {
  await checkSameUserAsBroker(where.directory);
  return withStore(where, (store) =>
    store.read(async (log, contents) => {
      const [findings, sound] = await examine(log, contents);
      if (findings.damage.length === 0) return findings;
      await confirm(findings);
      return { ...findings, damagedCopy: await replace(store, sound, "damaged") };
    }),
  );
}

/** Returns where the old store is kept. Changes nothing if `confirm` rejects. */
export async function reset(
  where: Whereabouts,
  part: ResetPart | "all",
  confirm: () => Promise<void>,
): Promise<string> {
  await checkSameUserAsBroker(where.directory);
  return withStore(where, async (store) => {
    await confirm();
    // The journal is not even opened, so that a broker can start again however damaged it is.
    if (part === "all") return replace(store, undefined, "reset");
    return store.read(async (log, contents) => {
      const snapshot = await readAtRest(log, contents);
      leaveOut(snapshot, part);
      return replace(store, snapshot, "reset");
    });
  });
}

async function replace(store: RestingStore, snapshot: Snapshot | undefined, why: "damaged" | "reset"): Promise<string> {
  if (snapshot === undefined) await store.makeDraft(undefined);
  else await BackupReader.read(backupBlocks(snapshot, NO_FILES), (backup) => store.makeDraft(backup));
  return store.putAside(`${why}-${new Date().toISOString().replace(/[-:.]/g, "")}`);
}

async function restoreFiles(directory: string, files: ReadonlyMap<string, Buffer>): Promise<string[]> {
  const present = (await readDataFiles(directory)).files;
  const kept = [];
  for (const [name, content] of files) {
    const path = join(directory, name);
    if (existsSync(path)) {
      if (!present.get(name)?.equals(content)) kept.push(name);
      continue;
    }
    await makeDirectory(dirname(path));
    await writeFileAtomically(path, content);
  }
  return kept;
}

async function withStore<Result>(
  { directory, database }: Whereabouts,
  use: (store: RestingStore) => Promise<Result>,
): Promise<Result> {
  if (database?.isCluster) {
    const remedy = "Go back with `waybill restore`, or with PostgreSQL's own recovery.";
    throw new WaybillError("NOT_SUPPORTED", `This works on a lone broker's store, and not on a cluster's. ${remedy}`);
  }
  if (database !== undefined) {
    const [{ StoreInDatabase }, { Database }] = await Promise.all([
      import("./in-database.ts"),
      import("../store/postgres/database.ts"),
    ]);
    return StoreInDatabase.hold(new Database(database.url), use);
  }
  const store = new StoreInFiles(directory);
  store.checkExists();
  return withLock(directory, () => use(store));
}

async function withLock<Result>(directory: string, use: () => Promise<Result>): Promise<Result> {
  const held = await openDataDirectory(directory);
  try {
    return await use();
  } catch (error) {
    throw error instanceof Error && "errno" in error ? dataDirectoryError(directory, error) : error;
  } finally {
    await held.close();
  }
}
