// What becomes of the messages that a forwarder has taken: they have arrived, go again, are lost or are undeliverable.

import type { Attach } from "../amqp/performatives.ts";
import type { WaybillError } from "../base/errors.ts";
import { TEMPORARY_PREFIX } from "../base/name-pattern.ts";
import { fatesIn } from "../client/numbering.ts";
import { Reason } from "../message/mq/constants.ts";
import { ACCEPT, RELEASE } from "../protocols/settlements.ts";
import type { Consumer } from "../router/consumer.ts";
import type { DiscardReason, RouterContext } from "../router/context.ts";
import { undeliverable } from "../router/death.ts";
import { factsOf, wants } from "../router/facts.ts";
import type { Handover } from "../router/handover.ts";
import { Step } from "../router/trace/history.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Backoff } from "./backoff.ts";
import { type Qualities, qualityOfLink } from "./quality.ts";

type Fate = "arrived" | "again" | "lost" | WaybillError;

const FEEDBACK: Partial<Record<WaybillError["code"], number>> = {
  NOT_FOUND: Reason.unknownQueue,
  NOT_ALLOWED: Reason.notAuthorised,
  MESSAGE_TOO_LARGE: Reason.tooBigForBroker,
};

const row = new Row();

export class Fates {
  /** Since the broker started. */
  forwarded = 0;
  undeliverable = 0;
  readonly #context: RouterContext;
  readonly #handover: Handover;
  readonly #consumer: Consumer;
  readonly #backoff: Backoff;

  constructor(context: RouterContext, handover: Handover, consumer: Consumer, backoff: Backoff) {
    this.#context = context;
    this.#handover = handover;
    this.#consumer = consumer;
    this.#backoff = backoff;
  }

  settle(number: number, fate: Fate): void {
    const handover = this.#handover;
    const sequence = handover.take(number);
    if (sequence === undefined) return;
    if (fate === "arrived") {
      this.forwarded++;
      handover.queue.settle(this.#consumer, sequence, ACCEPT);
      return;
    }
    // One that has left the queue needs no change to the record, since a start passes over what is not there.
    handover.save();
    if (fate === "again") handover.queue.settle(undefined, sequence, RELEASE);
    else if (fate === "lost") this.#discard(sequence, "lost-in-transit", "Its link was lost, and it may not go twice.");
    else this.bury(sequence, fate);
  }

  settleAll(fateOf: (number: number) => Fate): void {
    for (const number of this.#handover.numbers()) this.settle(number, fateOf(number));
  }

  /** The latest `unsent` messages never reached the link. */
  onLinkEnded(qualities: Qualities, unsent: number): void {
    const { next } = this.#handover;
    for (let number = next - unsent; number < next; number++) this.settle(number, "again");
    if (qualityOfLink(qualities) !== "exactly-once") this.resolve(qualities, undefined);
  }

  /** Settles all that earlier links have left in doubt. */
  resolve(qualities: Qualities, answer: Attach | undefined): void {
    const told = answer && fatesIn(answer);
    const { size, queue } = this.#handover;
    if (told !== undefined) {
      this.settleAll((number) => (told(number) === "took-effect" ? "arrived" : "again"));
      return;
    }
    if (qualityOfLink(qualities) === "exactly-once" && size > 0) {
      const text = "The far side has no record of this broker, so messages in doubt go again, and may be repeats.";
      this.#context.logger.warn({ event: "forwarding.may-repeat", destination: queue.address, count: size }, text);
    }
    const { quality, nonPersistentQuality = quality } = qualities;
    this.settleAll((number) => {
      const own = this.#find(number) && !row.has(RowFlag.persistent) ? nonPersistentQuality : quality;
      return own === "at-most-once" ? "lost" : "again";
    });
  }

  /** The far side has had numbers under this name that are still to come here, as after a restore from a backup. */
  startAfresh(): void {
    const text = "The far side has had later messages than this broker knows of. Some may be repeated.";
    this.#context.logger.warn({ event: "forwarding.may-repeat", destination: this.#handover.queue.address }, text);
    this.#handover.rename(this.#context.uniqueName());
  }

  /** Whether its sender has said what is to happen if it cannot be put. */
  asksNotToWait(number: number): boolean {
    return this.#find(number) && (wants(row, "exception") || row.has(RowFlag.dropIfDead));
  }

  /** For a message that is held. */
  bury(sequence: number, error: WaybillError): void {
    const { queue } = this.#handover;
    if (queue.table.dropped || !queue.table.find(sequence, row)) return;
    if (error.code === "NOT_FOUND" && factsOf(row).journey?.to?.name.includes(`.${TEMPORARY_PREFIX}`)) {
      this.#discard(sequence, "destination-deleted", "The temporary destination that it answers has gone.");
      return;
    }
    this.undeliverable++;
    this.#backoff.note(`A message was undeliverable. ${error.message}`);
    const feedback = error.reason ?? FEEDBACK[error.code];
    queue.removals.die(row, undeliverable("It could not be forwarded.", error.message, feedback));
  }

  /** Reads the message into `row`. */
  #find(number: number): boolean {
    const sequence = this.#handover.sequenceOf(number);
    return sequence !== undefined && this.#handover.queue.table.find(sequence, row);
  }

  #discard(sequence: number, reason: DiscardReason, remark: string): void {
    const { queue } = this.#handover;
    if (queue.table.dropped || !queue.table.find(sequence, row)) return;
    this.#context.history.remark(Step.discarded, queue.table, sequence, remark);
    this.#context.countDiscards(reason, 1);
    queue.backlog.remove(row);
    queue.onRoom();
  }
}
