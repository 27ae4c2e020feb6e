// Follows the reports on one message or group until they say that it was delivered or has failed.
// Invariant: reports leave their queue only once they have decided that, so another tracker can take over.

import { ACCEPTED } from "../../amqp/performatives.ts";
import { WaybillError } from "../../base/errors.ts";
import { check, type Rules, rule, text } from "../checks.ts";
import type { ReceiveOptions } from "../consumer-types.ts";
import { rejected } from "../delivery.ts";
import type { Destination } from "../destination.ts";
import { aborted } from "../failures.ts";
import type { Line } from "../line.ts";
import { abortSignal, callback, duration } from "../options.ts";
import { clock } from "../waiting.ts";
import { Intake } from "./intake.ts";
import { type Report, readReport } from "./reports.ts";
import { Tally, type TallyOptions, type TrackingStatus } from "./tally.ts";

/** A message's id; what `sendStream` resolved with; or just the `groupId` of a stream or a whole group. */
export type Tracked =
  | string
  | { readonly groupId: string; readonly bytes?: number | undefined; readonly sequenceNumber?: number | undefined };

export interface TrackOptions extends TallyOptions {
  /** Told of each report as `wait` reads it. After a reconnection it may be told of one again. */
  readonly onReport?: ((report: Report) => unknown) | undefined;
}

export interface Tracker extends AsyncDisposable {
  /** Reads reports until they decide the matter or the time runs out. With 0, it reads those that are there now. */
  wait(options?: ReceiveOptions): Promise<TrackingStatus>;
  /** Takes the reports off their queue if they have decided the matter, and otherwise leaves them all there. */
  close(): Promise<void>;
}

/** A broker stops delivering to a consumer that holds too many, so beyond this they are consumed after all. */
const MOST_HELD = 200_000;

const RULES: Rules<TrackOptions> = {
  proof: rule('"delivery" or "positive"', (value) => value === "delivery" || value === "positive"),
  isTemporary: callback,
  onReport: callback,
};

export async function track(line: Line, replyTo: Destination, sent: Tracked, options: TrackOptions): Promise<Tracker> {
  check(options, RULES, "The tracker");
  const isMessage = typeof sent === "string";
  const bytes = isMessage ? undefined : sent?.bytes;
  const member = !isMessage && sent?.sequenceNumber ? ` AND JMSXGroupSeq = ${Number(sent.sequenceNumber)}` : "";
  const selector = isMessage ? equals("JMSCorrelationID", sent) : equals("JMSXGroupID", sent?.groupId) + member;
  const intake = new Intake(line, replyTo, "none", { selector: `${selector} AND JMS_IBM_Feedback IS NOT NULL` });
  await intake.open();
  return new OpenTracker(intake, new Tally(options, isMessage || member !== "" || bytes !== undefined, bytes), options);
}

class OpenTracker implements Tracker {
  readonly #intake: Intake;
  readonly #tally: Tally;
  readonly #options: TrackOptions;
  #isWaiting = false;

  constructor(intake: Intake, tally: Tally, options: TrackOptions) {
    this.#intake = intake;
    this.#tally = tally;
    this.#options = options;
  }

  async wait(options: ReceiveOptions = {}): Promise<TrackingStatus> {
    check(options, { timeoutMs: duration, signal: abortSignal }, "The call to wait");
    if (this.#isWaiting) throw new WaybillError("USAGE", "Two calls cannot wait on one tracker. Await the first.");
    const { timeoutMs, signal } = options;
    const deadline = timeoutMs === undefined ? undefined : clock.elapsed() + timeoutMs;
    this.#isWaiting = true;
    try {
      for (;;) {
        // Even when it is decided, what is there already is read: a refusal may follow close on a delivery.
        const leftMs = this.#tally.isDecided ? 0 : deadline && Math.max(0, deadline - clock.elapsed());
        const delivery = await this.#intake.next(leftMs, signal);
        if (delivery === undefined) break;
        if (!this.#intake.isIntact) this.#intake.forget();
        if (this.#intake.heldCount >= MOST_HELD) this.#intake.settle(ACCEPTED);
        this.#intake.hold(delivery);
        const report = readReport(delivery);
        if (report === undefined) continue;
        this.#tally.add(report);
        await this.#options.onReport?.(report);
      }
    } finally {
      this.#isWaiting = false;
    }
    if (signal?.aborted) throw aborted(signal);
    return this.#tally.status;
  }

  async close(): Promise<void> {
    try {
      if (this.#tally.isDecided && this.#intake.isIntact) await this.#intake.acknowledge(false);
    } finally {
      await this.#intake.close();
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Returns how many messages and segments it rejected. */
export async function removeOrphans(line: Line, queue: Destination, groupId: string): Promise<number> {
  const intake = new Intake(line, queue, "none", { selector: equals("JMSXGroupID", groupId) });
  await intake.open();
  try {
    for (let count = 0; ; count++) {
      const delivery = await intake.next(0);
      if (delivery === undefined) return count;
      delivery.settle(rejected("It was removed as an orphan."));
    }
  } finally {
    await intake.close();
  }
}

function equals(header: string, id: string): string {
  if (text.accepts(id)) return `${header} = '${id.replaceAll("'", "''")}'`;
  throw new WaybillError("USAGE", "That names no message. Give the id that its send resolved with, or its groupId.");
}
