// Moves the bodies that are still needed out of thinly used segments, so that those can be dropped.

import type { Area, Segment } from "./area.ts";
import type { BodyReader } from "./body-reader.ts";
import { Row, RowFlag } from "./row.ts";
import type { Table } from "./table.ts";
import type { Tables } from "./tables.ts";

const ROWS_PER_SLICE = 20_000;
/** Beginning a table, or moving a body, takes as long as passing over this many rows. */
const ROWS_PER_DEED = 20;
const BYTES_PER_SLICE = 2 ** 20;
/** Bounds the memory that tracks shared bodies. */
const MAX_ROWS_PER_PASS = 500_000;

export interface CompactionContext {
  readonly tables: Tables;
  readonly bodies: BodyReader;
  /** Resolves when the callback that it hands out is called. */
  wait(start: (done: () => void) => void): Promise<void>;
  /** Lets other work run, and the logs catch up. */
  pause(): Promise<void>;
}

/** Less than half of it is needed, so that moving the rest frees more than it writes. */
export function isThin(segment: Segment): boolean {
  return segment.liveRows > 0 && segment.liveBytes * 2 < segment.writtenBytes;
}

/** The thinnest segments first, as many as one pass may move. */
export function chooseVictims(thin: readonly Segment[], maxBytes: number): Segment[] {
  let bytes = 0;
  let rows = 0;
  return thin
    .toSorted((a, b) => a.liveBytes / a.writtenBytes - b.liveBytes / b.writtenBytes)
    .filter((segment) => {
      const fits = bytes + segment.liveBytes <= maxBytes && rows < MAX_ROWS_PER_PASS;
      bytes += segment.liveBytes;
      rows += segment.liveRows;
      return fits;
    });
}

export class Compaction {
  readonly #context: CompactionContext;
  readonly #area: Area;
  /** For each victim, where its shared bodies have gone, by their old offset. */
  readonly #moved: Map<number, Map<number, { segment: Segment; offset: number }>>;
  readonly #row = new Row();
  #rowsVisited = 0;
  #bytesMoved = 0;

  constructor(context: CompactionContext, area: Area, victims: readonly Segment[]) {
    this.#context = context;
    this.#area = area;
    this.#moved = new Map(victims.map(({ id }) => [id, new Map()]));
  }

  async run(): Promise<void> {
    for (const table of [...this.#context.tables.byId.values()]) await this.#compact(table);
  }

  readonly #isVictim = (row: Row): boolean =>
    this.#moved.has(row.segment) && !row.has(RowFlag.pieces) && this.#context.tables.areaOf(row) === this.#area;

  async #compact(table: Table): Promise<void> {
    const { bodies, pause, wait } = this.#context;
    const row = this.#row;
    const bound = table.nextSequence;
    this.#rowsVisited += ROWS_PER_DEED;
    for (let next = 0; !table.dropped && table.seek(next, row) && row.sequence < bound; ) {
      if (this.#isVictim(row) && !this.#move(table, row)) {
        await wait((done) => bodies.fetch(table, row.sequence, done, this.#isVictim));
        continue;
      }
      next = row.sequence + 1;
      if (++this.#rowsVisited < ROWS_PER_SLICE && this.#bytesMoved < BYTES_PER_SLICE) continue;
      this.#rowsVisited = 0;
      this.#bytesMoved = 0;
      await pause();
    }
  }

  /** False if the body is not in memory. */
  #move(table: Table, row: Row): boolean {
    const { bodies, tables } = this.#context;
    const moved = this.#moved.get(row.segment)!;
    const oldOffset = row.offset;
    const copy = moved.get(oldOffset);
    // A segment that has once been empty may already be on its way out.
    if (copy !== undefined && copy.segment.liveRows > 0) {
      row.segment = copy.segment.id;
      row.offset = copy.offset;
    } else {
      if (!bodies.locate(row)) return false;
      this.#area.writeBody(bodies.bytes, bodies.start, bodies.end, row);
      this.#bytesMoved += row.size;
      if (row.has(RowFlag.shared))
        moved.set(oldOffset, { segment: this.#area.segment(row.segment), offset: row.offset });
    }
    tables.update(table, row);
    this.#rowsVisited += ROWS_PER_DEED;
    return true;
  }
}
