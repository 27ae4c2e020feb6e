// Tasks that are too many for one turn of the event loop, run in order over several.

import type { Clock, Task } from "./clock.ts";
import { Fifo } from "./fifo.ts";
import { Slice } from "./slice.ts";

export class SlicedTasks {
  readonly #clock: Clock;
  readonly #waiting = new Fifo<Task>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(task: Task): void {
    this.#waiting.push(task);
    if (this.#waiting.size === 1) this.#clock.nextTurn(this.#runSome);
  }

  /** Runs the task at once if none is waiting. */
  afterAll(task: Task): void {
    if (this.#waiting.size === 0) task();
    else this.add(task);
  }

  finishNow(): void {
    while (this.#waiting.size > 0) this.#waiting.shift()!();
  }

  readonly #runSome = (): void => {
    const slice = new Slice(this.#clock);
    while (this.#waiting.size > 0 && slice.step()) this.#waiting.shift()!();
    if (this.#waiting.size > 0) this.#clock.nextTurn(this.#runSome);
  };
}
