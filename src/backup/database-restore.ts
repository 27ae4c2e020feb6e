// Restores a backup into a schema that has no store. Until it is done the schema is marked, and nothing starts on it.

import { SystemClock } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Connection } from "../store/postgres/connection.ts";
import { Database } from "../store/postgres/database.ts";
import { LONE_SHARD, lockStore } from "../store/postgres/lone-store.ts";
import { beginRestore, endRestore } from "../store/postgres/schema.ts";
import { BlockKind, refuseArchive } from "./archive.ts";
import { clearCatalogue, writeCatalogue, writeFacts, writeSharedFiles } from "./catalogue.ts";
import { logOfNewShard, removeShards } from "./in-database.ts";
import type { BackupReader } from "./restore.ts";

interface Target {
  readonly url: string;
  readonly isCluster: boolean;
  /** Whose shard a lone broker's store becomes. */
  readonly node?: string | undefined;
}

/** Returns the database's URL without its secrets, which `beforeEnd` is given too. */
export async function restoreDatabase(
  { url, isCluster, node }: Target,
  backup: BackupReader,
  beforeEnd: (place: string) => Promise<void>,
): Promise<string> {
  if (isCluster && backup.manifest.cluster === undefined && node === undefined) {
    const remedy = "Name with --node the node whose shard is to have its messages.";
    throw new WaybillError("USAGE", `This is a lone broker's backup. ${remedy}`);
  }
  const database = new Database(url);
  const connection = await database.connect("restore");
  try {
    await beginRestore(connection, isCluster ? "cluster" : "broker", () => lockStore(connection, new SystemClock()));
    if (isCluster) await clearCatalogue(connection);
    await removeShards(connection);
    if (isCluster) await restoreCluster(database, connection, backup, node);
    else await backup.restoreInto(await logOfNewShard(database, connection, LONE_SHARD));
    await beforeEnd(database.place);
    await endRestore(connection);
    return database.place;
  } finally {
    await connection.close();
  }
}

async function restoreCluster(database: Database, connection: Connection, backup: BackupReader, node = "") {
  const { cluster } = backup.manifest;
  await writeCatalogue(connection, cluster ?? { shards: [{ name: node, preferred: node }] });
  if (cluster === undefined) {
    await backup.restoreInto(await logOfNewShard(database, connection, node));
    return writeSharedFiles(connection, backup.files);
  }
  for await (const content of backup.all(BlockKind.shard)) {
    const shard = content.toString();
    if (!cluster.shards.some(({ name }) => name === shard)) refuseArchive(`has a stray shard ${quote(shard)}`);
    await backup.restoreInto(await logOfNewShard(database, connection, shard));
  }
  for await (const content of backup.all(BlockKind.facts)) await writeFacts(connection, content);
  backup.checkEnd();
}
