// A message as one link delivered it. It can be settled once, and only on that link.

import { ACCEPTED, type DeliveryState } from "../amqp/performatives.ts";
import type { Receiver } from "../amqp/receiver.ts";
import type { Message } from "./message-types.ts";
import { MessageView } from "./message-view.ts";

export const FAILED: DeliveryState = { kind: "modified", deliveryFailed: true };
export const RELEASED: DeliveryState = { kind: "released" };
/** A reason must fit in a frame. */
const LONGEST_REASON = 2000;

export interface DeliveryOwner {
  /** The program has decided a message's fate. */
  decide(delivery: Delivery, outcome: DeliveryState): boolean;
}

export class Delivery extends MessageView implements Message {
  readonly size: number;
  readonly arrivedAt = Date.now();
  isSettled = false;
  readonly #link: Receiver;
  readonly #id: number;
  readonly #presettled: boolean;
  readonly #owner: DeliveryOwner;

  /** It is the delivery that the link has just completed. */
  constructor(bytes: Buffer, link: Receiver, owner: DeliveryOwner) {
    super(bytes);
    this.size = bytes.length;
    this.#link = link;
    this.#id = link.deliveryId;
    this.#presettled = link.presettled;
    this.#owner = owner;
  }

  /** Whether an outcome would still reach the broker. */
  get isLive(): boolean {
    return !this.isSettled && this.#link.active;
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

  reject(reason = "The consumer rejected it."): boolean {
    const error = { condition: "amqp:precondition-failed", description: String(reason).slice(0, LONGEST_REASON) };
    return this.#owner.decide(this, { kind: "rejected", error });
  }
}
