// Ends a connection's links in order: at once if it has few, and otherwise in slices, between which others are served.

import type { Clock, Task } from "../base/clock.ts";
import { Fifo } from "../base/fifo.ts";
import { Slice } from "../base/slice.ts";

const MOST_ENDED_AT_ONCE = 100;

export class LinkEndings {
  readonly #clock: Clock;
  readonly #waiting = new Fifo<Task>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get areDone(): boolean {
    return this.#waiting.size === 0;
  }

  /** The link must already take no more messages, or it would be given those that the others leave. */
  add(endLink: Task, linkCount: number): void {
    if (linkCount <= MOST_ENDED_AT_ONCE) this.afterAll(endLink);
    else this.#enqueue(endLink);
  }

  afterAll(task: Task): void {
    if (this.areDone) task();
    else this.#enqueue(task);
  }

  /** For when what comes next cannot wait for a later turn. */
  finishNow(): void {
    while (!this.areDone) this.#waiting.shift()!();
  }

  #enqueue(task: Task): void {
    if (this.areDone) this.#clock.nextTurn(this.#runSome);
    this.#waiting.push(task);
  }

  readonly #runSome = (): void => {
    const slice = new Slice(this.#clock);
    while (!this.areDone && slice.step()) this.#waiting.shift()!();
    if (!this.areDone) this.#clock.nextTurn(this.#runSome);
  };
}
