// A clock that runs as its source does, and that a test can also move forward.

import type { Clock, Task, Timer } from "./clock.ts";

/** A step may pass over timers by this share of the time already covered, so that even years take few steps. */
const COARSEST_STEP = 0.01;

interface Pending {
  readonly dueAt: number;
  readonly task: Task;
  timer: Timer;
}

export class AdvanceableClock implements Clock {
  aheadMs: number;
  readonly #clock: Clock;
  readonly #pending = new Set<Pending>();
  #hasLongWork = false;

  constructor(clock: Clock, aheadMs = 0) {
    this.#clock = clock;
    this.aheadMs = aheadMs;
  }

  now(): number {
    return this.#clock.now() + this.aheadMs;
  }

  elapsed(): number {
    return this.#clock.elapsed() + this.aheadMs;
  }

  after(delayMs: number, task: Task): Timer {
    const timer = this.#clock.after(delayMs, () => this.#fire(pending));
    const pending: Pending = { dueAt: this.elapsed() + delayMs, task, timer };
    this.#pending.add(pending);
    return { cancel: () => this.#cancel(pending) };
  }

  defer(task: Task): void {
    this.#clock.defer(task);
  }

  nextTurn(task: Task): void {
    this.#hasLongWork = true;
    this.#clock.nextTurn(task);
  }

  /** Moves from timer to timer and comes to rest after each, so that what they cause happens in its order. */
  async advance(ms: number, flush: () => Promise<void>): Promise<void> {
    for (let covered = 0; covered < ms; ) {
      let soonest = Number.POSITIVE_INFINITY;
      for (const { dueAt } of this.#pending) soonest = Math.min(soonest, dueAt);
      const step = Math.min(ms - covered, Math.ceil(Math.max(1, soonest - this.elapsed(), covered * COARSEST_STEP)));
      covered += step;
      this.aheadMs += step;
      const now = this.elapsed();
      const due = [...this.#pending].filter(({ dueAt }) => dueAt <= now);
      for (const pending of due.sort((a, b) => a.dueAt - b.dueAt)) this.#fire(pending);
      await this.rest(flush);
    }
    for (const pending of this.#pending) {
      pending.timer.cancel();
      pending.timer = this.#clock.after(Math.max(0, pending.dueAt - this.elapsed()), () => this.#fire(pending));
    }
  }

  /** Resolves once a flush and a turn have passed without long work asking for another slice. */
  async rest(flush: () => Promise<void>): Promise<void> {
    do {
      this.#hasLongWork = false;
      await flush();
      await new Promise<void>((resolve) => this.#clock.nextTurn(resolve));
    } while (this.#hasLongWork);
  }

  #fire(pending: Pending): void {
    if (this.#cancel(pending)) pending.task();
  }

  #cancel(pending: Pending): boolean {
    pending.timer.cancel();
    return this.#pending.delete(pending);
  }
}
