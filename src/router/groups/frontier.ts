// How far a group has got in logical order. All that stands at or before this may go out.

import type { Place } from "../facts.ts";

const END = Number.POSITIVE_INFINITY;

export class Frontier {
  readonly number: number;
  readonly offset: number;

  constructor(number: number, offset: number) {
    this.number = number;
    this.offset = offset;
  }

  get hasEnded(): boolean {
    return this.number === END;
  }

  admits({ number, segment }: Place): boolean {
    return (segment?.offset ?? 0) <= this.reachIn(number);
  }

  /** How many bytes of this message of the group lie behind it; -1 if it has not come to that message. */
  reachIn(number: number): number {
    return number < this.number ? END : number === this.number ? this.offset : -1;
  }

  /** It never moves back. */
  past({ number, segment, inGroup, endsGroup }: Place): Frontier {
    const isMidway = segment !== undefined && !segment.isLast;
    const nextNumber = isMidway ? number : endsGroup || !inGroup ? END : number + 1;
    const nextOffset = isMidway ? segment.offset + segment.length : 0;
    return nextOffset > this.reachIn(nextNumber) ? new Frontier(nextNumber, nextOffset) : this;
  }
}

export const START = new Frontier(1, 0);
