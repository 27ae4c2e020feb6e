// The clock of one process among several: it can be frozen, killed and set wrong, while the others go on.

import type { Clock, Task, Timer } from "../../../src/base/clock.ts";
import type { SimulatedClock } from "../simulated-clock.ts";

export class ProcessClock implements Clock {
  /** How far its time of day is off. */
  skewMs = 0;
  isDead = false;
  /** When it was last frozen, by the elapsed time. */
  lastFreeze = { from: Number.NEGATIVE_INFINITY, until: Number.NEGATIVE_INFINITY };
  readonly #clock: SimulatedClock;
  /** What has fallen due while it is frozen. */
  #overdue: { input: Task[]; timers: Task[] } | undefined;

  constructor(clock: SimulatedClock) {
    this.#clock = clock;
  }

  get isFrozen(): boolean {
    return this.#overdue !== undefined;
  }

  now(): number {
    return this.#clock.now() + this.skewMs;
  }

  elapsed(): number {
    return this.#clock.elapsed();
  }

  after(delayMs: number, task: Task): Timer {
    let isCancelled = false;
    const timer = this.#clock.after(delayMs, () => this.#run("timers", () => isCancelled || task()));
    const cancel = () => {
      isCancelled = true;
      timer.cancel();
    };
    return { cancel };
  }

  defer(task: Task): void {
    this.#clock.defer(() => this.receive(task));
  }

  nextTurn(task: Task): void {
    this.#clock.nextTurn(() => this.receive(task));
  }

  /** For whatever reaches the process from outside. */
  receive(task: Task): void {
    this.#run("input", task);
  }

  freeze(): void {
    if (!this.isFrozen) this.lastFreeze.from = this.elapsed();
    this.#overdue ??= { input: [], timers: [] };
  }

  /** The worst order: it acts on what waits in its sockets before any timer tells it how late it is. */
  thaw(): void {
    const { input = [], timers = [] } = this.#overdue ?? {};
    this.#overdue = undefined;
    this.lastFreeze.until = this.elapsed();
    for (const task of input) this.receive(task);
    for (const task of timers) this.after(0, task);
  }

  #run(kind: "input" | "timers", task: Task): void {
    if (this.isDead) return;
    if (this.#overdue === undefined) task();
    else this.#overdue[kind].push(task);
  }
}
