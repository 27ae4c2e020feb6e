// A link on which a client sends: transfers in, outcomes and credit out.

import { ACCEPTED } from "../../amqp/performatives.ts";
import type { Receiver, ReceiverHandler } from "../../amqp/receiver.ts";
import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import { MAX_HEAD_BYTES } from "../../message/assembler.ts";
import { type ProducerListener, UNCONFIRMED } from "../../session/session.ts";
import type { SessionProducer } from "../../session/session-producer.ts";
import { notSupported, toAmqpError } from "./errors.ts";
import type { LinkContext } from "./link-context.ts";
import { kindOf } from "./terminus.ts";

/** Below the 2,048 deliveries that some clients can keep track of. */
const CREDIT = 2000;

export class ProducerLink implements ReceiverHandler, ProducerListener {
  readonly #context: LinkContext;
  readonly #link: Receiver;
  #producer!: SessionProducer;
  #resumeReading: Task | undefined;

  constructor(context: LinkContext, link: Receiver) {
    this.#context = context;
    this.#link = link;
  }

  open(): void {
    const link = this.#link;
    const { source, target } = link.remote!;
    const { session } = this.#context;
    if (target?.kind !== "target" || target.dynamic) {
      const feature =
        target?.kind === "coordinator" ? "transactions" : "links without a target, or temporary destinations";
      this.#context.refuse(link, notSupported(feature, "Send to a named queue or topic"));
      return;
    }
    const release = this.#context.hold();
    // Some clients write an empty address where they mean none.
    session.openProducer(target.address || undefined, kindOf(target), this, (result) => {
      release();
      if (result instanceof WaybillError) return this.#context.refuse(link, result);
      this.#producer = result;
      link.attach({ source, target, maxMessageSize: session.maxBodyBytes + MAX_HEAD_BYTES }, this);
      if (link.active) this.#topUp();
      else result.close();
    });
  }

  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void {
    const link = this.#link;
    const producer = this.#producer;
    if (link.messageFormat !== 0) {
      producer.refuse(notSupported(`the message format ${link.messageFormat}`, "Send standard AMQP messages"));
    } else if (link.state?.kind === "transactional-state") {
      producer.refuse(notSupported("transactions", "Send outside one"));
    }
    producer.write(bytes, start, end, more, link.presettled ? UNCONFIRMED : link.deliveryId);
    if (!more) this.#topUp();
    if (!producer.mayContinue()) this.#resumeReading ??= this.#context.hold();
  }

  onAborted(): void {
    this.#producer.abort();
    this.#topUp();
  }

  onDetached(): void {
    this.#producer.close();
  }

  onOutcome(token: number, error: WaybillError | undefined): void {
    if (error === undefined) this.#link.settle(token, ACCEPTED);
    // A sender that expects no outcome can only be told by the end of its link.
    else if (token === UNCONFIRMED || error.code === "MESSAGE_TOO_LARGE") this.#context.refuse(this.#link, error);
    else this.#link.settle(token, { kind: "rejected", error: toAmqpError(error) });
  }

  onRelief(): void {
    this.#topUp();
    if (this.#resumeReading === undefined || !this.#producer.mayContinue()) return;
    this.#resumeReading();
    this.#resumeReading = undefined;
  }

  #topUp(): void {
    const link = this.#link;
    if (link.credit <= CREDIT / 2 && link.active && this.#producer.mayGrant()) link.grant(CREDIT);
  }
}
