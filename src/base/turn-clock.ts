// The time of day, read at most once in each turn of the event loop. For what is noted of every message.

import type { Clock } from "./clock.ts";

export class TurnClock {
  readonly #clock: Clock;
  #now = 0;
  #isFresh = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  now(): number {
    if (!this.#isFresh) this.#read();
    return this.#now;
  }

  /** Numbers the periods of this length. It wraps around, so that it stays a number which V8 need not box. */
  period(lengthMs: number): number {
    return (this.now() / lengthMs) | 0;
  }

  #read(): void {
    this.#now = this.#clock.now();
    this.#isFresh = true;
    this.#clock.defer(this.#expire);
  }

  readonly #expire = (): void => {
    this.#isFresh = false;
  };
}
