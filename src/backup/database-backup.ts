// A backup read straight from PostgreSQL, whether its broker or its cluster runs or not.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { ClusterView } from "../cluster/node/view.ts";
import { Database } from "../store/postgres/database.ts";
import { LONE_SHARD } from "../store/postgres/lone-store.ts";
import { checkSchema, useOfSchema } from "../store/postgres/schema.ts";
import { Still, type StillJournal } from "../store/postgres/still.ts";
import { readAtRest } from "../store/salvage/inspect.ts";
import type { Snapshot } from "../store/snapshot.ts";
import { type Block, BlockKind, encodeArchive } from "./archive.ts";
import { readCatalogue, readFacts } from "./catalogue.ts";
import { type DataFiles, readDataFiles } from "./data-files.ts";
import { noStoreIn } from "./in-database.ts";
import { backupBlocks, headBlocks, storeBlocks } from "./take.ts";

/** For a shard whose journal is in files. Undefined if it is not open on this node. */
type LocalSnapshot = (shard: string) => Promise<Snapshot> | undefined;

/** On a running node, which adds those of its own shards that are in files. */
export async function* backUpCluster(
  { databaseUrl, view }: { readonly databaseUrl: string; readonly view: ClusterView },
  directory: string,
): AsyncGenerator<Buffer> {
  const local: LocalSnapshot = (shard) => view.local.get(shard)?.router.store.snapshot();
  yield* backUpDatabase(databaseUrl, await readDataFiles(directory), local);
}

export async function* backUpDatabase(url: string, files: DataFiles, local?: LocalSnapshot): AsyncGenerator<Buffer> {
  const database = new Database(url);
  const connection = await database.connect("backup");
  const use = await useOfSchema(connection)
    .then((found) => found && checkSchema(connection, found).then(() => found))
    .finally(() => connection.close());
  if (use === undefined) throw noStoreIn(database);
  const still = await Still.take(database, use === "broker" ? LONE_SHARD : undefined);
  try {
    const lone = still.journals.get(LONE_SHARD);
    if (use === "cluster") yield* encodeArchive(clusterBlocks(still, files, local));
    else if (lone === undefined) throw noStoreIn(database);
    else yield* encodeArchive(backupBlocks(await snapshotOf(lone), files));
  } finally {
    await still.close();
  }
}

async function* clusterBlocks(still: Still, files: DataFiles, local: LocalSnapshot | undefined): AsyncGenerator<Block> {
  const { format, shards, sharedFiles } = await readCatalogue(still.connection);
  const snapshots = new Map<string, Snapshot>();
  const shardsLeftOut: string[] = [];
  try {
    for (const { name, isInFiles } of shards) {
      const journal = still.journals.get(name);
      const snapshot = await (isInFiles ? local?.(name) : journal && snapshotOf(journal));
      if (snapshot !== undefined) snapshots.set(name, snapshot);
      else if (isInFiles) shardsLeftOut.push(name);
    }
    const cluster = { format, shards: shards.map(({ name, preferred }) => ({ name, preferred })), shardsLeftOut };
    // The cluster's own copy of a file that it shares, in case this node's is behind.
    yield* headBlocks([...snapshots.values()], { ...files, files: new Map([...files.files, ...sharedFiles]) }, cluster);
    for (const [name, snapshot] of snapshots) {
      yield { kind: BlockKind.shard, content: Buffer.from(name) };
      yield* storeBlocks(snapshot);
    }
    for await (const content of readFacts(still.connection)) yield { kind: BlockKind.facts, content };
  } finally {
    for (const snapshot of snapshots.values()) snapshot.keepOnly(new Set());
  }
}

async function snapshotOf({ log, contents }: StillJournal): Promise<Snapshot> {
  // A node that takes the backup has clients to serve, and a lease to renew.
  return { ...(await readAtRest(log, contents)), pause: () => nextTurn() };
}
