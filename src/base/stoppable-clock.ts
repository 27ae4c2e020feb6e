// A clock for one part of the broker, so that all its timers and slices of work can be ended at once.

import type { Clock, Task, Timer } from "./clock.ts";

export class StoppableClock implements Clock {
  readonly #clock: Clock;
  readonly #timers = new Set<Timer>();
  #stopped = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get aheadMs(): number | undefined {
    return this.#clock.aheadMs;
  }

  now(): number {
    return this.#clock.now();
  }

  elapsed(): number {
    return this.#clock.elapsed();
  }

  after(delayMs: number, task: Task): Timer {
    const timer = this.#clock.after(delayMs, () => {
      this.#timers.delete(timer);
      task();
    });
    const cancel = (): void => {
      this.#timers.delete(timer);
      timer.cancel();
    };
    this.#timers.add(timer);
    if (this.#stopped) cancel();
    return { cancel };
  }

  defer(task: Task): void {
    if (!this.#stopped) this.#clock.defer(task);
  }

  nextTurn(task: Task): void {
    if (!this.#stopped) this.#clock.nextTurn(task);
  }

  stop(): void {
    this.#stopped = true;
    for (const timer of this.#timers) timer.cancel();
    this.#timers.clear();
  }
}
