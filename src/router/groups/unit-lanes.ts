// Finds the first row of a unit that suits one get mode, without looking again at those that did not.

import { MinHeap } from "../../base/min-heap.ts";
import { lastAtOrBefore } from "../../base/search.ts";
import type { Unit } from "../units.ts";

/** Up to this many rows, looking at each costs less than remembering. */
const FEW = 8;

/** It only moves forward; a row behind it is offered to it apart. */
interface Lane {
  next: number;
  readonly offered: MinHeap;
}

export class UnitLanes {
  /** How many lines have this mode. */
  users = 0;
  readonly #suits: (sequence: number) => boolean;
  readonly #lanes = new Map<Unit<unknown>, Lane>();

  constructor(suits: (sequence: number) => boolean) {
    this.#suits = suits;
  }

  first(unit: Unit<unknown>): number | undefined {
    const members = unit.sequences;
    let lane = this.#lanes.get(unit);
    if (lane === undefined) {
      if (members.length <= FEW) return members.find(this.#suits);
      lane = { next: 0, offered: new MinHeap() };
      this.#lanes.set(unit, lane);
    }
    for (const { offered } = lane; offered.size > 0; offered.pop()) if (this.#suits(offered.top)) return offered.top;
    for (let i = lastAtOrBefore(members, lane.next - 1, Number) + 1; i < members.length; i++) {
      lane.next = members[i]!;
      if (this.#suits(lane.next)) return lane.next;
      lane.next++;
    }
    return undefined;
  }

  /** The row may have come to suit. */
  offer(unit: Unit<unknown>, sequence: number): void {
    const lane = this.#lanes.get(unit);
    if (lane !== undefined && sequence < lane.next) lane.offered.push(sequence);
  }

  forget(unit: Unit<unknown>): void {
    this.#lanes.delete(unit);
  }
}
