// Whether a connection takes deliveries now: it has been started, has credit, and its socket keeps up.

import type { PacketOutput } from "./output.ts";
import { Flag } from "./wire/constants.ts";

/** A smaller batch than the client's default was chosen to hold deliveries back, so it is kept to exactly. */
const DEFAULT_BATCH = 100;
/** Waiting for the client's answer after each batch would cost a fifth of the rate. */
const BATCHES_AHEAD = 4;

interface Waiter {
  resume(): void;
}

export class ConnectionFlow {
  isStarted = false;
  readonly #output: PacketOutput;
  readonly #batch: number;
  readonly #window: number;
  readonly #waiting = new Set<Waiter>();
  #credit: number;

  /** `batch` is how many deliveries the client takes before it must be asked again. */
  constructor(output: PacketOutput, batch: number) {
    this.#output = output;
    this.#batch = batch > 0 ? batch : Number.POSITIVE_INFINITY;
    this.#window = batch >= DEFAULT_BATCH ? BATCHES_AHEAD * batch : this.#batch;
    this.#credit = this.#window;
  }

  /** After a no, the waiter is resumed when that may have changed. */
  admits(waiter: Waiter): boolean {
    return (this.isStarted && this.#credit > 0 && this.isWritable(waiter, false)) || this.#keep(waiter);
  }

  /** As `admits`, for what needs neither a start nor credit. */
  isWritable(waiter: Waiter, isItsOwnMessage: boolean): boolean {
    const output = this.#output;
    return (!output.blocked && (isItsOwnMessage || !output.isMidMessage)) || this.#keep(waiter);
  }

  /** Counts a delivery, and returns the flag that it must carry. */
  spend(): number {
    return --this.#credit % this.#batch === 0 ? Flag.connectionPaused : 0;
  }

  refill(): void {
    this.#credit = this.#window;
    this.wake();
  }

  wake(): void {
    if (this.#waiting.size === 0) return;
    const waiting = [...this.#waiting];
    this.#waiting.clear();
    for (const waiter of waiting) waiter.resume();
  }

  forget(waiter: Waiter): void {
    this.#waiting.delete(waiter);
  }

  #keep(waiter: Waiter): false {
    this.#waiting.add(waiter);
    return false;
  }
}
