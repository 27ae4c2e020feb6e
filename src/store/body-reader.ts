// Finds a row's body in memory, or reads it back from its log together with the bodies that come next.

import { EMPTY, KIB, MIB } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import type { Area, Segment } from "./area.ts";
import { type BatchFormat, BODY_PREFIX_BYTES, corruption } from "./batch-format.ts";
import { Extent, type PageCache, SLAB_BYTES, type Slab } from "./page-cache.ts";
import { Row, RowFlag } from "./row.ts";
import type { Table } from "./table.ts";

/** Reading over a gap this wide is cheaper than a second read. */
const WIDEST_GAP = 32 * KIB;
/** A lone body brings its neighbours along, which other queues are likely to want. */
const SHORTEST_READ = 16 * KIB;
const MAX_READS_AHEAD = 16;
const MAX_ROWS_AHEAD = 8192;
const MAX_READING_BYTES = 2 * MIB;

export interface BodyReaderOptions {
  readonly cache: PageCache;
  readonly format: BatchFormat;
  areaOf(row: Row): Area;
  fail(error: unknown): void;
}

export type RowFilter = (row: Row) => boolean;

interface Request {
  readonly table: Table;
  readonly sequence: number;
  readonly wanted: RowFilter | undefined;
  readonly done: Task;
}

interface Range {
  readonly area: Area;
  readonly segment: Segment;
  readonly start: number;
  end: number;
}

export class BodyReader {
  // The body that `locate` found. It stays valid until the next is found.
  bytes: Buffer = EMPTY;
  start = 0;
  end = 0;
  readonly #options: BodyReaderOptions;
  readonly #requests = new Set<Request>();
  readonly #row = new Row();
  /** Where reads land. */
  #slab: Slab | undefined;
  #located: Slab | undefined;
  #readingBytes = 0;
  #stopped = false;

  constructor(options: BodyReaderOptions) {
    this.#options = options;
  }

  /** False if the body has to be fetched first. Not for a row that is in pieces. */
  locate(row: Row): boolean {
    const area = this.#options.areaOf(row);
    const extent = area.segment(row.segment).covering(row.offset, endOf(row));
    if (extent === undefined || extent.waiters !== undefined) return false;
    const { bytes } = extent.slab;
    const at = row.offset + extent.shift;
    if (!extent.trusted && !this.#options.format.bodyIsIntact(bytes, at, row.size, row.segment, row.offset)) {
      this.#options.fail(corruption(area.log.describe(row.segment), `has a damaged message at offset ${row.offset}`));
      return false;
    }
    if (extent.slab !== this.#located) this.#pin(extent.slab);
    this.start = at + BODY_PREFIX_BYTES;
    this.end = this.start + row.size;
    return true;
  }

  /** Follows a `locate` that failed, and calls back when it is worth another try. Only `wanted` rows are read ahead. */
  fetch(table: Table, sequence: number, done: Task, wanted?: RowFilter): void {
    if (this.#stopped) return;
    const request = { table, sequence, wanted, done };
    if (this.#readingBytes >= MAX_READING_BYTES) this.#requests.add(request);
    else if (!this.#serve(request)) done();
  }

  stop(): void {
    this.#stopped = true;
    this.#requests.clear();
  }

  #pin(slab: Slab): void {
    this.#options.cache.pinForReading(slab);
    if (this.#located !== undefined) this.#options.cache.unpin(this.#located);
    this.#located = slab;
    this.bytes = slab.bytes;
  }

  /** False if there is nothing to wait for. */
  #serve({ table, sequence, wanted, done }: Request): boolean {
    const row = this.#row;
    if (!table.find(sequence, row) || row.has(RowFlag.pieces)) return false;
    const segment = this.#options.areaOf(row).segment(row.segment);
    const extent =
      segment.covering(row.offset, endOf(row)) ?? this.#plan(table, wanted).map((range) => this.#read(range))[0]!;
    extent.waiters?.push(done);
    return extent.waiters !== undefined;
  }

  /** The reads that bring in `#row` and the rows after it. */
  #plan(table: Table, wanted: RowFilter | undefined): Range[] {
    const row = this.#row;
    // The more tables are waiting, the less each reads ahead, or they would evict each other's bodies.
    let budget = Math.min(SLAB_BYTES, this.#options.cache.capacityBytes / 8 / (1 + this.#requests.size));
    const ranges: Range[] = [];
    let range: Range | undefined;
    for (let rows = 0; rows === 0 || (rows < MAX_ROWS_AHEAD && table.seek(row.sequence + 1, row)); rows++) {
      if (row.has(RowFlag.pieces) || (rows > 0 && wanted?.(row) === false)) continue;
      const area = this.#options.areaOf(row);
      const segment = area.segment(row.segment);
      const end = endOf(row);
      if (segment.covering(row.offset, end) !== undefined) continue;
      const joins = range?.segment === segment && row.offset >= range.start && row.offset <= range.end + WIDEST_GAP;
      const readEnd = joins ? end : Math.min(segment.writtenBytes, Math.max(end, row.offset + SHORTEST_READ));
      budget -= Math.max(0, readEnd - (joins ? range!.end : row.offset));
      if (range !== undefined && (budget < 0 || (!joins && ranges.length === MAX_READS_AHEAD))) break;
      if (joins) range!.end = Math.max(range!.end, readEnd);
      else ranges.push({ area, segment, start: row.offset, end: readEnd });
      range = ranges.at(-1);
    }
    return ranges;
  }

  #read({ area, segment, start, end }: Range): Extent {
    const { cache, fail } = this.#options;
    const size = end - start;
    if (this.#slab === undefined || this.#slab.free < size) {
      if (this.#slab !== undefined) cache.unpin(this.#slab);
      this.#slab = cache.take(size);
    }
    const extent = new Extent(segment, this.#slab, start, false);
    const waiters: Task[] = [];
    extent.grow(size);
    extent.waiters = waiters;
    cache.pinForReading(extent.slab);
    segment.holds++;
    this.#readingBytes += size;
    const target = extent.view(start, end);
    area.log.read(segment.id, start, target).then((count) => {
      // What a short file lacks then fails its checksum, if anyone wants it.
      target.fill(0, count);
      extent.waiters = undefined;
      segment.holds--;
      this.#readingBytes -= size;
      if (!this.#stopped) for (const waiter of waiters) waiter();
      cache.unpin(extent.slab);
      this.#serveWaiting();
    }, fail);
    return extent;
  }

  #serveWaiting(): void {
    for (const request of this.#requests) {
      if (this.#readingBytes >= MAX_READING_BYTES) return;
      this.#requests.delete(request);
      if (!this.#serve(request)) request.done();
    }
  }
}

function endOf(row: Row): number {
  return row.offset + BODY_PREFIX_BYTES + row.size;
}
