// A message as one link delivered it. It can be settled once, and only on that link.

import { ACCEPTED, type DeliveryState } from "../amqp/performatives.ts";
import type { Receiver } from "../amqp/receiver.ts";
import { EMPTY } from "../base/bytes.ts";
import type { Message } from "./message-types.ts";
import { MessageView } from "./message-view.ts";

export const FAILED: DeliveryState = { kind: "modified", deliveryFailed: true };
export const RELEASED: DeliveryState = { kind: "released" };
/** A reason must fit in a frame. */
const LONGEST_REASON = 2000;

export function rejected(reason = "The consumer rejected it."): DeliveryState {
  const error = { condition: "amqp:precondition-failed", description: String(reason).slice(0, LONGEST_REASON) };
  return { kind: "rejected", error };
}

export interface DeliveryOwner {
  /** The program has decided a message's fate. */
  decide(delivery: Delivery, outcome: DeliveryState): boolean;
}

export class Delivery extends MessageView implements Message {
  readonly size: number;
  readonly arrivedAt = Date.now();
  isSettled = false;
  /** Whether a listener has already thrown on it. */
  isRetried = false;
  readonly #link: Receiver;
  readonly #id: number;
  readonly #presettled: boolean;
  readonly #owner: DeliveryOwner;

  /** By default it is the delivery that the link has just completed. */
  constructor(bytes: Buffer, link: Receiver, owner: DeliveryOwner, id = link.deliveryId, presettled = link.presettled) {
    super(bytes);
    this.size = bytes.length;
    this.#link = link;
    this.#id = id;
    this.#presettled = presettled;
    this.#owner = owner;
  }

  /** Whether an outcome would still reach the broker. */
  get isLive(): boolean {
    return !this.isSettled && this.#link.active;
  }

  override get redelivered(): boolean {
    return this.isRetried || super.redelivered;
  }

  /** Settles it in its stead, without keeping its bytes in memory. */
  receipt(): Delivery {
    return new Delivery(EMPTY, this.#link, this.#owner, this.#id, this.#presettled);
  }

  settle(state: DeliveryState): boolean {
    const { isLive } = this;
    this.isSettled = true;
    if (isLive && !this.#presettled) this.#link.settle(this.#id, state);
    return isLive;
  }

  acknowledge(): boolean {
    return this.#owner.decide(this, ACCEPTED);
  }

  fail(): boolean {
    return this.#owner.decide(this, FAILED);
  }

  release(): boolean {
    return this.#owner.decide(this, RELEASED);
  }

  reject(reason?: string): boolean {
    return this.#owner.decide(this, rejected(reason));
  }
}
