// Runs the slow work of logins one piece at a time, and refuses what would wait too long.

import { WaybillError } from "../base/errors.ts";

export class WorkQueue {
  readonly #capacity: number;
  #length = 0;
  #last: Promise<unknown> = Promise.resolve();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  async run<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#length >= this.#capacity) {
      throw new WaybillError("LIMIT_EXCEEDED", `${this.#length} logins are waiting to be checked. Try again shortly.`);
    }
    this.#length++;
    const turn = this.#last.then(work, work);
    this.#last = turn;
    try {
      return await turn;
    } finally {
      this.#length--;
    }
  }
}
