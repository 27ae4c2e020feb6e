// A fixed number of rows, 32 bytes each, in one typed array. What few rows have stands beside it.

import { type Key, type Note, Row, RowFlag } from "./row.ts";

const ROW_BYTES = 32;
// A row is two doubles (sequence, expiry) and then four words.
const DOUBLES = ROW_BYTES / 8;
const WORDS = ROW_BYTES / 4;
const SEGMENT = 4;
const OFFSET = 5;
const SIZE = 6;
const STATE = 7;

const moving = new Row();

export class Chunk {
  readonly capacity: number;
  readonly doubles: Float64Array;
  readonly words: Int32Array;
  /** Slots in use, by live and removed rows alike. */
  used = 0;
  live = 0;
  first = 0;
  last = 0;
  /** No live row expires before this. */
  earliestExpiry = Number.POSITIVE_INFINITY;
  #dueTimes: Float64Array | undefined;
  #keys: (Key | undefined)[] | undefined;
  #notes: (Note | undefined)[] | undefined;

  constructor(capacity: number) {
    this.capacity = capacity;
    this.doubles = new Float64Array(capacity * DOUBLES);
    this.words = new Int32Array(this.doubles.buffer);
  }

  isLive(slot: number): boolean {
    return (this.words[slot * WORDS + STATE]! & RowFlag.live) !== 0;
  }

  holds(slot: number, sequence: number): boolean {
    return slot < this.used && this.doubles[slot * DOUBLES] === sequence && this.isLive(slot);
  }

  /** The first slot from `start` whose state, under the mask, is as wanted; `used` if there is none. */
  slotInState(start: number, mask: number, wanted: number): number {
    const { words, used } = this;
    let slot = start;
    while (slot < used && (words[slot * WORDS + STATE]! & mask) !== wanted) slot++;
    return slot;
  }

  /** The first slot from `start` with a live row that has expired; `used` if there is none. */
  slotExpired(start: number, now: number): number {
    if (this.earliestExpiry > now) return this.used;
    let earliest = Number.POSITIVE_INFINITY;
    for (let slot = start; slot < this.used; slot++) {
      const expiresAt = this.doubles[slot * DOUBLES + 1]!;
      if (expiresAt === 0 || !this.isLive(slot)) continue;
      if (expiresAt <= now) return slot;
      earliest = Math.min(earliest, expiresAt);
    }
    if (start === 0) this.earliestExpiry = earliest;
    return this.used;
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
    row.dueAt = this.#dueTimes === undefined ? 0 : this.#dueTimes[slot]!;
    row.key = this.#keys?.[slot];
    row.note = this.#notes?.[slot];
  }

  write(slot: number, row: Row): void {
    const { words } = this;
    const at = slot * WORDS;
    this.doubles[slot * DOUBLES] = row.sequence;
    this.doubles[slot * DOUBLES + 1] = row.expiresAt;
    words[at + SEGMENT] = row.segment;
    words[at + OFFSET] = row.offset;
    words[at + SIZE] = row.size;
    this.writeState(slot, row);
    if (row.expiresAt !== 0 && row.expiresAt < this.earliestExpiry) this.earliestExpiry = row.expiresAt;
    if (row.dueAt !== 0) this.#dueTimes ??= new Float64Array(this.capacity);
    if (row.key !== undefined) this.#keys ??= new Array(this.capacity).fill(undefined);
    if (row.note !== undefined) this.#notes ??= new Array(this.capacity).fill(undefined);
    if (this.#dueTimes !== undefined) this.#dueTimes[slot] = row.dueAt;
    if (this.#keys !== undefined) this.#keys[slot] = row.key;
    if (this.#notes !== undefined) this.#notes[slot] = row.note;
  }

  writeState(slot: number, row: Row): void {
    this.words[slot * WORDS + STATE] = row.state | RowFlag.live;
  }

  append(row: Row): void {
    if (this.used === 0) this.first = row.sequence;
    this.last = row.sequence;
    this.live++;
    this.write(this.used++, row);
  }

  remove(slot: number): void {
    this.words[slot * WORDS + STATE] = 0;
    this.live--;
    // The chunk may outlast the row by long.
    if (this.#keys !== undefined) this.#keys[slot] = undefined;
    if (this.#notes !== undefined) this.#notes[slot] = undefined;
  }

  /** Appends the live rows of `source`. Given itself, it closes its own gaps. */
  absorb(source: Chunk): void {
    const slots = source.used;
    if (source === this) this.used = this.live = 0;
    for (let slot = 0; slot < slots; slot++) {
      if (!source.isLive(slot)) continue;
      source.read(slot, moving);
      this.append(moving);
    }
    this.#keys?.fill(undefined, this.used);
    this.#notes?.fill(undefined, this.used);
  }

  clear(): void {
    this.used = 0;
    this.live = 0;
    this.earliestExpiry = Number.POSITIVE_INFINITY;
    this.#dueTimes = undefined;
    this.#keys = undefined;
    this.#notes = undefined;
  }
}
