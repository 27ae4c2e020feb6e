// The loops over a queue's streams and groups.
// Invariant: no part of one is acknowledged until the program has handled all of it.

import type { DeliveryState } from "../../amqp/performatives.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { check, type Rules } from "../checks.ts";
import { FAILED, RELEASED, rejected } from "../delivery.ts";
import type { Destination } from "../destination.ts";
import type { Line } from "../line.ts";
import { duration } from "../options.ts";
import { CONSUMER_RULES } from "../source.ts";
import { ignore } from "../waiting.ts";
import { GroupReader } from "./group-reader.ts";
import { Intake } from "./intake.ts";
import type { Reader } from "./reader.ts";
import { type Segment, StreamReader, segmentOf } from "./stream-reader.ts";
import type { IncomingGroup, IncomingStream, Settlement, StreamsOptions } from "./stream-types.ts";

const { selector, limit, prefetch, prefetchBytes, signal } = CONSUMER_RULES;
const RULES: Rules<StreamsOptions> = {
  selector,
  limit,
  prefetch,
  prefetchBytes,
  signal,
  timeoutMs: duration,
  stallTimeoutMs: duration,
};

export function streams(line: Line, queue: Destination, options: StreamsOptions): AsyncIterable<IncomingStream> {
  return loop(line, queue, "all-segments,logical-order", options, StreamReader);
}

export function groups(line: Line, queue: Destination, options: StreamsOptions): AsyncIterable<IncomingGroup> {
  return loop(line, queue, "all-messages,logical-order", options, GroupReader);
}

async function* loop<R extends Reader<unknown>>(
  line: Line,
  queue: Destination,
  get: string,
  options: StreamsOptions,
  Kind: new (intake: Intake, first: Segment) => R,
): AsyncGenerator<R & Settlement> {
  check(options, RULES, "The consumer");
  const { limit = Number.POSITIVE_INFINITY, timeoutMs, stallTimeoutMs, signal, ...source } = options;
  const intake = new Intake(line, queue, get, source, stallTimeoutMs);
  await intake.open();
  let fate: Fate | undefined;
  try {
    for (let count = 0; count < limit; count++) {
      const first = await nextBeginning(intake, timeoutMs, signal);
      if (first === undefined) return;
      const reader = new Kind(intake, first);
      fate = new Fate(intake, reader);
      yield Object.assign(reader, fate.methods);
      await fate.onHandled();
    }
  } finally {
    // A break and a throw look the same from here, so neither may acknowledge.
    await fate?.onLeft();
    await intake.close();
  }
}

/** A segment whose beginning has been consumed can never be made whole, and would block the queue if it went back. */
async function nextBeginning(intake: Intake, timeoutMs?: number, signal?: AbortSignal): Promise<Segment | undefined> {
  for (let toldOf: string | undefined; ; ) {
    const delivery = await intake.next(timeoutMs, signal);
    if (delivery === undefined) return undefined;
    intake.hold(delivery);
    const segment = segmentOf(delivery);
    if (segment.offset === 0) return segment;
    const { groupId = "" } = delivery;
    const problem = `The beginning of the segmented message ${quote(groupId)} had already been consumed.`;
    intake.settle(rejected(problem));
    if (groupId !== toldOf) intake.line.report(new WaybillError("INCOMPLETE", `${problem} The rest was rejected.`));
    toldOf = groupId;
  }
}

/** What becomes of the stream or group in hand. */
class Fate {
  readonly methods: Settlement = {
    acknowledge: () => this.#acknowledge(true),
    release: () => this.#giveBack(RELEASED),
    fail: () => this.#giveBack(FAILED),
    reject: (reason) => this.#giveBack(rejected(reason)),
  };
  readonly #intake: Intake;
  readonly #reader: Reader<unknown>;
  #decided: Promise<unknown> | undefined;

  constructor(intake: Intake, reader: Reader<unknown>) {
    this.#intake = intake;
    this.#reader = reader;
  }

  /** The program has asked for the next. */
  async onHandled(): Promise<void> {
    if (this.#decided !== undefined) await this.#decided;
    else if (this.#reader.failure !== undefined || !this.#intake.isIntact) await this.#giveBack(RELEASED);
    else await this.#acknowledge(false);
  }

  async onLeft(): Promise<void> {
    await (this.#decided ?? this.#giveBack(FAILED).catch(ignore));
  }

  async #acknowledge(mustBeStored: boolean): Promise<void> {
    const { failure, isRead } = this.#reader;
    if (this.#decided === undefined && (failure !== undefined || !isRead)) {
      await this.#giveBack(RELEASED);
      throw (
        failure ??
        new WaybillError("USAGE", "It was not read to its end, so it has gone back. Read it all, or reject it.")
      );
    }
    return this.#decide(() => this.#intake.acknowledge(mustBeStored));
  }

  async #giveBack(outcome: DeliveryState): Promise<void> {
    return this.#decide(async () => {
      let actual = RELEASED;
      try {
        // All its parts must fare alike, or some would die and leave the others orphans.
        if (outcome !== RELEASED) await this.#reader.skipRest();
        actual = outcome;
      } finally {
        await this.#reader.stop(new WaybillError("CLOSED", "It has gone back to the broker. Read it before that."));
        await this.#intake.giveBack(actual);
      }
    });
  }

  #decide(settle: () => Promise<void>): Promise<void> {
    if (this.#decided !== undefined) throw new WaybillError("USAGE", "Its fate has been decided. Settle it only once.");
    const settled = settle();
    this.#decided = settled.catch(ignore);
    return settled;
  }
}
