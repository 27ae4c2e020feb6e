// The messages of one queue that are not due yet, with one timer for the earliest.

import type { Clock, Timer } from "../base/clock.ts";
import { MinHeap } from "../base/min-heap.ts";
import { Slice } from "../base/slice.ts";
import type { Table } from "../store/table.ts";

/** Due times are on the wall clock, which may jump, so no wait is longer than this. */
const LONGEST_WAIT_MS = 1000;

export class Schedule {
  readonly #clock: Clock;
  readonly #table: Table;
  readonly #onDue: (sequence: number) => void;
  readonly #heap = new MinHeap();
  #timer: Timer | undefined;
  #wakesAt = Number.POSITIVE_INFINITY;

  constructor(clock: Clock, table: Table, onDue: (sequence: number) => void) {
    this.#clock = clock;
    this.#table = table;
    this.#onDue = onDue;
  }

  add(sequence: number, dueAt: number): void {
    // Entries are left behind by messages that expire or are purged before they are due.
    if (this.#heap.size > 2 * this.#table.count + 1024) this.#heap.keepOnly((entry) => this.#table.has(entry));
    this.#heap.push(sequence, dueAt);
    if (dueAt < this.#wakesAt) this.#wait();
  }

  #wait(): void {
    const now = this.#clock.now();
    this.#timer?.cancel();
    this.#wakesAt = Math.min(this.#heap.topRank, now + LONGEST_WAIT_MS);
    this.#timer = this.#clock.after(Math.max(0, this.#wakesAt - now), this.#release);
  }

  readonly #release = (): void => {
    const heap = this.#heap;
    const now = this.#clock.now();
    if (this.#table.count === 0) heap.keepOnly(() => false);
    const slice = new Slice(this.#clock);
    while (slice.step() && heap.size > 0 && heap.topRank <= now) {
      const sequence = heap.top;
      heap.pop();
      this.#onDue(sequence);
    }
    this.#wakesAt = Number.POSITIVE_INFINITY;
    if (heap.size > 0 && heap.topRank <= now) {
      // A timer would wait a millisecond between slices.
      this.#wakesAt = 0;
      this.#clock.nextTurn(this.#release);
    } else if (heap.size > 0) {
      this.#wait();
    }
  };
}
