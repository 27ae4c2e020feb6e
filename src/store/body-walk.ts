// Reads every body that a snapshot needs, each once and in the order of the log, however the queues interleave.

import { EMPTY, KIB } from "../base/bytes.ts";
import { BODY_PREFIX_BYTES } from "./batch-format.ts";
import { LogReader } from "./log-reader.ts";
import { Row, RowFlag } from "./row.ts";
import type { Snapshot } from "./snapshot.ts";

/** The bodies that start within one stretch of this size are sorted, read and handed on together. */
const STRETCH_BYTES = 256 * KIB;
const ROWS_PER_SLICE = 4000;
const SIZES = 2 ** 32;

/** The bodies of one stretch, each as its offset in the stretch times `SIZES`, plus its size. */
interface Entries {
  readonly own: number[];
  /** A thousand subscriptions may name the same body, which would make the sort a thousand times longer. */
  readonly shared: Set<number>;
}

/** By segment, and by the offset at which each stretch starts. */
type Plan = Map<number, Map<number, Entries>>;

/** A cursor over bodies that lie close together. Its bytes are only borrowed. */
export class Stretch {
  readonly segment: number;
  readonly bytes: Buffer;
  // The body that `next` came to: its place in the segment, and in `bytes`.
  offset = -1;
  start = 0;
  end = 0;
  isIntact = false;
  readonly #format: Snapshot["format"];
  readonly #entries: Float64Array;
  readonly #base: number;
  readonly #readFrom: number;
  #index = 0;

  static async read(snapshot: Snapshot, reader: LogReader, segment: number, base: number, wanted: Entries) {
    const entries = new Float64Array([...wanted.own, ...wanted.shared]).sort();
    const from = Math.floor(entries[0]! / SIZES);
    const last = entries.at(-1)!;
    const to = Math.floor(last / SIZES) + BODY_PREFIX_BYTES + (last % SIZES);
    const bytes = snapshot.sizes.has(segment) ? await reader.read(segment, base + from, to - from) : EMPTY;
    return new Stretch(snapshot.format, segment, bytes, entries, base, base + from);
  }

  private constructor(
    format: Snapshot["format"],
    segment: number,
    bytes: Buffer,
    entries: Float64Array,
    base: number,
    readFrom: number,
  ) {
    this.#format = format;
    this.segment = segment;
    this.bytes = bytes;
    this.#entries = entries;
    this.#base = base;
    this.#readFrom = readFrom;
  }

  next(): boolean {
    const entries = this.#entries;
    const entry = entries[this.#index];
    if (entry === undefined) return false;
    while (entries[this.#index] === entry) this.#index++;
    const size = entry % SIZES;
    this.offset = this.#base + Math.floor(entry / SIZES);
    const at = this.offset - this.#readFrom;
    this.start = at + BODY_PREFIX_BYTES;
    this.end = this.start + size;
    this.isIntact = this.#format.bodyIsIntact(this.bytes, at, size, this.segment, this.offset);
    return true;
  }
}

/** Lets go of each segment once it has been read. */
export async function* walkBodies(snapshot: Snapshot): AsyncGenerator<Stretch> {
  const plan = await planOf(snapshot);
  const reader = new LogReader(snapshot.log, snapshot.sizes);
  for (const [segment, stretches] of inOrder(plan)) {
    snapshot.keepOnly(plan);
    for (const [base, entries] of inOrder(stretches)) {
      await snapshot.pause();
      yield await Stretch.read(snapshot, reader, segment, base, entries);
    }
    plan.delete(segment);
  }
  snapshot.keepOnly(plan);
}

export function hasOwnBody(row: Row): boolean {
  return row.segment !== 0 && !row.has(RowFlag.pieces);
}

async function planOf({ tables, pause }: Snapshot): Promise<Plan> {
  const plan: Plan = new Map();
  const row = new Row();
  let visited = 0;
  for (const table of tables.values()) {
    for (let next = 0; table.seek(next, row); next = row.sequence + 1) {
      if (++visited % ROWS_PER_SLICE === 0) await pause();
      if (!hasOwnBody(row)) continue;
      const within = row.offset % STRETCH_BYTES;
      const base = row.offset - within;
      const stretches = plan.get(row.segment) ?? plan.set(row.segment, new Map()).get(row.segment)!;
      const entries = stretches.get(base) ?? stretches.set(base, { own: [], shared: new Set() }).get(base)!;
      if (row.has(RowFlag.shared)) entries.shared.add(within * SIZES + row.size);
      else entries.own.push(within * SIZES + row.size);
    }
  }
  return plan;
}

function inOrder<Value>(map: Map<number, Value>): [number, Value][] {
  return [...map].sort(([a], [b]) => a - b);
}
