// The segments of one log, how much of each is still needed, and the end at which bodies are added.

import { copyBytes, writeU32 } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import { BODY_PREFIX_BYTES } from "./batch-format.ts";
import type { Log } from "./log.ts";
import { CachedRuns, Extent, type PageCache, type Slab } from "./page-cache.ts";
import type { Row } from "./row.ts";

/** Makes a write, again and again while the disk is full. Never calls back if the store fails instead. */
export type Write = (bytes: number, append: () => Promise<void>, done: Task) => void;

export class Segment extends CachedRuns {
  readonly id: number;
  size: number;
  /** How much of it the log has. The rest is in pinned slabs. */
  writtenBytes: number;
  liveRows = 0;
  /** A body counts once for each row that points at it. */
  liveBytes = 0;
  /** Reads and writes under way, which keep it from being dropped. */
  holds = 0;

  constructor(id: number, size: number) {
    super();
    this.id = id;
    this.size = size;
    this.writtenBytes = size;
  }
}

export abstract class Area {
  readonly log: Log;
  readonly segments = new Map<number, Segment>();
  /** The segment that is being added to. */
  tail: Segment;
  protected readonly cache: PageCache;
  /** Mirrors the end of the tail, once that has bytes. */
  protected extent: Extent | undefined;
  #slab: Slab | undefined;
  #recent: Segment;

  constructor(log: Log, cache: PageCache, tailId: number) {
    this.log = log;
    this.cache = cache;
    this.tail = new Segment(tailId, 0);
    this.#recent = this.tail;
    this.segments.set(tailId, this.tail);
  }

  /** Stores a body and points the row at it. Unless the row is added in the same turn, the body is garbage. */
  abstract writeBody(bytes: Uint8Array, start: number, end: number, row: Row): void;

  /** Starts a new segment, so that the present one can be compacted or dropped. */
  abstract roll(): void;

  /** Bytes that the log should have and has not yet taken. */
  abstract readonly backlogBytes: number;

  segment(id: number): Segment {
    if (this.#recent.id !== id) this.#recent = this.segments.get(id)!;
    return this.#recent;
  }

  /** Forgets a segment that nothing needs, and removes it from the log. */
  async drop(segment: Segment): Promise<void> {
    this.cache.forget(segment);
    this.segments.delete(segment.id);
    this.#recent = this.tail;
    if (segment.writtenBytes > 0 || this.alwaysInLog) await this.log.drop(segment.id);
  }

  /** Whether a segment with no bytes still has to be removed from the log. */
  protected abstract readonly alwaysInLog: boolean;

  protected startSegment(id: number): void {
    this.tail = new Segment(id, 0);
    this.segments.set(id, this.tail);
    this.extent = undefined;
  }

  /** Adds bytes to the tail, side by side in the slab of `extent`, and returns where they start there. */
  protected allocate(size: number): number {
    if (this.#slab === undefined || this.#slab.free < size) {
      this.leaveSlab();
      this.#slab = this.cache.take(size);
    }
    if (this.extent === undefined) {
      this.extent = new Extent(this.tail, this.#slab, this.tail.size, true);
      this.onNewExtent(this.extent);
    }
    this.tail.size += size;
    return this.extent.grow(size);
  }

  protected abstract onNewExtent(extent: Extent): void;

  protected leaveSlab(): void {
    if (this.#slab !== undefined) this.cache.unpin(this.#slab);
    this.#slab = undefined;
    this.extent = undefined;
  }

  /** The checksum is left for later, since many bodies are gone before it is needed. */
  protected appendBody(bytes: Uint8Array, start: number, end: number, row: Row): void {
    row.segment = this.tail.id;
    row.offset = this.tail.size;
    row.size = end - start;
    const at = this.allocate(BODY_PREFIX_BYTES + row.size);
    const target = this.extent!.slab.bytes;
    writeU32(target, at, row.size);
    copyBytes(bytes, start, end, target, at + BODY_PREFIX_BYTES);
  }
}
