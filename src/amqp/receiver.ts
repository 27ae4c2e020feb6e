// The receiving end of a link: grants credit, and hands over each transfer frame's payload as it arrives.

import { Condition, malformed } from "./conditions.ts";
import { ABSENT, type TransferFrame } from "./hot-frames.ts";
import { Link, type LinkHandler } from "./link.ts";
import type { DeliveryState, Flow } from "./performatives.ts";

export interface ReceiverHandler extends LinkHandler {
  /** The bytes are only borrowed. The receiver's fields describe the delivery that they belong to. */
  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void;
  /** The sender gave up on the message that was arriving. */
  onAborted(): void;
  onDrained?(): void;
}

export class Receiver extends Link<ReceiverHandler> {
  readonly isReceiver = true;
  deliveryId = 0;
  messageFormat = 0;
  /** Whether the sender has settled the delivery, and so expects no outcome. */
  presettled = false;
  state: DeliveryState | undefined;
  #continues = false;
  /** Above `credit` after that was lowered, since messages may already be on their way. */
  #tolerated = 0;

  /** Sets how many more messages may be sent. With `drain`, the sender gives up what it cannot use at once. */
  grant(credit: number, drain = false): void {
    this.credit = credit;
    this.#tolerated = Math.max(this.#tolerated, credit);
    this.sendFlow(drain);
  }

  onFlow(flow: Flow): void {
    // A sender gives up credit by advancing its count.
    const givenUp = ((flow.deliveryCount ?? this.deliveryCount) - this.deliveryCount) | 0;
    if (givenUp > 0) {
      this.deliveryCount = (this.deliveryCount + givenUp) >>> 0;
      this.credit = Math.max(0, this.credit - givenUp);
      this.#tolerated = Math.max(0, this.#tolerated - givenUp);
    }
    if (flow.echo) this.sendFlow(false);
    if (this.active && (flow.drain || givenUp > 0)) this.handler?.onDrained?.();
  }

  onTransfer(frame: TransferFrame, bytes: Buffer, start: number, end: number): void {
    if (!this.active || (!this.#continues && !this.#beginDelivery(frame))) {
      this.channel.wire.onDropped(frame.state);
      return;
    }
    if (frame.deliveryId !== ABSENT && frame.deliveryId !== this.deliveryId) {
      throw malformed("a delivery began before the last one on its link was complete");
    }
    this.presettled ||= frame.settled;
    this.state ??= frame.state;
    this.#continues = frame.more && !frame.aborted;
    if (frame.aborted) this.handler?.onAborted();
    else this.handler?.onPayload(bytes, start, end, frame.more);
  }

  protected discardWorkInHand(): void {
    if (this.#continues) this.channel.wire.onDropped(this.state);
    this.#continues = false;
  }

  #beginDelivery(frame: TransferFrame): boolean {
    if (frame.deliveryId === ABSENT) throw malformed("the first transfer of a delivery lacks its delivery-id");
    if (this.#tolerated === 0) {
      const description = "A message was sent without credit. Wait for a flow that grants some.";
      this.close({ condition: Condition.transferLimitExceeded, description });
      return false;
    }
    this.#tolerated--;
    if (this.credit > 0) this.credit--;
    this.deliveryCount = (this.deliveryCount + 1) >>> 0;
    this.deliveryId = frame.deliveryId;
    this.messageFormat = frame.messageFormat;
    this.presettled = frame.settled;
    this.state = frame.state;
    return true;
  }
}
