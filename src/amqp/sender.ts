// The sending end of a link: credit, drain, and cutting messages into frames.
// Invariant: neither the link's credit nor the session's window is ever exceeded.

import { ByteBuffer } from "../base/byte-buffer.ts";
import { EMPTY } from "../base/bytes.ts";
import type { ChannelSender } from "./channel.ts";
import { Condition } from "./conditions.ts";
import { TRANSFER_OVERHEAD } from "./frame-output.ts";
import { Link, type LinkHandler } from "./link.ts";
import type { DeliveryState, Flow } from "./performatives.ts";

export interface SenderHandler extends LinkHandler {
  /** Credit, room or the drain flag has changed. */
  onSendable(): void;
  /** Called once per delivery, unless it is kept unsettled. If the peer has not settled it, answer with `settle`. */
  onOutcome(token: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void;
}

/** Passed in place of a token to send a message that needs no outcome. */
export const PRESETTLED = -1;

export class Sender extends Link<SenderHandler> implements ChannelSender {
  readonly isReceiver = false;
  /** The receiver wants what is available now, and then `finishDrain`. */
  draining = false;
  /** The `transferState` of the deliveries that follow, if they belong to a transaction. */
  state: Uint8Array = EMPTY;
  #drainAnswerDue = false;
  #unsettledCount = 0;
  #deliveryId = 0;
  #presettled = false;
  /** Whether more of the current message is to come from the caller. */
  #continues = false;
  /** What did not fit the window, from `#restStart` on. */
  #rest: ByteBuffer | undefined;
  #restStart = 0;

  /** The most of a message that one frame holds. */
  get frameBytes(): number {
    return this.channel.wire.output.maxFrameSize - TRANSFER_OVERHEAD - this.state.length;
  }

  /** Whether `send` may be called. If not, `onSendable` follows when that may have changed. */
  canSend(): boolean {
    if (!this.active || this.#rest !== undefined) return false;
    return (this.credit > 0 || this.#continues) && this.channel.hasRoomFor(this);
  }

  /** Sends a message or, with `continues`, one piece of it. The token comes back with the outcome. */
  send(bytes: Uint8Array, start: number, end: number, token: number, continues = false): void {
    if (!this.#continues) this.#beginDelivery(token);
    this.#continues = continues;
    const stop = this.#writeFrames(bytes, start, end);
    if (stop === end) return;
    this.#rest = new ByteBuffer();
    this.#rest.append(bytes, stop, end);
    this.#restStart = 0;
    this.channel.wire.countStalled(this.#rest.bytes.length);
  }

  /** Listens for one more outcome of a delivery, because the last was not final. */
  keepUnsettled(deliveryId: number, token: number): void {
    if (!this.active) return;
    this.channel.unsettled.add(deliveryId, this, token);
    this.#unsettledCount++;
  }

  override settle(deliveryId: number, state: DeliveryState | undefined): void {
    if (this.channel.unsettled.take(deliveryId) !== undefined) this.#unsettledCount--;
    super.settle(deliveryId, state);
  }

  /** Gives up the credit that is left, and tells the receiver so after the last transfer. */
  finishDrain(): void {
    if (!this.draining) return;
    this.draining = false;
    this.deliveryCount = (this.deliveryCount + this.credit) >>> 0;
    this.credit = 0;
    if (this.#rest === undefined) this.sendFlow(true);
    else this.#drainAnswerDue = true;
  }

  onFlow(flow: Flow): void {
    if (flow.properties?.has("txn-id")) {
      const description = "Credit cannot be granted within a transaction. Settle the messages in it instead.";
      this.close({ condition: Condition.notImplemented, description });
    } else if (flow.linkCredit !== undefined) {
      // Deliveries that the receiver had not yet seen count against its grant.
      const unseen = (this.deliveryCount - (flow.deliveryCount ?? 0)) | 0;
      this.credit = Math.max(0, flow.linkCredit - Math.max(0, unseen));
    }
    this.draining = flow.drain ?? false;
    this.#drainAnswerDue = false;
    if (flow.echo) this.sendFlow(false);
    if (this.active) this.handler?.onSendable();
  }

  onRoom(): void {
    const rest = this.#rest;
    if (rest !== undefined) {
      this.#restStart = this.#writeFrames(rest.bytes, this.#restStart, rest.length);
      if (this.#restStart < rest.length) return;
      this.#dropRest();
      if (this.#drainAnswerDue) this.sendFlow(true);
      this.#drainAnswerDue = false;
    }
    this.handler?.onSendable();
  }

  onDisposition(token: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void {
    this.#unsettledCount--;
    this.handler?.onOutcome(token, deliveryId, state, settled);
  }

  protected discardWorkInHand(): void {
    this.#dropRest();
    this.channel.forget(this, this.#unsettledCount);
  }

  #dropRest(): void {
    if (this.#rest === undefined) return;
    this.channel.wire.countStalled(-this.#rest.bytes.length);
    this.#rest.release();
    this.#rest = undefined;
  }

  #beginDelivery(token: number): void {
    const { channel } = this;
    this.credit--;
    this.deliveryCount = (this.deliveryCount + 1) >>> 0;
    this.#deliveryId = channel.nextDeliveryId;
    channel.nextDeliveryId = (channel.nextDeliveryId + 1) >>> 0;
    this.#presettled = token === PRESETTLED;
    if (!this.#presettled) this.keepUnsettled(this.#deliveryId, token);
  }

  /** Writes at least one frame, and returns how far it got. */
  #writeFrames(bytes: Uint8Array, start: number, end: number): number {
    const { channel, handle, state } = this;
    const { output } = channel.wire;
    let position = start;
    do {
      const stop = Math.min(end, position + this.frameBytes);
      const more = stop < end || this.#continues;
      output.transfer(channel.number, handle, this.#deliveryId, this.#presettled, more, state, bytes, position, stop);
      channel.countFrameSent();
      position = stop;
    } while (position < end && channel.hasRoomFor(this));
    return position;
  }
}
