// The queues that have work to do at the end of this turn.
// One list serves them all, since with a thousand busy queues each object of their own is a miss in the cache.

import type { Clock } from "../base/clock.ts";
import { Slice } from "../base/slice.ts";

interface Participant {
  takeTurn(): void;
}

export class DispatchRound {
  /** For the one whose turn it is. */
  readonly slice: Slice;
  readonly #clock: Clock;
  #due: Participant[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
    this.slice = new Slice(clock);
  }

  add(participant: Participant): void {
    if (this.#due.push(participant) === 1) this.#clock.defer(this.#run);
  }

  readonly #run = (): void => {
    const due = this.#due;
    this.#due = [];
    for (let i = 0; i < due.length; i++) due[i]!.takeTurn();
  };
}
