// A place among the rows of one unit, for one mode. It only moves forward; a row behind it is offered to it apart.

import { MinHeap } from "../../base/min-heap.ts";
import { lastAtOrBefore } from "../../base/search.ts";

export class UnitLane<Mode> {
  readonly mode: Mode;
  #next = 0;
  #offered: MinHeap | undefined;

  constructor(mode: Mode) {
    this.mode = mode;
  }

  first(sequences: readonly number[], suits: (sequence: number) => boolean): number | undefined {
    for (const offered = this.#offered; offered !== undefined && offered.size > 0; offered.pop()) {
      if (suits(offered.top)) return offered.top;
    }
    for (let i = lastAtOrBefore(sequences, this.#next - 1, Number) + 1; i < sequences.length; i++) {
      this.#next = sequences[i]!;
      if (suits(this.#next)) return this.#next;
      this.#next++;
    }
    return undefined;
  }

  offer(sequence: number): void {
    if (sequence >= this.#next) return;
    this.#offered ??= new MinHeap();
    this.#offered.push(sequence);
  }
}
