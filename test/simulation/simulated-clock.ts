// A clock that moves only when a test runs it.

import { setImmediate as promisesSettled } from "node:timers/promises";
import type { Clock, Task, Timer } from "../../src/base/clock.ts";

/** Far more than the longest work in slices takes. */
const MOST_TURNS_AT_ONE_MOMENT = 100_000;

export class SimulatedClock implements Clock {
  #elapsed = 0;
  readonly #epoch: number;
  /** Soonest last. */
  readonly #timers: { at: number; task: Task }[] = [];
  #deferred: Task[] = [];
  #nextTurn: Task[] = [];

  constructor(epoch = Date.UTC(2030, 0)) {
    this.#epoch = epoch;
  }

  get pendingTimers(): number {
    return this.#timers.length;
  }

  now(): number {
    return this.#epoch + Math.floor(this.#elapsed);
  }

  elapsed(): number {
    return this.#elapsed;
  }

  after(delayMs: number, task: Task): Timer {
    const timer = { at: this.#elapsed + Math.max(0, delayMs), task };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return {
      cancel: () => {
        const index = this.#timers.indexOf(timer);
        if (index >= 0) this.#timers.splice(index, 1);
      },
    };
  }

  defer(task: Task): void {
    this.#deferred.push(task);
  }

  nextTurn(task: Task): void {
    this.#nextTurn.push(task);
  }

  /** Runs all that falls due in the next `ms`, or until `isDone`. */
  async run(ms: number, isDone = () => false): Promise<void> {
    const end = this.#elapsed + ms;
    for (let turns = 0; ; ) {
      await promisesSettled();
      if (isDone()) return;
      if (this.#deferred.length + this.#nextTurn.length > 0) {
        if (++turns > MOST_TURNS_AT_ONE_MOMENT)
          throw new Error(`The loop never rests. It keeps running ${[...this.#nextTurn, ...this.#deferred]}`);
        this.#runTurn();
      } else if ((this.#timers.at(-1)?.at ?? Number.POSITIVE_INFINITY) <= end) {
        const { at, task } = this.#timers.pop()!;
        this.#elapsed = at;
        turns = 0;
        task();
      } else {
        this.#elapsed = end;
        return;
      }
    }
  }

  /** Runs until the promise settles. */
  async finish<T>(promise: Promise<T>): Promise<T> {
    let settled = false;
    promise.finally(() => (settled = true)).catch(() => {});
    await this.run(600_000, () => settled);
    if (!settled) throw new Error("Ten simulated minutes passed, and the promise is still pending.");
    return promise;
  }

  #runTurn(): void {
    for (const task of this.#nextTurn.splice(0)) task();
    for (const task of this.#deferred) task();
    this.#deferred = [];
  }
}
