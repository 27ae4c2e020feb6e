// Rows in order of sequence, 32 bytes each, in chunks of typed arrays.
// Invariant: every chunk has a live row, and thin neighbours merge, so memory follows the rows that are left.

import { lastAtOrBefore } from "../base/search.ts";
import { type Row, RowFlag } from "./row.ts";

export const ROW_BYTES = 32;
const CHUNK_ROWS = 256;
/** A table starts with a small chunk, since most hold only a few rows. */
const FIRST_CHUNK_ROWS = 16;
const POOLED_CHUNKS = 256;
// A row is two doubles (sequence, expiry) and then four words.
const DOUBLES = ROW_BYTES / 8;
const WORDS = ROW_BYTES / 4;
const SEGMENT = 4;
const OFFSET = 5;
const SIZE = 6;
const STATE = 7;

class Chunk {
  readonly capacity: number;
  readonly doubles: Float64Array;
  readonly words: Int32Array;
  /** Slots in use, by live and removed rows alike. */
  used = 0;
  live = 0;
  first = 0;
  last = 0;

  constructor(capacity: number) {
    this.capacity = capacity;
    this.doubles = new Float64Array(capacity * DOUBLES);
    this.words = new Int32Array(this.doubles.buffer);
  }

  isLive(slot: number): boolean {
    return (this.words[slot * WORDS + STATE]! & RowFlag.live) !== 0;
  }

  /** The first slot whose sequence is at least this one. */
  slotFrom(sequence: number): number {
    if (sequence <= this.first) return 0;
    // Without gaps, the distance from the first row is the slot.
    let high = Math.min(sequence - this.first, this.used) | 0;
    if (high < this.used && this.doubles[high * DOUBLES] === sequence) return high;
    let low = 0;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.doubles[middle * DOUBLES]! < sequence) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  read(slot: number, row: Row): void {
    const { words } = this;
    const at = slot * WORDS;
    row.sequence = this.doubles[slot * DOUBLES]!;
    row.expiresAt = this.doubles[slot * DOUBLES + 1]!;
    row.segment = words[at + SEGMENT]!;
    row.offset = words[at + OFFSET]!;
    row.size = words[at + SIZE]!;
    row.state = words[at + STATE]!;
  }

  write(slot: number, row: Row): void {
    const { words } = this;
    const at = slot * WORDS;
    this.doubles[slot * DOUBLES] = row.sequence;
    this.doubles[slot * DOUBLES + 1] = row.expiresAt;
    words[at + SEGMENT] = row.segment;
    words[at + OFFSET] = row.offset;
    words[at + SIZE] = row.size;
    words[at + STATE] = row.state | RowFlag.live;
  }

  /** Appends the live rows of `source`. Given itself, it closes its own gaps. */
  absorb(source: Chunk): void {
    const slots = source.used;
    if (source === this) this.used = 0;
    for (let slot = 0; slot < slots; slot++) {
      if (!source.isLive(slot)) continue;
      for (let i = 0; i < WORDS; i++) this.words[this.used * WORDS + i] = source.words[slot * WORDS + i]!;
      this.used++;
    }
    this.live = this.used;
    this.first = this.doubles[0]!;
    this.last = this.doubles[(this.used - 1) * DOUBLES]!;
  }
}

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
      chunk.first = row.sequence;
      chunks.push(chunk);
    }
    chunk.write(chunk.used++, row);
    chunk.live++;
    chunk.last = row.sequence;
    this.count++;
    this.nextSequence = row.sequence + 1;
  }

  /** Reads the row with this sequence, if there is one. */
  find(sequence: number, row: Row): boolean {
    const chunk = this.#locate(sequence);
    chunk?.read(this.#slot, row);
    return chunk !== undefined;
  }

  /** Reads the first row whose sequence is at least this one, if there is one. */
  seek(sequence: number, row: Row): boolean {
    if (sequence >= this.nextSequence) return false;
    const chunks = this.#chunks;
    for (let index = this.#indexFor(sequence); index < chunks.length; index++) {
      const chunk = chunks[index]!;
      for (let slot = chunk.slotFrom(sequence); slot < chunk.used; slot++) {
        if (!chunk.isLive(slot)) continue;
        this.#chunkIndex = index;
        this.#slot = slot;
        chunk.read(slot, row);
        return true;
      }
    }
    return false;
  }

  /** Writes a row back. False if it is no longer there. */
  rewrite(row: Row): boolean {
    const chunk = this.#locate(row.sequence);
    chunk?.write(this.#slot, row);
    return chunk !== undefined;
  }

  delete(sequence: number): void {
    const chunk = this.#locate(sequence);
    if (chunk === undefined) return;
    chunk.words[this.#slot * WORDS + STATE] = 0;
    this.count--;
    if (--chunk.live === 0) this.#retire(this.#chunkIndex);
    else if (chunk.live <= CHUNK_ROWS / 4 && this.#chunkIndex > 0) this.#mergeBack(this.#chunkIndex);
  }

  /** Returns the chunk of a live row, and leaves its place in `#chunkIndex` and `#slot`. */
  #locate(sequence: number): Chunk | undefined {
    if (this.count === 0) return undefined;
    const index = this.#indexFor(sequence);
    const chunk = this.#chunks[index]!;
    const slot = chunk.slotFrom(sequence);
    if (slot === chunk.used || chunk.doubles[slot * DOUBLES] !== sequence || !chunk.isLive(slot)) return undefined;
    this.#chunkIndex = index;
    this.#slot = slot;
    return chunk;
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
    chunk.used = 0;
    chunk.live = 0;
    const pool = pools[chunk.capacity]!;
    if (pool.length < POOLED_CHUNKS) pool.push(chunk);
  }
}
