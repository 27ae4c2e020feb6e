// A clock for one part of the broker, so that all its timers and slices of work can be ended at once.

import type { Task, Timer } from "./clock.ts";
import { WrappedClock } from "./wrapped-clock.ts";

export class StoppableClock extends WrappedClock {
  readonly #timers = new Set<Timer>();
  #stopped = false;

  after(delayMs: number, task: Task): Timer {
    const timer = this.inner.after(delayMs, () => {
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
    if (!this.#stopped) this.inner.defer(task);
  }

  nextTurn(task: Task): void {
    if (!this.#stopped) this.inner.nextTurn(task);
  }

  stop(): void {
    this.#stopped = true;
    for (const timer of this.#timers) timer.cancel();
    this.#timers.clear();
  }
}
