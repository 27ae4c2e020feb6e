// A place in a queue, shared by those who want the same messages. It keeps a lane for each priority.
// A lane only moves forward. A message that comes back or falls due is offered to it apart, so nothing is rescanned.

import { MinHeap } from "../base/min-heap.ts";
import { PRIORITY_MASK, PRIORITY_SHIFT, type Row } from "../store/row.ts";
import type { Table } from "../store/table.ts";

export interface Lanes {
  readonly table: Table;
  /** One bit for each priority that has been used. */
  readonly priorities: number;
  /** One past the newest row of each priority. */
  readonly ends: readonly number[];
}

class Lane {
  next = 0;
  returned: MinHeap | undefined;
}

export class Cursor {
  readonly #source: Lanes;
  /** The flags of the rows that it passes over. */
  readonly #hidden: number;
  readonly #lanes: (Lane | undefined)[] = [];

  constructor(source: Lanes, hidden: number) {
    this.#source = source;
    this.#hidden = hidden;
  }

  /**
   * Reads the first message of the highest priority, if there is any. It stays first until it is passed or hidden.
   * A priority whose first message is not `wanted` is passed over.
   */
  peek(row: Row, wanted?: (row: Row) => boolean): boolean {
    for (let left = this.#source.priorities; left !== 0; ) {
      const priority = 31 - Math.clz32(left);
      if (this.#peekLane(priority, row) && (wanted === undefined || wanted(row))) return true;
      left ^= 1 << priority;
    }
    return false;
  }

  /** Reads the oldest message: of the lowest priority, or of all. */
  peekOldest(row: Row, lowestPriority: boolean): boolean {
    let oldest = Number.POSITIVE_INFINITY;
    for (let priority = 0; this.#source.priorities >> priority !== 0; priority++) {
      if ((this.#source.priorities & (1 << priority)) === 0 || !this.#peekLane(priority, row)) continue;
      if (lowestPriority) return true;
      oldest = Math.min(oldest, row.sequence);
    }
    return oldest !== Number.POSITIVE_INFINITY && this.#source.table.find(oldest, row);
  }

  /** Moves past the row that was just peeked. */
  pass({ priority, sequence }: Row): void {
    const lane = this.#lanes[priority]!;
    if (sequence >= lane.next) lane.next = sequence + 1;
    else lane.returned!.pop();
  }

  offer(row: Row): void {
    const lane = this.#lanes[row.priority];
    if (lane === undefined || row.sequence >= lane.next || row.has(this.#hidden)) return;
    lane.returned ??= new MinHeap();
    lane.returned.push(row.sequence);
    // In a cursor that nobody reads, offers pile up for messages long gone. Starting again is cheaper by then.
    if (lane.returned.size > 2 * this.#source.table.count + 1024) this.#lanes[row.priority] = undefined;
  }

  #peekLane(priority: number, row: Row): boolean {
    const { table, ends } = this.#source;
    this.#lanes[priority] ??= new Lane();
    const lane = this.#lanes[priority];
    for (const { returned } = lane; returned !== undefined && returned.size > 0; returned.pop()) {
      if (table.find(returned.top, row) && !row.has(this.#hidden)) return true;
    }
    const end = ends[priority]!;
    if (lane.next >= end) return false;
    const found = table.seekState(lane.next, this.#hidden | PRIORITY_MASK, priority << PRIORITY_SHIFT, row);
    lane.next = found ? row.sequence : end;
    return found;
  }
}
