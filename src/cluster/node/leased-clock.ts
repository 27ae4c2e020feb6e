// The clock of a router that may act only under a lease. A router delivers only from tasks that it gives its clock,
// so holding those back stops deliveries, even in the first turn of a process that was frozen.

import type { Clock, Task, Timer } from "../../base/clock.ts";
import { Fifo } from "../../base/fifo.ts";
import { WrappedClock } from "../../base/wrapped-clock.ts";

export class LeasedClock extends WrappedClock {
  readonly #lease: { readonly isValid: boolean };
  readonly #deferred = new Fifo<Task>();
  readonly #held: Task[] = [];

  constructor(clock: Clock, lease: { readonly isValid: boolean }) {
    super(clock);
    this.#lease = lease;
  }

  after(delayMs: number, task: Task): Timer {
    let isCancelled = false;
    const timer = this.inner.after(delayMs, () => this.#run(() => isCancelled || task()));
    const cancel = (): void => {
      isCancelled = true;
      timer.cancel();
    };
    return { cancel };
  }

  defer(task: Task): void {
    this.#deferred.push(task);
    this.inner.defer(this.#runDeferred);
  }

  nextTurn(task: Task): void {
    this.inner.nextTurn(() => this.#run(task));
  }

  /** For when the lease may have become valid again. */
  resume(): void {
    if (this.#lease.isValid) for (const task of this.#held.splice(0)) this.defer(task);
  }

  readonly #runDeferred = (): void => this.#run(this.#deferred.shift()!);

  #run(task: Task): void {
    if (this.#lease.isValid) task();
    else this.#held.push(task);
  }
}
