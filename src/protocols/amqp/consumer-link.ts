// A link on which a client receives: credit in, transfers out.

import { OUTCOMES } from "../../amqp/conventions.ts";
import { LinkProperty } from "../../amqp/extensions.ts";
import type { Ending } from "../../amqp/link.ts";
import { type DeliveryState, SenderSettleMode, type Source } from "../../amqp/performatives.ts";
import { PRESETTLED, type Sender, type SenderHandler } from "../../amqp/sender.ts";
import { numberOf } from "../../amqp/values.ts";
import { WaybillError } from "../../base/errors.ts";
import type { MessageCounts } from "../../session/message-counts.ts";
import type { ConsumerSink, Piece, SessionConsumer, Temporary } from "../../session/session.ts";
import { ACCEPT, RELEASE } from "../settlements.ts";
import { awaiting, type LinkContext, withAddress } from "./link-context.ts";
import { DEFAULT_OUTCOME, Outcomes } from "./outcomes.ts";
import { unsubscribeIfClosed } from "./subscription-lookup.ts";
import { filtersOf, kindOf, subscriptionNameOf } from "./terminus.ts";

export class ConsumerLink implements SenderHandler, ConsumerSink {
  readonly #context: LinkContext;
  readonly #link: Sender;
  readonly #counts: MessageCounts;
  readonly #presettles: boolean;
  readonly #maxMessageBytes: number;
  #consumer!: SessionConsumer;
  #outcomes!: Outcomes;
  #temporary: Temporary | undefined;
  #isDurableSubscriber = false;
  #midMessage = false;

  constructor(context: LinkContext, link: Sender) {
    const { senderSettleMode, maxMessageSize } = link.remote!;
    this.#context = context;
    this.#link = link;
    this.#counts = context.session.counts;
    this.#presettles = senderSettleMode === SenderSettleMode.settled;
    this.#maxMessageBytes = maxMessageSize || Number.POSITIVE_INFINITY;
  }

  open(asked: Source): void {
    const context = this.#context;
    const link = this.#link;
    const filters = filtersOf(asked);
    if (filters instanceof WaybillError) {
      context.refuse(link, filters);
      return;
    }
    withAddress(context, link, asked, (source, temporary) => {
      const { defaultOutcome = DEFAULT_OUTCOME, capabilities = [] } = source;
      const copies = source.distributionMode === "copy";
      const durable = Boolean(source.durable) && temporary === undefined;
      this.#temporary = temporary;
      const opened = (consumer: SessionConsumer): void => {
        this.#consumer = consumer;
        this.#outcomes = new Outcomes(context, link, consumer, defaultOutcome);
        this.#isDurableSubscriber = durable && consumer.kind === "topic";
        const granted = { ...source, filter: filters.inForce(consumer.kind), defaultOutcome, outcomes: OUTCOMES };
        link.attach({ source: granted, target: link.remote!.target, offeredCapabilities: ["SHARED-SUBS"] }, this);
        if (link.handler !== this) this.onDetached({ orderly: true, closed: false });
      };
      const wanted = {
        address: source.address ?? "",
        kind: kindOf(source),
        // Either only makes sense of a topic.
        newKind: (durable && copies) || capabilities.includes("shared") ? ("topic" as const) : undefined,
        selector: filters.selector,
        noLocal: filters.noLocal,
        browse: copies,
        redeliveryDelayMs: numberOf(link.remote!.properties?.get(LinkProperty.redeliveryDelay)),
        subscription: { ...subscriptionNameOf(link.remote!), durable, shared: capabilities.includes("shared") },
      };
      context.session.openConsumer(wanted, this, awaiting(context, link, opened, temporary?.letGo));
    });
  }

  canTake(): boolean {
    return this.#link.canSend();
  }

  room(): number {
    return this.#link.credit;
  }

  take(piece: Piece): void {
    const { tag, bytes, start, end, isLast, messageBytes } = piece;
    const link = this.#link;
    if (messageBytes > this.#maxMessageBytes) {
      this.#consumer.settle(tag, RELEASE);
      const message = `The next message has ${messageBytes} bytes, over this link's max-message-size. Raise that.`;
      this.onClosed(new WaybillError("MESSAGE_TOO_LARGE", message));
      return;
    }
    this.#counts.countOut(piece);
    link.send(bytes, start, end, this.#presettles ? PRESETTLED : tag, !isLast);
    this.#midMessage = !isLast;
    if (!isLast) return;
    if (this.#presettles) this.#consumer.settle(tag, ACCEPT);
    if (link.credit === 0 && link.draining) this.onSendable();
  }

  onEmpty(): void {
    this.#link.finishDrain();
  }

  onClosed(error: WaybillError): void {
    this.#context.refuse(this.#link, error);
  }

  onSendable(): void {
    const link = this.#link;
    if (link.credit > 0 || this.#midMessage) this.#consumer.resume();
    else link.finishDrain();
    this.#consumer.setDraining(link.draining);
  }

  onOutcome(tag: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void {
    this.#outcomes.apply(tag, deliveryId, state, settled);
  }

  onDetached(ending: Ending): void {
    // A client that leaves in order has reported what it saw. The rest is prefetch, which it never looked at.
    this.#consumer.close(this.#context.stopping ? "mark" : ending.orderly ? "release" : "fail");
    this.#temporary?.letGo();
    if (this.#isDurableSubscriber) unsubscribeIfClosed(this.#context, this.#link, ending);
  }
}
