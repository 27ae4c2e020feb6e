// A place in a queue, shared by the consumers that are eligible for the same messages.
// It only moves forward. A message that comes back is offered to it apart, so that nothing is scanned twice.

import { MinHeap } from "../base/min-heap.ts";
import { type Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";

export class Cursor {
  /** Messages that its consumer has asked never to see again. */
  readonly refused = new Set<number>();
  readonly #table: Table;
  readonly #returned = new MinHeap();
  #next: number;

  constructor(table: Table, from = 0) {
    this.#table = table;
    this.#next = from;
  }

  /** Reads the first message on offer, if there is one. It stays first until it is held or removed. */
  peek(row: Row): boolean {
    const returned = this.#returned;
    for (; returned.size > 0; returned.pop()) {
      if (this.#table.find(returned.top, row) && this.#isOnOffer(row)) return true;
    }
    for (; this.#table.seek(this.#next, row); this.#next = row.sequence + 1) {
      if (this.#isOnOffer(row)) return true;
    }
    return false;
  }

  /** Spares the next `peek` from looking at a message that has just been taken. */
  pass(sequence: number): void {
    if (sequence >= this.#next) this.#next = sequence + 1;
    else this.#returned.pop();
  }

  offer(sequence: number): void {
    if (sequence < this.#next) this.#returned.push(sequence);
  }

  #isOnOffer(row: Row): boolean {
    return !row.has(RowFlag.held) && (this.refused.size === 0 || !this.refused.has(row.sequence));
  }
}
