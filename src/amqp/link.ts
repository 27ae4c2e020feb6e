// The life of a link, the same for either role and either end: attach, refuse, detach.

import type { Channel } from "./channel.ts";
import { type AmqpError, type Attach, attach, type DeliveryState, detach, type Flow } from "./performatives.ts";

export interface Ending {
  /** False when the connection broke or an error was the cause, so that work in hand may have failed. */
  readonly orderly: boolean;
  /** True when the link itself was closed, rather than detached or taken down with its session. */
  readonly closed: boolean;
  readonly error?: AmqpError | undefined;
}

export interface LinkHandler {
  /** The peer accepted a link that this end asked for. */
  onAttached?(): void;
  /** Called once, however the link ends. Outcomes can still be sent until the connection is quiet. */
  onDetached(ending: Ending): void;
  /** The peer has answered this end's detach. */
  onDetachAnswered?(error: AmqpError | undefined): void;
  /** After `onDetached`: the peer has detached too, which is orderly, or the session has ended first. */
  onPeerGone?(orderly: boolean): void;
}

export type LinkOptions = Omit<Attach, "name" | "handle" | "isReceiver" | "initialDeliveryCount">;

export abstract class Link<Handler extends LinkHandler = LinkHandler> {
  readonly name: string;
  readonly handle: number;
  abstract readonly isReceiver: boolean;
  handler: Handler | undefined;
  /** What the peer asked for, or answered. */
  remote: Attach | undefined;
  /** How many more deliveries the receiver allows. */
  credit = 0;
  /** False from the moment either end starts to detach. */
  active = false;
  /** Goes out with this end's detach. A handler may set it while the connection is not yet quiet. */
  farewell: AmqpError | undefined;
  /** The same object for all the links of a session. */
  readonly channel: Channel;
  protected deliveryCount = 0;
  #attachSent = false;
  #ending = false;
  #detachSent = false;
  #detachReceived = false;
  readonly #onHandleFree: () => void;

  constructor(channel: Channel, name: string, handle: number, onHandleFree: () => void) {
    this.channel = channel;
    this.name = name;
    this.handle = handle;
    this.#onHandleFree = onHandleFree;
  }

  get isEnding(): boolean {
    return this.#ending;
  }

  get isDetachedByPeer(): boolean {
    return this.#detachReceived;
  }

  /** Asks for the link, or accepts the peer's request for it. */
  attach(options: LinkOptions, handler?: Handler): void {
    if (this.#ending) return;
    this.handler = handler;
    this.#attachSent = true;
    this.active = this.remote !== undefined;
    this.channel.wire.send(this.channel.number, attach, {
      senderSettleMode: this.remote?.senderSettleMode,
      receiverSettleMode: this.remote?.receiverSettleMode,
      ...options,
      name: this.name,
      handle: this.handle,
      isReceiver: this.isReceiver,
      initialDeliveryCount: this.isReceiver ? undefined : 0,
    });
  }

  /** Closes the link, or refuses it if it has not been accepted yet. */
  close(error?: AmqpError): void {
    if (this.#ending) return;
    const isRefusedSender = !this.#attachSent && this.isReceiver;
    // A null terminus on our side is what tells a client that its link was refused.
    if (!this.#attachSent)
      this.attach(this.isReceiver ? { source: this.remote?.source } : { target: this.remote?.target });
    this.farewell = error;
    this.#detach({ orderly: error === undefined, closed: true, error }, isRefusedSender);
  }

  /** Leaves the link without closing it, which keeps a durable subscription. */
  suspend(): void {
    if (!this.#ending) this.#detach({ orderly: true, closed: false });
  }

  /** Tells the peer a delivery's final state, unless the link is gone. */
  settle(deliveryId: number, state: DeliveryState | undefined): void {
    if (!this.#detachSent) this.channel.settle(this.isReceiver, deliveryId, state);
  }

  onAttach(remote: Attach): void {
    this.remote = remote;
    if (this.isReceiver) this.deliveryCount = remote.initialDeliveryCount ?? 0;
    const refused = (this.isReceiver ? remote.source : remote.target) === undefined;
    if (!this.#attachSent || this.#ending || refused) return;
    this.active = true;
    this.handler?.onAttached?.();
  }

  onDetach(closed: boolean, error: AmqpError | undefined): void {
    this.#detachReceived = true;
    if (!this.#ending) {
      this.#detach({ orderly: error === undefined, closed, error });
    } else if (this.#detachSent) {
      this.#onHandleFree();
      this.handler?.onDetachAnswered?.(error);
    }
    this.handler?.onPeerGone?.(true);
  }

  /** The session is ending, which needs no detach frame. */
  onSessionEnding(ending: Ending): void {
    if (!this.#ending) this.#stop(ending);
  }

  onSessionEnded(): void {
    this.#detachSent = true;
  }

  abstract onFlow(flow: Flow): void;

  protected abstract discardWorkInHand(): void;

  protected sendFlow(drain: boolean): void {
    if (!this.active) return;
    this.channel.sendFlow({ handle: this.handle, deliveryCount: this.deliveryCount, linkCredit: this.credit, drain });
  }

  #stop(ending: Ending): void {
    this.#ending = true;
    this.active = false;
    this.discardWorkInHand();
    this.handler?.onDetached(ending);
  }

  #detach(ending: Ending, isOwedNothing = false): void {
    this.#stop(ending);
    const send = (): void => {
      if (this.#detachSent) return;
      this.#detachSent = true;
      this.channel.wire.send(this.channel.number, detach, {
        handle: this.handle,
        closed: ending.closed,
        error: this.farewell,
      });
      if (this.#detachReceived) this.#onHandleFree();
    };
    // Every outcome that the peer is owed must reach it before the detach. A sender that is turned away from a full
    // disk has none, and would wait for a write that cannot end.
    if (isOwedNothing) send();
    else this.channel.wire.whenQuiet(send);
  }
}
