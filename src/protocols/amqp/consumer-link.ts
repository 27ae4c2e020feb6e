// A link on which a client receives: credit and outcomes in, transfers out.

import type { Ending } from "../../amqp/link.ts";
import { type DeliveryState, type Outcome, SenderSettleMode, type Source } from "../../amqp/performatives.ts";
import { PRESETTLED, type Sender, type SenderHandler } from "../../amqp/sender.ts";
import { WaybillError } from "../../base/errors.ts";
import type { ConsumerSink, Piece, SessionConsumer } from "../../session/session.ts";
import { notSupported } from "./errors.ts";
import type { LinkContext } from "./link-context.ts";
import { kindOf } from "./terminus.ts";

const OUTCOMES = ["accepted", "rejected", "released", "modified"].map((name) => `amqp:${name}:list`);
/** A message that is settled without a word is neither lost nor tried for ever. */
const DEFAULT_OUTCOME: Outcome = { kind: "modified", deliveryFailed: true };
const UNCHANGED = { failed: false, notHere: false, annotations: undefined };

export class ConsumerLink implements SenderHandler, ConsumerSink {
  readonly #context: LinkContext;
  readonly #link: Sender;
  readonly #presettles: boolean;
  readonly #maxMessageBytes: number;
  readonly #defaultOutcome: Outcome;
  #consumer!: SessionConsumer;
  #midMessage = false;

  constructor(context: LinkContext, link: Sender) {
    const { senderSettleMode, maxMessageSize, source } = link.remote!;
    this.#context = context;
    this.#link = link;
    this.#presettles = senderSettleMode === SenderSettleMode.settled;
    this.#maxMessageBytes = maxMessageSize || Number.POSITIVE_INFINITY;
    this.#defaultOutcome = source?.defaultOutcome ?? DEFAULT_OUTCOME;
  }

  open(): void {
    const link = this.#link;
    const { source, target } = link.remote!;
    const lacking = source === undefined ? "durable subscriptions" : unsupportedFeature(source);
    if (source === undefined || lacking !== undefined) {
      this.#context.refuse(link, notSupported(lacking!, "Receive plainly from a named queue or topic"));
      return;
    }
    const release = this.#context.hold();
    this.#context.session.openConsumer(source.address ?? "", kindOf(source), this, (result) => {
      release();
      if (result instanceof WaybillError) return this.#context.refuse(link, result);
      this.#consumer = result;
      const granted = { ...source, filter: undefined, defaultOutcome: this.#defaultOutcome, outcomes: OUTCOMES };
      link.attach({ source: granted, target }, this);
      if (!link.active) result.close("release");
    });
  }

  canTake(): boolean {
    return this.#link.canSend();
  }

  take({ tag, bytes, start, end, isLast, messageBytes }: Piece): void {
    const link = this.#link;
    if (messageBytes > this.#maxMessageBytes) {
      this.#consumer.giveBack(tag, UNCHANGED);
      const message = `The next message has ${messageBytes} bytes, over this link's max-message-size. Raise that.`;
      this.#context.refuse(link, new WaybillError("MESSAGE_TOO_LARGE", message));
      return;
    }
    link.send(bytes, start, end, this.#presettles ? PRESETTLED : tag, !isLast);
    this.#midMessage = !isLast;
    if (!isLast) return;
    if (this.#presettles) this.#consumer.accept(tag);
    if (link.credit === 0) link.finishDrain();
  }

  onEmpty(): void {
    this.#link.finishDrain();
  }

  onSendable(): void {
    const link = this.#link;
    if (link.credit === 0 && !this.#midMessage) {
      link.finishDrain();
      return;
    }
    this.#consumer.resume();
    if (link.draining) this.#consumer.drain();
  }

  onOutcome(tag: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void {
    const outcome = isOutcome(state) ? state : this.#defaultOutcome;
    if (outcome.kind === "accepted") {
      this.#consumer.accept(tag);
    } else if (outcome.kind === "rejected") {
      this.#consumer.reject(tag, outcome.error?.description ?? outcome.error?.condition);
    } else if (outcome.kind === "released") {
      this.#consumer.giveBack(tag, UNCHANGED);
    } else {
      const { deliveryFailed = false, undeliverableHere = false, messageAnnotations: annotations } = outcome;
      this.#consumer.giveBack(tag, { failed: deliveryFailed, notHere: undeliverableHere, annotations });
    }
    if (!settled) this.#context.session.flush(() => this.#link.settle(deliveryId, outcome));
  }

  onDetached({ orderly }: Ending): void {
    // A client that leaves in order has reported what it saw. The rest is prefetch, which it never looked at.
    this.#consumer.close(this.#context.stopping ? "mark" : orderly ? "release" : "fail");
  }
}

function isOutcome(state: DeliveryState | undefined): state is Outcome {
  return (
    state !== undefined &&
    state.kind !== "received" &&
    state.kind !== "declared" &&
    state.kind !== "transactional-state"
  );
}

function unsupportedFeature(source: Source): string | undefined {
  if (source.dynamic) return "temporary destinations";
  if (source.filter?.size) return "filters and selectors";
  if (source.distributionMode === "copy" && kindOf(source) !== "topic") return "browsing";
  if (source.capabilities?.includes("shared") || (source.durable && kindOf(source) === "topic")) {
    return "durable or shared subscriptions";
  }
  return undefined;
}
