// Reads a whole store that no broker has open, and parts what is sound from what is not. It writes nothing.

import { systemCode, WaybillError } from "../../base/errors.ts";
import { BatchFormat } from "../batch-format.ts";
import { hasOwnBody, walkBodies } from "../body-walk.ts";
import { readCheckpoint } from "../checkpoint.ts";
import { CHECKPOINT, type LogContents, type ReadableLog } from "../log.ts";
import { Replay } from "../replay.ts";
import { Row, RowFlag } from "../row.ts";
import { type Snapshot, snapshotAtRest } from "../snapshot.ts";
import type { Table } from "../table.ts";
import { type LooselyReplayed, LooseReplay, type StrayBody } from "./loose-replay.ts";
import { tableOf, UNKNOWN } from "./loose-tables.ts";

const SECTOR_BYTES = 4096;

/** What the store's owner can tell from a body's bytes. */
export interface BodyJudge {
  isMessage(bytes: Buffer, start: number, end: number): boolean;
  /** The bytes are damaged, and may be cut short. */
  idOf(bytes: Buffer, start: number, end: number): string | undefined;
}

export interface Loss {
  readonly table: Table;
  readonly size: number;
  readonly id: string | undefined;
}

export interface Inspection extends Pick<LooselyReplayed, "damage" | "lostRecords"> {
  /** Every row in it is whole. A table whose definition is `UNKNOWN` holds only messages. */
  readonly sound: Snapshot;
  readonly losses: Loss[];
}

/** As a start would find it, but without setting anything aside. Throws if a start would. */
export async function readAtRest(log: ReadableLog, contents: LogContents): Promise<Snapshot> {
  const tables = new Map<number, Table>();
  const { salt, position } = await readCheckpoint(log, contents.sizes.get(CHECKPOINT) ?? 0, tables);
  const format = new BatchFormat(salt);
  await new Replay(log, contents, format, tables).run(position);
  return snapshotAtRest({ tables, format, log, sizes: contents.sizes });
}

export async function inspect(given: ReadableLog, contents: LogContents, judge: BodyJudge): Promise<Inspection> {
  const log = pastBadSectors(given);
  const { tables, format, strays, damage, lostRecords } = await replay(log, contents);
  const sound = snapshotAtRest({ tables, format, log, sizes: contents.sizes });
  adopt(strays, tables);

  /** With the id of each, if that can still be read. */
  const damaged = new Map<number, string | undefined>();
  const fragments = new Set<number>();
  for await (const stretch of walkBodies(sound)) {
    const { bytes, segment } = stretch;
    while (stretch.next()) {
      if (stretch.isIntact) {
        if (lostRecords && !judge.isMessage(bytes, stretch.start, stretch.end)) fragments.add(keyOf(stretch));
        continue;
      }
      damaged.set(keyOf(stretch), judge.idOf(bytes, stretch.start, Math.min(stretch.end, bytes.length)));
      const problem = contents.sizes.has(segment) ? "has damaged messages" : "is missing";
      const finding = `${log.describe(segment)} ${problem}`;
      if (damage.at(-1) !== finding) damage.push(finding);
    }
  }
  const losses = removeBroken(tables, damaged, fragments);
  if (losses.length > 0 && damage.length === 0) damage.push("a large message lacks some of its pieces");
  return { sound, losses, damage: [...new Set(damage)], lostRecords };
}

async function replay(log: ReadableLog, contents: LogContents): Promise<LooselyReplayed> {
  try {
    return { ...(await readAtRest(log, contents)), strays: [], damage: [], lostRecords: false };
  } catch (error) {
    if (!(error instanceof WaybillError) || error.code !== "STORE_CORRUPT") throw error;
    const replayed = await new LooseReplay(log, contents).run();
    return replayed.lostRecords ? replayed : { ...replayed, damage: [String(error.cause)] };
  }
}

/** What the disk cannot read counts as zeros, which then fail their checksums. */
function pastBadSectors(log: ReadableLog): ReadableLog {
  const read: ReadableLog["read"] = async (segment, offset, target) => {
    try {
      return await log.read(segment, offset, target);
    } catch (error) {
      if (systemCode((error as Error).cause) !== "EIO") throw error;
      if (target.length <= SECTOR_BYTES - (offset % SECTOR_BYTES)) return target.fill(0).length;
      const middle = offset + Math.floor(target.length / 2);
      const split = middle + SECTOR_BYTES - (middle % SECTOR_BYTES) - offset;
      const half = split < target.length ? split : split - SECTOR_BYTES;
      const first = await read(segment, offset, target.subarray(0, half));
      return first < half ? first : first + (await read(segment, offset + half, target.subarray(half)));
    }
  };
  return { alignment: log.alignment, describe: (segment) => log.describe(segment), read };
}

/** Gives a table to those that no row points at. */
function adopt(strays: readonly StrayBody[], tables: Map<number, Table>): void {
  if (strays.length === 0) return;
  const unclaimed = new Map(strays.map((stray) => [keyOf(stray), stray]));
  for (const table of tables.values())
    for (const row of rowsOf(table)) if (hasOwnBody(row)) unclaimed.delete(keyOf(row));
  const rows = [...unclaimed.values()].map((stray, sequence) =>
    Object.assign(new Row(), stray, { sequence, flags: RowFlag.persistent }),
  );
  const id = [...tables.keys()].reduce((a, b) => Math.max(a, b), 0) + 1;
  tables.set(id, tableOf(id, UNKNOWN, rows));
}

function removeBroken(
  tables: Map<number, Table>,
  damaged: ReadonlyMap<number, string | undefined>,
  fragments: ReadonlySet<number>,
): Loss[] {
  const losses: Loss[] = [];
  /** The tables that hold the pieces of a large message, and whether they hold all of it. */
  const areWhole = new Map<number, boolean>();
  const isWhole = (row: Row): boolean => {
    if (!row.has(RowFlag.pieces)) return !damaged.has(keyOf(row));
    let size = 0;
    for (const piece of rowsOf(tables.get(row.segment))) size += damaged.has(keyOf(piece)) ? 0 : piece.size;
    areWhole.set(row.segment, size === row.size);
    return size === row.size;
  };
  for (const table of tables.values()) {
    if (table.definition === "") continue;
    for (const row of rowsOf(table)) {
      if (isWhole(row)) continue;
      table.delete(row.sequence);
      losses.push({ table, size: row.size, id: damaged.get(keyOf(row)) });
    }
  }

  for (const table of [...tables.values()]) {
    const isNeeded = areWhole.get(table.id);
    if (isNeeded) tables.set(table.id, tableOf(table.id, "", rowsOf(table)));
    else if (table.definition === "" || (table.definition === UNKNOWN && isNeeded === false)) tables.delete(table.id);
    else if (table.definition === UNKNOWN) {
      for (const row of rowsOf(table)) if (row.segment === 0 || fragments.has(keyOf(row))) table.delete(row.sequence);
    }
  }
  return losses;
}

/** Each is only borrowed. */
export function* rowsOf(table: Table | undefined): Generator<Row> {
  const row = new Row();
  for (let next = 0; table?.seek(next, row); next = row.sequence + 1) yield row;
}

/** A row in pieces has a table's id for its segment, and must not pass for a body. */
function keyOf(place: { readonly segment: number; readonly offset: number }): number {
  return place instanceof Row && !hasOwnBody(place) ? -1 : place.segment * 2 ** 31 + place.offset;
}
