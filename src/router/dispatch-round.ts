// The queues that have work to do at the end of this turn.
// One list serves them all, since with a thousand busy queues each object of their own is a miss in the cache.

import type { Clock } from "../base/clock.ts";
import { Slice } from "../base/slice.ts";

/** A crowd is spread over turns. Those stay short, and a busy queue has more to deliver for the same misses. */
const FEWEST_PER_TURN = 128;
const SHARE_PER_TURN = 1 / 4;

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
    if (this.#due.push(participant) === 1) this.#runSoon();
  }

  readonly #runSoon = (): void => this.#clock.defer(this.#run);

  readonly #run = (): void => {
    const due = this.#due;
    this.#due = due.splice(Math.max(FEWEST_PER_TURN, due.length * SHARE_PER_TURN));
    if (this.#due.length > 0) this.#clock.nextTurn(this.#runSoon);
    for (let i = 0; i < due.length; i++) due[i]!.takeTurn();
  };
}
