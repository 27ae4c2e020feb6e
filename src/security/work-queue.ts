// Bounds the slow work of logins: a few pieces run at a time, and what would wait too long is refused.

import { WaybillError } from "../base/errors.ts";
import { Fifo } from "../base/fifo.ts";

export function tooManyLogins(): WaybillError {
  return new WaybillError("LIMIT_EXCEEDED", "Too many logins are waiting to be checked. Try again shortly.");
}

export class WorkQueue {
  readonly #capacity: number;
  readonly #width: number;
  readonly #waiting = new Fifo<() => void>();
  #length = 0;

  constructor(capacity: number, width = 1) {
    this.#capacity = capacity;
    this.#width = width;
  }

  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#length >= this.#capacity) throw tooManyLogins();
    if (this.#length++ >= this.#width) await new Promise<void>((start) => this.#waiting.push(start));
    try {
      return await work();
    } finally {
      if (this.#length-- > this.#width) this.#waiting.shift()!();
    }
  }
}
