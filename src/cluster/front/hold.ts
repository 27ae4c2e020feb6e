// What one connection has asked and the front cannot pass on yet, since a send awaits a look-up or a link.
// Invariant: sends, numbers, commits and closes reach the shards in the order in which the client asked for them.

import { MIB } from "../../base/bytes.ts";
import type { Task } from "../../base/clock.ts";
import { Fifo } from "../../base/fifo.ts";
import type { ProducerListener } from "../../router/shard.ts";

/** Beyond this the connection is not read. */
const MOST_BYTES = 4 * MIB;
const BYTES_PER_STEP = 512;

export class Hold {
  isEmpty = true;
  /** Set once nothing is to be waited for any longer. Sends are then refused. */
  isAbandoned = false;
  readonly #steps = new Fifo<{ readonly attempt: () => boolean; readonly bytes: number }>();
  readonly #slowed = new Set<Pick<ProducerListener, "onRelief">>();
  #bytes = 0;
  #isRunning = false;

  /** A step that must wait returns false, and sees to it that `resume` is called. */
  add(attempt: () => boolean, bytes: number): void {
    this.isEmpty = false;
    this.#bytes += bytes + BYTES_PER_STEP;
    this.#steps.push({ attempt, bytes: bytes + BYTES_PER_STEP });
  }

  inTurn(task: Task, bytes = 0): void {
    const step = (): boolean => {
      task();
      return true;
    };
    if (this.isEmpty) task();
    else this.add(step, bytes);
  }

  /** Holds all that follows, until what it returns is called. */
  block(): Task {
    let isReleased = false;
    this.add(() => isReleased || this.isAbandoned, 0);
    return () => {
      isReleased = true;
      this.resume();
    };
  }

  abandon(): void {
    this.isAbandoned = true;
    this.resume();
  }

  hasRoomFor(listener: Pick<ProducerListener, "onRelief">): boolean {
    if (this.#bytes < MOST_BYTES) return true;
    this.#slowed.add(listener);
    return false;
  }

  forget(listener: Pick<ProducerListener, "onRelief">): void {
    this.#slowed.delete(listener);
  }

  readonly resume = (): void => {
    if (this.#isRunning) return;
    const steps = this.#steps;
    this.#isRunning = true;
    while (steps.first?.attempt()) this.#bytes -= steps.shift()!.bytes;
    this.#isRunning = false;
    this.isEmpty = steps.size === 0;
    if (this.#bytes > MOST_BYTES / 2) return;
    for (const listener of [...this.#slowed]) if (this.#slowed.delete(listener)) listener.onRelief();
  };
}
