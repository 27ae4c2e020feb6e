// The bodies that are in memory: large reused slabs, each mirroring runs of the logs.
// The oldest slab that nothing pins makes way for the next, so the cache creates no garbage.

import { MIB } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import { lastAtOrBefore } from "../base/search.ts";

export const SLAB_BYTES = MIB;
/** While nobody reads, a larger cache would only hold more of a backlog's tail, which is wanted last. */
const SHARE_WHILE_UNREAD = 1 / 4;

export class Slab {
  readonly bytes: Buffer;
  used = 0;
  /** Writes and reads that need it to stay. */
  pins = 0;
  readonly extents = new Set<Extent>();

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafeSlow(size);
  }

  get free(): number {
    return this.bytes.length - this.used;
  }
}

/** Bytes `[start, end)` of one segment. Offset `x` is at `x + shift` in the slab. */
export class Extent {
  readonly owner: CachedRuns;
  readonly slab: Slab;
  readonly start: number;
  readonly shift: number;
  /** False if it was read from the log, so that its bodies must be checked. */
  readonly trusted: boolean;
  end: number;
  /** Who waits for it, while it is being read. */
  waiters: Task[] | undefined;

  constructor(owner: CachedRuns, slab: Slab, start: number, trusted: boolean) {
    this.owner = owner;
    this.slab = slab;
    this.start = start;
    this.end = start;
    this.shift = slab.used - start;
    this.trusted = trusted;
    slab.extents.add(this);
    owner.insert(this);
  }

  /** Takes the next bytes of its slab, and returns where they start there. */
  grow(size: number): number {
    this.end += size;
    this.slab.used += size;
    return this.slab.used - size;
  }

  view(start: number, end: number): Buffer {
    return this.slab.bytes.subarray(start + this.shift, end + this.shift);
  }
}

const startOf = (extent: Extent): number => extent.start;

/** The extents of one segment. They may overlap, which costs at worst a second read. */
export class CachedRuns {
  readonly extents: Extent[] = [];
  #recent: Extent | undefined;

  covering(start: number, end: number): Extent | undefined {
    const recent = this.#recent;
    if (recent !== undefined && start >= recent.start && end <= recent.end) return recent;
    const index = lastAtOrBefore(this.extents, start, startOf);
    if (index < 0 || end > this.extents[index]!.end) return undefined;
    this.#recent = this.extents[index];
    return this.#recent;
  }

  insert(extent: Extent): void {
    this.extents.splice(lastAtOrBefore(this.extents, extent.start, startOf) + 1, 0, extent);
  }

  remove(extent: Extent): void {
    const last = lastAtOrBefore(this.extents, extent.start, startOf);
    this.extents.splice(this.extents.lastIndexOf(extent, last), 1);
    extent.slab.extents.delete(extent);
    this.#recent = undefined;
  }
}

export class PageCache {
  readonly capacityBytes: number;
  /** Oldest first. */
  readonly #slabs = new Set<Slab>();
  readonly #empty: Slab[] = [];
  #bytes = 0;
  #takenSinceRead = 0;

  constructor(capacityBytes: number) {
    this.capacityBytes = capacityBytes;
  }

  /** Returns an empty slab, pinned once. The cache outgrows its capacity only while all others are pinned. */
  take(atLeast: number): Slab {
    const size = Math.max(atLeast, SLAB_BYTES);
    const unreadLimit = this.capacityBytes * SHARE_WHILE_UNREAD;
    this.#takenSinceRead += size;
    const limit = this.#takenSinceRead > unreadLimit ? unreadLimit : this.capacityBytes;
    for (const slab of this.#slabs) {
      if (this.#bytes + size <= limit) break;
      if (slab.pins === 0) this.#evict(slab);
    }
    const slab = (size === SLAB_BYTES ? this.#empty.pop() : undefined) ?? new Slab(size);
    slab.pins = 1;
    this.#slabs.add(slab);
    this.#bytes += size;
    return slab;
  }

  pinForReading(slab: Slab): void {
    slab.pins++;
    this.#takenSinceRead = 0;
  }

  unpin(slab: Slab): void {
    if (--slab.pins === 0 && slab.extents.size === 0) this.#evict(slab);
  }

  forget(runs: CachedRuns): void {
    for (const extent of runs.extents.toReversed()) {
      runs.remove(extent);
      if (extent.slab.pins === 0 && extent.slab.extents.size === 0) this.#evict(extent.slab);
    }
  }

  /** Gives up all the memory that it can. */
  trim(): void {
    for (const slab of this.#slabs) if (slab.pins === 0) this.#evict(slab);
    this.#empty.length = 0;
  }

  #evict(slab: Slab): void {
    for (const extent of slab.extents) extent.owner.remove(extent);
    this.#slabs.delete(slab);
    this.#bytes -= slab.bytes.length;
    slab.used = 0;
    const spareBytes = this.#empty.length * SLAB_BYTES;
    if (slab.bytes.length === SLAB_BYTES && this.#bytes + spareBytes < this.capacityBytes) this.#empty.push(slab);
  }
}
