// Work that a request leaves behind, done in order and in slices. A flush waits its turn here.

import type { Clock, Task } from "../base/clock.ts";
import { Fifo } from "../base/fifo.ts";
import { Slice } from "../base/slice.ts";
import type { Store } from "../store/store.ts";

const MOST_WAITING = 1000;

/** Returns true when it is done. Otherwise it has arranged for `resume`, and is then called again. */
export type Chore = (resume: Task) => boolean;

export class Chores {
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #waiting = new Fifo<Chore>();

  constructor(store: Store, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  /** Work that can wait should, rather than pile up more chores. */
  get areBehind(): boolean {
    return this.#waiting.size >= MOST_WAITING;
  }

  add(chore: Chore): void {
    this.#waiting.push(chore);
    if (this.#waiting.size === 1) this.#clock.defer(this.#run);
  }

  /** Does the chore within this very change if nothing stands in its way, and returns whether it could. */
  attempt(chore: Chore): boolean {
    if (this.#waiting.size > 0 || this.#store.congested) {
      this.add(chore);
      return false;
    }
    const done = chore(this.#run);
    if (!done) this.#waiting.push(chore);
    return done;
  }

  /** Calls back once the chores added so far are done. */
  whenDone(task: Task): void {
    if (this.#waiting.size === 0) task();
    else {
      this.add(() => {
        task();
        return true;
      });
    }
  }

  readonly #run = (): void => {
    const waiting = this.#waiting;
    const slice = new Slice(this.#clock);
    for (let i = 0; waiting.size > 0; i++) {
      if (!slice.step() || (i > 0 && this.#store.congested)) {
        if (this.#store.congested) this.#store.whenLessCongested(this.#run);
        else this.#clock.nextTurn(this.#run);
        return;
      }
      if (!waiting.first!(this.#run)) return;
      waiting.shift();
    }
  };
}
