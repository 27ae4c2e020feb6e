// Rows in order of sequence, in chunks.
// Invariant: every chunk has a live row, and thin neighbours merge, so memory follows the rows that are left.

import { lastAtOrBefore } from "../base/search.ts";
import { type Row, RowFlag } from "./row.ts";
import { Chunk } from "./row-chunk.ts";

const CHUNK_ROWS = 256;
/** A table starts with a small chunk, since most hold only a few rows. */
const FIRST_CHUNK_ROWS = 16;
const POOLED_CHUNKS = 256;

const pools: Record<number, Chunk[]> = { [FIRST_CHUNK_ROWS]: [], [CHUNK_ROWS]: [] };
const firstOf = (chunk: Chunk): number => chunk.first;

export class RowIndex {
  count = 0;
  /** The sequence of the next row to be added. */
  nextSequence = 0;
  readonly #chunks: Chunk[] = [];
  // Where the last look-up ended. The next one is nearly always there, or close by.
  #chunkIndex = 0;
  #slot = 0;

  /** The row's sequence is at least `nextSequence`. */
  append(row: Row): void {
    const chunks = this.#chunks;
    let chunk = chunks.length === 0 ? undefined : chunks[chunks.length - 1];
    if (chunk === undefined || chunk.used === chunk.capacity) {
      const capacity = this.count < FIRST_CHUNK_ROWS ? FIRST_CHUNK_ROWS : CHUNK_ROWS;
      chunk = pools[capacity]!.pop() ?? new Chunk(capacity);
      chunks.push(chunk);
    }
    chunk.append(row);
    this.count++;
    this.nextSequence = row.sequence + 1;
  }

  has(sequence: number): boolean {
    return this.#locate(sequence) !== undefined;
  }

  /** Reads the row with this sequence, if there is one. */
  find(sequence: number, row: Row): boolean {
    const chunk = this.#locate(sequence);
    chunk?.read(this.#slot, row);
    return chunk !== undefined;
  }

  /** Reads the first row whose sequence is at least this one, if there is one. */
  seek(sequence: number, row: Row): boolean {
    return this.seekState(sequence, 0, 0, row);
  }

  /** As `seek`, among the rows whose state, under the mask, is as wanted. */
  seekState(sequence: number, mask: number, wanted: number, row: Row): boolean {
    if (sequence >= this.nextSequence) return false;
    const chunks = this.#chunks;
    for (let index = this.#indexFor(sequence); index < chunks.length; index++) {
      const chunk = chunks[index]!;
      const slot = chunk.slotInState(chunk.slotFrom(sequence), mask | RowFlag.live, wanted | RowFlag.live);
      if (slot < chunk.used) return this.#found(index, slot, row);
    }
    return false;
  }

  /** As `seek`, among the rows that have expired. Chunks with none are stepped over. */
  seekExpired(sequence: number, now: number, row: Row): boolean {
    const chunks = this.#chunks;
    for (let index = this.#indexFor(sequence); index < chunks.length; index++) {
      const chunk = chunks[index]!;
      const slot = chunk.slotExpired(chunk.slotFrom(sequence), now);
      if (slot < chunk.used) return this.#found(index, slot, row);
    }
    return false;
  }

  get mayExpire(): boolean {
    return this.#chunks.some((chunk) => chunk.earliestExpiry !== Number.POSITIVE_INFINITY);
  }

  /** Writes a row back, if it is still there. */
  rewrite(row: Row): void {
    this.#locate(row.sequence)?.write(this.#slot, row);
  }

  /** As `rewrite`, when only its flags have changed. */
  rewriteFlags(row: Row): void {
    this.#locate(row.sequence)?.writeState(this.#slot, row);
  }

  delete(sequence: number): void {
    const chunk = this.#locate(sequence);
    if (chunk === undefined) return;
    chunk.remove(this.#slot);
    this.count--;
    if (chunk.live === 0) this.#retire(this.#chunkIndex);
    else if (chunk.live <= CHUNK_ROWS / 4 && this.#chunkIndex > 0) this.#mergeBack(this.#chunkIndex);
  }

  /** Returns the chunk of a live row, and leaves its place in `#chunkIndex` and `#slot`. */
  #locate(sequence: number): Chunk | undefined {
    if (this.count === 0) return undefined;
    const index = this.#indexFor(sequence);
    const chunk = this.#chunks[index]!;
    const slot = chunk.slotFrom(sequence);
    if (!chunk.holds(slot, sequence)) return undefined;
    this.#chunkIndex = index;
    this.#slot = slot;
    return chunk;
  }

  #found(index: number, slot: number, row: Row): true {
    this.#chunkIndex = index;
    this.#chunks[index]!.read(slot, row);
    return true;
  }

  #indexFor(sequence: number): number {
    const chunks = this.#chunks;
    if (this.#chunkIndex < chunks.length) {
      const recent = chunks[this.#chunkIndex]!;
      if (sequence >= recent.first && sequence <= recent.last) return this.#chunkIndex;
    }
    return Math.max(0, lastAtOrBefore(chunks, sequence, firstOf));
  }

  #mergeBack(index: number): void {
    const chunk = this.#chunks[index]!;
    const previous = this.#chunks[index - 1]!;
    // The last chunk is left to fill, or a queue that keeps up would copy its rows again and again.
    if (index === this.#chunks.length - 1 || previous.live + chunk.live > previous.capacity / 2) return;
    previous.absorb(previous);
    previous.absorb(chunk);
    this.#retire(index);
  }

  #retire(index: number): void {
    const chunk = (index === 0 ? this.#chunks.shift() : this.#chunks.splice(index, 1)[0])!;
    chunk.clear();
    const pool = pools[chunk.capacity]!;
    if (pool.length < POOLED_CHUNKS) pool.push(chunk);
  }
}
