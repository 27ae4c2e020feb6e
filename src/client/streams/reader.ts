// Something that is read once, step by step. Steps never overlap, and after a failure each fails alike.

import { ignore } from "../waiting.ts";

export abstract class Reader<Item> implements AsyncIterable<Item> {
  #failure: Error | undefined;
  #lastStep: Promise<unknown> = Promise.resolve();

  /** Whether the program has been given all of it. */
  abstract readonly isRead: boolean;

  /** Undefined at the end. */
  protected abstract read(): Promise<Item | undefined>;

  get failure(): Error | undefined {
    return this.#failure;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item> {
    for (let item = await this.#step(); item !== undefined; item = await this.#step()) yield item;
  }

  async skipRest(): Promise<void> {
    while (!this.isRead) if ((await this.#step()) === undefined) return;
  }

  /** Resolves once the step that is under way has ended. Any later one fails. */
  async stop(reason: Error): Promise<void> {
    this.#failure ??= reason;
    await this.#lastStep;
  }

  #step(): Promise<Item | undefined> {
    const step = this.#lastStep.then(async () => {
      if (this.#failure !== undefined) throw this.#failure;
      return this.read().catch((error) => {
        this.#failure ??= error;
        throw error;
      });
    });
    this.#lastStep = step.catch(ignore);
    return step;
  }
}
