// Tries something again after growing delays, and remembers why and when.

import type { Clock, Task, Timer } from "../base/clock.ts";

export interface RetryOptions {
  readonly retryDelay: number;
  readonly retryMultiplier: number;
  readonly maxRetryDelay: number;
}

export const DEFAULT_RETRY: RetryOptions = { retryDelay: 250, retryMultiplier: 2, maxRetryDelay: 5000 };

/** A far queue that is full now and then would otherwise fill the log. */
const QUIET_MS = 60_000;

export interface Trouble {
  readonly message: string;
  readonly at: number;
}

export class Backoff {
  /** The latest, even if all is well again. */
  lastError: Trouble | undefined;
  /** Since the last success. */
  failures = 0;
  nextRetryAt: number | undefined;
  readonly #clock: Clock;
  readonly #options: RetryOptions;
  #waiting: { readonly timer: Timer; readonly retry: Task } | undefined;

  constructor(clock: Clock, options: RetryOptions) {
    this.#clock = clock;
    this.#options = options;
  }

  /** Returns whether this is news, and so worth a line in the log. */
  fail(message: string, retry: Task): boolean {
    const { retryDelay, retryMultiplier, maxRetryDelay } = this.#options;
    const { lastError } = this;
    const isNews =
      message !== lastError?.message || (this.failures === 0 && this.#clock.now() - lastError.at > QUIET_MS);
    const delay = Math.min(retryDelay * retryMultiplier ** this.failures++, Math.max(retryDelay, maxRetryDelay));
    this.note(message);
    this.cancel();
    this.nextRetryAt = this.#clock.now() + delay;
    this.#waiting = { timer: this.#clock.after(delay, () => this.hurry()), retry };
    return isNews;
  }

  /** For an error that nothing waits over. */
  note(message: string): void {
    this.lastError = { message, at: this.#clock.now() };
  }

  /** Makes the retry that is waiting now. */
  hurry(): void {
    const retry = this.#waiting?.retry;
    this.cancel();
    retry?.();
  }

  cancel(): void {
    this.#waiting?.timer.cancel();
    this.#waiting = undefined;
    this.nextRetryAt = undefined;
  }
}
