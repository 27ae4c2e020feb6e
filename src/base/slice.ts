// Tells long work when to stop and let other clients have their turn.

import type { Clock } from "./clock.ts";

const MOST_STEPS = 2000;
/** Code that has not been compiled yet is many times slower, so a count of steps is not enough. */
const LONGEST_MS = 1.5;
const STEPS_PER_LOOK = 32;

export class Slice {
  isSpent = false;
  readonly #clock: Clock;
  readonly #mostSteps: number;
  #steps = 0;
  #endsAt = 0;

  constructor(clock: Clock, mostSteps = MOST_STEPS) {
    this.#clock = clock;
    this.#mostSteps = mostSteps;
  }

  restart(): void {
    this.isSpent = false;
    this.#steps = 0;
  }

  /** Counts one step, and returns whether there is time for another. Short work never reads the clock. */
  step(): boolean {
    if (++this.#steps % STEPS_PER_LOOK === 0) {
      const now = this.#clock.elapsed();
      if (this.#steps === STEPS_PER_LOOK) this.#endsAt = now + LONGEST_MS;
      this.isSpent ||= now >= this.#endsAt || this.#steps >= this.#mostSteps;
    }
    return !this.isSpent;
  }
}

/** Waits for a visit that returns a promise. */
export async function inSlices<T>(clock: Clock, items: Iterable<T>, visit: (item: T) => unknown): Promise<void> {
  const slice = new Slice(clock, Number.POSITIVE_INFINITY);
  for (const item of items) {
    const result = visit(item);
    if (result instanceof Promise) await result;
    if (slice.step()) continue;
    await new Promise<void>((resume) => clock.nextTurn(resume));
    slice.restart();
  }
}
