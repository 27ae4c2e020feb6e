// Turns a snapshot into the blocks of a backup. It holds only what is still needed, and nothing of the log's layout.

import { about } from "../base/about.ts";
import { ByteBuffer } from "../base/byte-buffer.ts";
import { writeU32 } from "../base/bytes.ts";
import type { Definition } from "../router/definitions.ts";
import { corruption } from "../store/batch-format.ts";
import { type Stretch, walkBodies } from "../store/body-walk.ts";
import { declaredTables, restate } from "../store/checkpoint.ts";
import { Row } from "../store/row.ts";
import type { Snapshot } from "../store/snapshot.ts";
import type { Store } from "../store/store.ts";
import { type Block, BlockKind, type ClusterManifest, type Contents, encodeArchive, type Manifest } from "./archive.ts";
import { type DataFiles, NO_FILES, readDataFiles } from "./data-files.ts";

const STEPS_PER_SLICE = 4000;
/** What a table costs, in rows. */
const TABLE_STEPS = 20;

/** Of a running broker. Whoever stops reading must close the generator, which lets the store free its disk. */
export async function* backUp(store: Store, directory: string | undefined): AsyncGenerator<Buffer> {
  const files = directory === undefined ? NO_FILES : await readDataFiles(directory);
  yield* encodeArchive(backupBlocks(await store.snapshot(), files));
}

export async function* backupBlocks(snapshot: Snapshot, files: DataFiles): AsyncGenerator<Block> {
  try {
    yield* headBlocks([snapshot], files);
    yield* storeBlocks(snapshot);
  } finally {
    snapshot.keepOnly(new Set());
  }
}

export async function* headBlocks(
  snapshots: readonly Snapshot[],
  { files, leftOut }: DataFiles,
  cluster?: ClusterManifest,
): AsyncGenerator<Block> {
  const manifest: Manifest = {
    takenAt: new Date().toISOString(),
    version: about.version,
    ...(await contentsOf(...snapshots)),
    files: [...files.keys()],
    filesLeftOut: leftOut,
    cluster,
  };
  yield { kind: BlockKind.manifest, content: Buffer.from(JSON.stringify(manifest)) };
  for (const content of files.values()) yield { kind: BlockKind.file, content };
}

export async function* storeBlocks(snapshot: Snapshot): AsyncGenerator<Block> {
  const bodies = new ByteBuffer();
  for await (const stretch of walkBodies(snapshot)) {
    yield { kind: BlockKind.bodies, content: encodeBodies(stretch, snapshot, bodies) };
  }
  // Any of them may be delivered between the backup and its restore.
  for (const table of snapshot.tables.values()) table.deliveredMark = Math.max(table.deliveredMark, table.nextSequence);
  for await (const content of restate({ tables: declaredTables(snapshot.tables), pause: snapshot.pause })) {
    yield { kind: BlockKind.records, content };
  }
}

/** A queue or subscription that is on several shards counts once. */
export async function contentsOf(...snapshots: Snapshot[]): Promise<Contents> {
  const contents = { messages: 0, bytes: 0, queues: 0, subscriptions: 0, preparedTransactions: 0 };
  const seen = new Set<string>();
  const row = new Row();
  let steps = 0;
  const rest = (): Promise<void> => {
    steps = 0;
    return snapshots[0]!.pause();
  };
  for (const table of snapshots.flatMap(({ tables }) => [...tables.values()])) {
    steps += TABLE_STEPS;
    if (steps >= STEPS_PER_SLICE) await rest();
    const { type } = JSON.parse(table.definition || "{}") as Partial<Definition>;
    if (type === "prepared") contents.preparedTransactions++;
    if (type !== "queue" && type !== "subscription") continue;
    if (!seen.has(table.definition)) contents[`${type}s`]++;
    if (snapshots.length > 1) seen.add(table.definition);
    contents.messages += table.count;
    for (let next = 0; table.seek(next, row); next = row.sequence + 1) {
      contents.bytes += row.size;
      if (++steps >= STEPS_PER_SLICE) await rest();
    }
  }
  return contents;
}

function encodeBodies(stretch: Stretch, { log }: Snapshot, out: ByteBuffer): Buffer {
  out.length = 0;
  out.length = writeU32(out.reserve(4), 0, stretch.segment);
  while (stretch.next()) {
    const { segment, offset, bytes, start, end } = stretch;
    if (!stretch.isIntact) throw corruption(log.describe(segment), `has a damaged message at offset ${offset}`);
    const target = out.reserve(8);
    out.length = writeU32(target, writeU32(target, out.length, offset), end - start);
    out.append(bytes, start, end);
  }
  return out.view();
}
