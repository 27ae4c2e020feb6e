// A clock that tells another's time, and has its own say in when tasks run.

import type { Clock, Task, Timer } from "./clock.ts";

export abstract class WrappedClock implements Clock {
  protected readonly inner: Clock;

  constructor(inner: Clock) {
    this.inner = inner;
  }

  get aheadMs(): number | undefined {
    return this.inner.aheadMs;
  }

  now(): number {
    return this.inner.now();
  }

  elapsed(): number {
    return this.inner.elapsed();
  }

  abstract after(delayMs: number, task: Task): Timer;
  abstract defer(task: Task): void;
  abstract nextTurn(task: Task): void;
}
