// A link on which a client sends: transfers in, outcomes and credit out.

import { LinkProperty, RETURN_ID } from "../../amqp/extensions.ts";
import type { Ending } from "../../amqp/link.ts";
import { ACCEPTED, type DeliveryState, type Target } from "../../amqp/performatives.ts";
import type { Receiver, ReceiverHandler } from "../../amqp/receiver.ts";
import { scalar } from "../../amqp/values.ts";
import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { SlidingMap } from "../../base/sliding-map.ts";
import { MAX_HEAD_BYTES } from "../../message/assembler.ts";
import {
  type ProducerListener,
  type Series,
  type Temporary,
  type Transaction,
  UNCONFIRMED,
} from "../../session/session.ts";
import type { SessionProducer } from "../../session/session-producer.ts";
import { notSupported, toAmqpError } from "./errors.ts";
import { awaiting, type SendingContext, withAddress } from "./link-context.ts";
import { endSeries, forwardingOf, historyProperties, withSeries } from "./numbered-link.ts";
import { kindOf } from "./terminus.ts";

export class ProducerLink implements ReceiverHandler, ProducerListener {
  readonly #context: SendingContext;
  readonly #link: Receiver;
  /** How to accept each transactional send that awaits its outcome. */
  readonly #acceptances = new SlidingMap<DeliveryState>();
  #producer!: SessionProducer;
  #temporary: Temporary | undefined;
  #series: Series | undefined;
  /** Its destination has been deleted. Once the peer has heard so, it has every outcome and will not ask again. */
  #endingSeries: Series | undefined;
  #lastGrant = 0;
  #resumeReading: Task | undefined;

  constructor(context: SendingContext, link: Receiver) {
    this.#context = context;
    this.#link = link;
  }

  open(asked: Target): void {
    withSeries(this.#context, this.#link, (series) => this.#open(asked, series));
  }

  #open(asked: Target, series: Series | undefined): void {
    const context = this.#context;
    const link = this.#link;
    const { session } = context;
    const forwarded = forwardingOf(link);
    const dropSeries = (): void => series?.close(series.history === undefined);
    const addressed = (target: Target, temporary: Temporary | undefined): void => {
      const opened = (producer: SessionProducer): void => {
        const maxMessageSize = session.maxBodyBytes + MAX_HEAD_BYTES;
        this.#producer = producer;
        this.#temporary = temporary;
        this.#series = series;
        let properties = historyProperties(series);
        if (forwarded !== undefined) {
          properties = new Map(properties).set(LinkProperty.maxBodySize, scalar("ulong", BigInt(session.maxBodyBytes)));
          // Told only to those who may send here, since it lets them have messages stored.
          if (context.returnId !== undefined) properties.set(RETURN_ID, context.returnId);
        }
        link.attach({ source: link.remote!.source, target, maxMessageSize, properties }, this);
        if (link.handler === this) this.#topUp();
        else this.onDetached({ orderly: false, closed: false });
      };
      const refused = (): void => {
        temporary?.letGo();
        dropSeries();
      };
      // Some clients write an empty address where they mean none.
      const wanted = { address: target.address || undefined, kind: kindOf(target), series, forwarded };
      session.openProducer(wanted, link.channel, this, awaiting(context, link, opened, refused));
    };
    withAddress(context, link, asked, addressed, dropSeries);
  }

  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void {
    const link = this.#link;
    const producer = this.#producer;
    if (link.messageFormat !== 0) {
      producer.refuse(notSupported(`the message format ${link.messageFormat}`, "Send standard AMQP messages"));
    }
    const transaction = link.state === undefined ? undefined : this.#transactionOf(link.state, more);
    producer.write(bytes, start, end, more, link.presettled ? UNCONFIRMED : link.deliveryId, transaction);
    if (!more) {
      this.#series?.advance();
      this.#topUp();
    }
    if (!producer.mayContinue()) this.#resumeReading ??= this.#context.hold();
  }

  onAborted(): void {
    this.#producer.abort();
    this.#topUp();
  }

  onDetached(ending: Ending): void {
    // A forwarder is done with its name only if it closes the link itself.
    const isFinal = ending.closed || forwardingOf(this.#link) === undefined;
    endSeries(this.#context, this.#series, ending.orderly && isFinal);
    this.#producer.close();
    this.#temporary?.letGo();
    this.#readOn();
  }

  onPeerGone(orderly: boolean): void {
    endSeries(this.#context, this.#endingSeries, orderly);
    this.#endingSeries = undefined;
  }

  onOutcome(token: number, error: WaybillError | undefined): void {
    const acceptance = this.#acceptances.take(token) ?? ACCEPTED;
    if (error === undefined) this.#link.settle(token, acceptance);
    // A sender that expects no outcome can only be told by the end of its link.
    else if (token === UNCONFIRMED || error.code === "MESSAGE_TOO_LARGE") this.onClosed(error);
    else this.#link.settle(token, { kind: "rejected", error: toAmqpError(error) });
  }

  onRelief(): void {
    this.#topUp();
    if (this.#resumeReading !== undefined && this.#producer.mayContinue()) this.#readOn();
  }

  onClosed(error: WaybillError): void {
    if (error.code === "DELETED" && this.#link.active && forwardingOf(this.#link) === undefined) {
      this.#endingSeries = this.#series;
      this.#series = undefined;
    }
    this.#context.refuse(this.#link, error);
  }

  #transactionOf(state: DeliveryState, more: boolean): Transaction | undefined {
    if (state.kind !== "transactional-state") return undefined;
    const link = this.#link;
    const transaction = this.#context.transactions.find(state.transactionId);
    if (transaction instanceof WaybillError) {
      this.#producer.refuse(transaction);
      return undefined;
    }
    if (!more && !link.presettled) this.#acceptances.add(link.deliveryId, transaction.accepted, 0);
    return transaction.work;
  }

  #readOn(): void {
    this.#resumeReading?.();
    this.#resumeReading = undefined;
  }

  #topUp(): void {
    const link = this.#link;
    if (link.credit > this.#lastGrant / 2 || !link.active) return;
    this.#lastGrant = this.#producer.creditLimit();
    // Credit is never taken back, since a message that was already on its way would then break the rules.
    if (this.#lastGrant > link.credit) link.grant(this.#lastGrant);
  }
}
