// Rebuilds the tables from a log, or starts a store in an empty one. A damaged store is refused untouched.

import type { Clock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import { Segment } from "./area.ts";
import { BatchFormat, BODY_PREFIX_BYTES, corruption, type Position } from "./batch-format.ts";
import { checkpointBlocks, readCheckpoint } from "./checkpoint.ts";
import { CHECKPOINT, type Log } from "./log.ts";
import { RecoveryProgress } from "./recovery-progress.ts";
import { Replay } from "./replay.ts";
import { Row, RowFlag } from "./row.ts";
import type { Table } from "./table.ts";

export interface Recovered {
  readonly format: BatchFormat;
  readonly tables: Map<number, Table>;
  readonly segments: ReadonlyMap<number, Segment>;
  /** Where the checkpoint's replay begins. */
  readonly checkpoint: Position;
  readonly next: Position;
}

export async function recover(log: Log, newSalt: () => number, clock: Clock, logger: Logger): Promise<Recovered> {
  const contents = await log.open();
  const tables = new Map<number, Table>();
  const segments = new Map<number, Segment>();
  for (const [id, size] of [...contents.sizes].sort(([a], [b]) => a - b)) {
    if (id !== CHECKPOINT) segments.set(id, new Segment(id, size));
  }

  const checkpointSize = contents.sizes.get(CHECKPOINT);
  if (checkpointSize === undefined) {
    if (segments.size > 0 || contents.newest > 0) throw corruption(log.describe(CHECKPOINT), "is missing");
    const salt = newSalt();
    const position = { segment: 1, offset: 0, batch: 1 };
    const nothing = async (): Promise<void> => {};
    await log.replaceCheckpoint(checkpointBlocks({ salt, position, tables: [], pause: nothing, synced: nothing }));
    return { format: new BatchFormat(salt), tables, segments, checkpoint: position, next: position };
  }

  const progress = new RecoveryProgress(log, contents, clock, logger);
  const { salt, position } = await readCheckpoint(progress, checkpointSize, tables);
  const format = new BatchFormat(salt);
  progress.replayFrom(position.segment);
  const { next, torn } = await new Replay(progress, contents, format, tables).run(position);
  for (const table of tables.values()) account(table, tables, segments, log);
  progress.end();
  if (torn !== undefined) {
    const keptIn = await log.setAside(torn.segment, torn.offset, torn.bytes).catch(() => "nowhere, for lack of space");
    logger.warn(
      { event: "store.torn-write", file: log.describe(torn.segment), offset: torn.offset, keptIn },
      "The journal's last write is incomplete or damaged, and was set aside. After a crash this is expected, and nothing in it had been confirmed.",
    );
  }
  return { format, tables, segments, checkpoint: position, next };
}

/** Counts the table's rows against the segments and pieces that they need, all of which must be there. */
function account(table: Table, tables: Map<number, Table>, segments: Map<number, Segment>, log: Log): void {
  const row = new Row();
  let segment: Segment | undefined;
  for (let next = 0; table.seek(next, row); next = row.sequence + 1) {
    table.bytes += row.size;
    if (row.segment === 0) continue;
    if (row.has(RowFlag.pieces)) {
      const pieces = tables.get(row.segment);
      if (pieces?.definition !== "" || table.definition === "")
        throw corruption(log.describe(CHECKPOINT), "lacks the pieces of a large message");
      pieces.references++;
      continue;
    }
    if (segment?.id !== row.segment) segment = segments.get(row.segment);
    if (segment === undefined) throw corruption(log.describe(row.segment), "is missing");
    if (row.offset + BODY_PREFIX_BYTES + row.size > segment.size) {
      throw corruption(log.describe(row.segment), `ends before the message at offset ${row.offset}`);
    }
    segment.liveRows++;
    segment.liveBytes += BODY_PREFIX_BYTES + row.size;
  }
  // Messages that did not survive used up sequences too, and a new one must not pass for delivered.
  table.nextSequence = Math.max(table.nextSequence, table.deliveredMark);
}
