// A copy of the index as it was at one moment, made while the tables go on changing.
// It is made as a start would make it: the rows are restated in slices, and the journal's records make them exact.

import type { Clock, Task } from "../base/clock.ts";
import type { BatchFormat } from "./batch-format.ts";
import { declaredTables, restate } from "./checkpoint.ts";
import type { Journal } from "./journal.ts";
import type { ReadableLog } from "./log.ts";
import { replayRecords } from "./records.ts";
import { Replay } from "./replay.ts";
import type { Table } from "./table.ts";
import type { Tables } from "./tables.ts";

/** Tables that nothing else changes, and the log in which their bodies are. */
export interface Snapshot {
  readonly tables: Map<number, Table>;
  readonly format: BatchFormat;
  readonly log: ReadableLog;
  /** Of the segments. */
  readonly sizes: ReadonlyMap<number, number>;
  /** Lets other work run. Rejects if the store is closing. */
  pause(): Promise<void>;
  /** Lets the store drop every segment but these. */
  keepOnly(segments: { has(segment: number): boolean }): void;
}

export interface SnapshotSource {
  readonly clock: Clock;
  readonly format: BatchFormat;
  readonly journal: Journal;
  readonly tables: Tables;
  /** Resolves when the callback that it hands out is called. */
  wait(start: (done: Task) => void): Promise<void>;
}

/** No segment may be dropped until this resolves. */
export async function takeSnapshot({ clock, format, journal, tables: live, wait }: SnapshotSource): Promise<Snapshot> {
  const pause = () => wait((done) => clock.nextTurn(done));
  const tables = new Map<number, Table>();
  // From a fresh turn, since a batch must never be sealed in the middle of a change.
  await pause();
  const start = journal.cut();
  for await (const records of restate({ tables: declaredTables(live.byId), pause })) replayRecords(records, tables);
  await pause();
  const end = journal.cut();
  await wait((onSynced) => journal.whenSynced({ onSynced }, 0));

  const { log } = journal;
  const held = new Set(journal.segments.values());
  const sizes = new Map([...held].map(({ id, writtenBytes }) => [id, writtenBytes]));
  await new Replay(log, { sizes, newest: 0 }, format, tables).runBetween(start, end);
  for (const segment of held) segment.holds++;
  const keepOnly: Snapshot["keepOnly"] = (kept) => {
    for (const segment of held) if (!kept.has(segment.id) && held.delete(segment)) segment.holds--;
  };
  return { tables, format, log, sizes, pause, keepOnly };
}

/** For a log that no store has open. */
export function snapshotAtRest(parts: Pick<Snapshot, "tables" | "format" | "log" | "sizes">): Snapshot {
  return { ...parts, pause: async () => {}, keepOnly() {} };
}
