// Bounds each wait of a node's start and stop, and stops its parts in reverse, once.

import type { Clock } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { within } from "../base/within.ts";

const START_STEP_MS = 30_000;

interface Part {
  stop(): unknown;
}

export class NodeLife {
  /** Ends every wait, with the cause if the node has failed. */
  end!: (cause: Error | undefined) => void;
  readonly #clock: Clock;
  readonly #parts: Part[] = [];
  readonly #ended: Promise<Error | undefined>;
  #halted: Promise<unknown> | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#ended = new Promise((resolve) => {
      this.end = resolve;
    });
  }

  get isHalted(): boolean {
    return this.#halted !== undefined;
  }

  add<Added extends Part>(part: Added): Added {
    this.#parts.push(part);
    return part;
  }

  /** A step of the start, which fails if the work gives an error, takes too long or is overtaken by a failure. */
  async require<Result>(work: Promise<Result | Error>): Promise<Result> {
    const late = new WaybillError("CLUSTER_UNAVAILABLE", "The cluster's database does not answer. Check it.");
    const result = await within(this.#clock, START_STEP_MS, Promise.race([work, this.#ended]), late);
    if (result instanceof Error) throw result;
    return result as Result;
  }

  /** A step that is given up after a while. */
  async attempt(ms: number, work: Promise<unknown>): Promise<void> {
    await within(this.#clock, ms, Promise.race([work.catch(() => {}), this.#ended]), undefined);
  }

  async halt(): Promise<void> {
    this.#halted ??= Promise.all(this.#parts.toReversed().map((part) => part.stop()));
    await this.#halted;
  }
}
