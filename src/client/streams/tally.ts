// Adds up the reports on one message or group, in whatever order and however often they come.

import { Fifo } from "../../base/fifo.ts";
import { EXCERPT_BYTES } from "../../message/mq/constants.ts";
import { Coverage, type Range } from "./coverage.ts";
import type { Report, ReportedPart } from "./reports.ts";

export interface MissingBytes extends Range {
  /** The message's place in its group; 1 outside one. */
  readonly sequenceNumber: number;
}

interface Missing {
  /** What has not been proved, of each message that anything is known of. */
  readonly missing: readonly MissingBytes[];
  /** In a group, the sequence numbers of which nothing is known. */
  readonly missingMessages: readonly Range[];
}

export type TrackingStatus =
  | { readonly state: "delivered" }
  | ({ readonly state: "failed"; readonly because: string; readonly report: Report } & Missing)
  | ({ readonly state: "waiting" } & Missing);

export interface TallyOptions {
  /** The kind of report that proves delivery. `positive` waits for the consumer's own word. Default: `delivery`. */
  readonly proof?: "delivery" | "positive" | undefined;
  /** Picks the exceptions that may yet be put right, such as by a retry of a dead message, and so fail nothing. */
  readonly isTemporary?: ((report: Report) => boolean) | undefined;
}

export class Tally {
  readonly #options: TallyOptions;
  readonly #isOneMessage: boolean;
  /** The messages that are not proved whole yet. */
  readonly #open = new Map<number, Coverage>();
  /** These two count from 0, which is the message numbered 1. */
  readonly #known = new Coverage();
  readonly #whole = new Coverage();
  readonly #failures = new Fifo<Report>();

  /** `isOneMessage` sets aside the group that it may be in. `bytes` is its length, if that is known. */
  constructor(options: TallyOptions, isOneMessage: boolean, bytes?: number) {
    this.#options = options;
    this.#isOneMessage = isOneMessage;
    if (!isOneMessage) return;
    this.#known.end = this.#whole.end = 1;
    this.#message(1)!.end = bytes;
  }

  /** Whether the status is no longer `waiting`. */
  get isDecided(): boolean {
    return this.#whole.isComplete || this.#failure !== undefined;
  }

  get status(): TrackingStatus {
    const report = this.#failure;
    if (report === undefined && this.#whole.isComplete) return { state: "delivered" };
    const missing = [...this.#open]
      .sort(([a], [b]) => a - b)
      .flatMap(([sequenceNumber, coverage]) => coverage.gaps().map((gap) => ({ sequenceNumber, ...gap })));
    const missingMessages = this.#known
      .gaps()
      .map(({ from, to }) => (to === undefined ? { from: from + 1 } : { from: from + 1, to: to + 1 }));
    if (report === undefined) return { state: "waiting", missing, missingMessages };
    return { state: "failed", because: report.description, report, missing, missingMessages };
  }

  add(report: Report): void {
    const { proof = "delivery", isTemporary } = this.#options;
    const { kind, part } = report;
    const fails = kind === "negative" || kind === "expiry" || (kind === "exception" && !isTemporary?.(report));
    // A copy of its excerpt, since the whole that it may quote would pin a segment's worth of memory.
    if (fails) this.#failures.push({ ...report, data: Buffer.from(report.data.subarray(0, EXCERPT_BYTES)) });
    if (part === undefined) return;
    const number = this.#numberOf(part);
    if (part.endsGroup) this.#known.end = this.#whole.end = number;
    const message = this.#message(number);
    if (message === undefined) return;
    if (part.endsMessage) message.end = part.to;
    if (kind !== proof) return;
    message.add(part.from, part.to);
    if (!message.isComplete) return;
    this.#open.delete(number);
    this.#whole.add(number - 1, number);
  }

  /** A segment that died or expired is no loss if a repeat of it was consumed. A consumer's "no" stands. */
  get #failure(): Report | undefined {
    const isMended = ({ kind, part }: Report): boolean => kind !== "negative" && this.#isProved(part);
    while (this.#failures.size > 0 && isMended(this.#failures.first!)) this.#failures.shift();
    return this.#failures.first;
  }

  #isProved(part: ReportedPart | undefined): boolean {
    if (part === undefined) return this.#whole.isComplete;
    const message = this.#open.get(this.#numberOf(part));
    return message === undefined || (part.from < part.to && message.covers(part.from, part.to));
  }

  #numberOf(part: ReportedPart): number {
    return this.#isOneMessage ? 1 : part.sequenceNumber;
  }

  /** Undefined once it is whole. */
  #message(number: number): Coverage | undefined {
    if (!this.#known.covers(number - 1, number)) this.#open.set(number, new Coverage());
    this.#known.add(number - 1, number);
    return this.#open.get(number);
  }
}
