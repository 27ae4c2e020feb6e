// Bodies that need not survive a restart. They reach the log only when memory is short, and most never do.
// A segment here is one slab, so that it is written or forgotten as a whole.

import { type Clock, coalesce, type Task } from "../base/clock.ts";
import { Area, type Segment, type Write } from "./area.ts";
import { type BatchFormat, BODY_PREFIX_BYTES } from "./batch-format.ts";
import type { Log } from "./log.ts";
import { type Extent, type PageCache, SLAB_BYTES } from "./page-cache.ts";
import type { Row } from "./row.ts";

const LAST_SEGMENT_ID = 2 ** 30;

export interface SpillOptions {
  readonly log: Log;
  readonly cache: PageCache;
  readonly clock: Clock;
  readonly format: BatchFormat;
  readonly write: Write;
}

export class Spill extends Area {
  protected readonly alwaysInLog = false;
  readonly #options: SpillOptions;
  /** Segments that exist only in memory, oldest first. Each pins its slab. */
  readonly #unwritten = new Map<Segment, Extent>();
  readonly #tidySoon: Task;
  #unwrittenBytes = 0;
  #writing = false;

  constructor(options: SpillOptions) {
    super(options.log, options.cache, 1);
    this.#options = options;
    this.#tidySoon = coalesce(options.clock, () => this.#tidy());
  }

  get backlogBytes(): number {
    return Math.max(0, this.#unwrittenBytes - this.cache.capacityBytes / 2);
  }

  writeBody(bytes: Uint8Array, start: number, end: number, row: Row): void {
    if (this.tail.size + BODY_PREFIX_BYTES + end - start > SLAB_BYTES) this.roll();
    this.appendBody(bytes, start, end, row);
  }

  roll(): void {
    if (this.tail.size === 0) return;
    let { id } = this.tail;
    do id = (id % LAST_SEGMENT_ID) + 1;
    while (this.segments.has(id));
    this.leaveSlab();
    this.startSegment(id);
    this.#tidySoon();
  }

  override drop(segment: Segment): Promise<void> {
    this.#release(segment);
    return super.drop(segment);
  }

  protected onNewExtent(extent: Extent): void {
    extent.slab.pins++;
    this.#unwritten.set(this.tail, extent);
    this.#unwrittenBytes += extent.slab.bytes.length;
  }

  #tidy(): void {
    for (const [segment, extent] of this.#unwritten) {
      if (segment === this.tail || segment.holds > 0) continue;
      if (segment.liveRows === 0) void this.drop(segment);
      else if (!this.#writing && this.backlogBytes > 0) this.#write(segment, extent);
    }
  }

  #write(segment: Segment, extent: Extent): void {
    this.#writing = true;
    segment.holds++;
    this.#options.format.sealBodies(extent.slab.bytes, 0, segment.size, segment.id, 0);
    const parts = [extent.view(0, segment.size)];
    const append = () => this.log.append(segment.id, 0, parts);
    this.#options.write(segment.size, append, () => {
      this.#writing = false;
      segment.holds--;
      segment.writtenBytes = segment.size;
      this.#release(segment);
      this.#tidy();
    });
  }

  #release(segment: Segment): void {
    const extent = this.#unwritten.get(segment);
    if (extent === undefined) return;
    this.#unwritten.delete(segment);
    this.#unwrittenBytes -= extent.slab.bytes.length;
    this.cache.unpin(extent.slab);
  }
}
