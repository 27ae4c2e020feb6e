// A receiving link and the messages that it has fetched ahead, bounded in number and in bytes.

import type { Receiver, ReceiverHandler } from "../amqp/receiver.ts";
import type { WaybillError } from "../base/errors.ts";
import { Fifo } from "../base/fifo.ts";
import { Assembly } from "./assembly.ts";
import { Delivery, type DeliveryOwner, RELEASED } from "./delivery.ts";
import type { Destination } from "./destination.ts";
import { KeptLink } from "./kept-link.ts";
import type { Line } from "./line.ts";
import { MessageView } from "./message-view.ts";
import { linkNameOf, linkOptionsOf, type SourceOptions, shortfallOf } from "./source.ts";
import { Temporary } from "./temporary.ts";
import { Deferred, ignore, within } from "./waiting.ts";
import type { Wire } from "./wire.ts";

export interface InboxOwner extends DeliveryOwner {
  /** Whether the program is waiting for a message. */
  readonly isWaiting: boolean;
  onArrival(): void;
  /** It has ended for good. */
  onEnded(error: WaybillError): void;
}

/** The credit until a first message shows how large they are. */
const FIRST_CREDIT = 16;

let linksMade = 0;

export class Inbox extends KeptLink<Receiver> implements ReceiverHandler {
  /** How many more messages may be taken. */
  left: number;
  readonly #destination: Destination;
  readonly #options: SourceOptions;
  readonly #owner: InboxOwner;
  readonly #prefetch: number;
  readonly #prefetchBytes: number;
  readonly #arriving = new Assembly();
  readonly #arrived = new Fifo<Delivery>();
  #arrivedBytes = 0;
  /** Rises at once to the size of a larger message, and falls slowly. */
  #usualBytes = 0;
  #pauses = 0;
  #drained: Deferred | undefined;

  constructor(line: Line, destination: Destination, options: SourceOptions, owner: InboxOwner) {
    super(line);
    this.#destination = destination;
    this.#options = options;
    this.#owner = owner;
    this.#prefetch = options.prefetch ?? line.settings.prefetch;
    this.#prefetchBytes = options.prefetchBytes ?? line.settings.prefetchBytes;
    this.left = options.limit ?? Number.POSITIVE_INFINITY;
  }

  get hasMessage(): boolean {
    return this.#arrived.size > 0 && this.#pauses === 0;
  }

  take(): Delivery | undefined {
    while (this.hasMessage) {
      const delivery = this.#shift();
      const ttl = MessageView.ttlOf(delivery);
      // One that expired while it waited here goes back, for the broker to count and drop.
      const expired = ttl > 0 && Date.now() - delivery.arrivedAt > ttl;
      if (expired) delivery.settle(RELEASED);
      else this.left--;
      this.topUp();
      if (!expired) return delivery;
    }
    return undefined;
  }

  topUp(): void {
    const { link } = this;
    if (!link?.active || this.#pauses > 0 || this.#drained !== undefined) return;
    const target = Math.min(this.left, Math.max(this.#ahead(), this.#owner.isWaiting ? 1 : 0));
    const held = this.#arrived.size + (this.#arriving.length > 0 ? 1 : 0);
    if (this.#arrivedBytes >= this.#prefetchBytes || target === 0) {
      // Messages may be far larger than those that the credit was reckoned by.
      if (link.credit > 0) link.grant(0);
    } else if (link.credit + held <= target / 2) {
      link.grant(target - held);
    }
  }

  /** Resolves once the broker has sent what it has now, as far as there is room for it. */
  async fetch(): Promise<void> {
    let asked: Receiver | undefined;
    // A link that is lost meanwhile has given no answer, and must not pass for an empty queue.
    do {
      await this.attached();
      asked = this.link;
      if (this.#arrived.size === 0) await this.#drain(Math.min(this.left, Math.max(1, this.#ahead())));
    } while (this.link !== asked && this.failure === undefined);
    this.topUp();
  }

  /** Stops the flow and gives back what was fetched ahead, so that returning messages can come before it. */
  async pause(): Promise<void> {
    this.#pauses++;
    await this.#drain(this.link?.credit ?? 0).catch(ignore);
    while (this.#arrived.size > 0) this.#shift().settle(RELEASED);
  }

  resume(): void {
    this.#pauses--;
    this.topUp();
    if (this.hasMessage) this.#owner.onArrival();
  }

  protected attach(wire: Wire): Receiver | undefined {
    if (!Temporary.isReady(this.#destination, this.line)) return undefined;
    const options = linkOptionsOf(this.#destination, this.#options, this.line);
    const link = wire.session.newReceiver(linkNameOf(this.#options, this.line, ++linksMade));
    link.attach(options, this);
    return link;
  }

  override onAttached(): void {
    const shortfall = shortfallOf(this.link!.remote!.source!, this.#options);
    if (shortfall !== undefined) {
      this.end(shortfall, true).catch(ignore);
      return;
    }
    super.onAttached();
    this.topUp();
  }

  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void {
    const message = this.#arriving.add(bytes, start, end, more);
    if (message === undefined) return;
    const size = message.length;
    this.#arrived.push(new Delivery(message, this.link!, this.#owner));
    this.#arrivedBytes += size;
    this.#usualBytes = Math.max(size, 1, this.#usualBytes - (this.#usualBytes >>> 3));
    if (this.#drained !== undefined) {
      if (this.#arrivedBytes >= this.#prefetchBytes && this.link!.credit > 0) this.link!.grant(0);
      this.onDrained();
    }
    this.#owner.onArrival();
    this.topUp();
  }

  onAborted(): void {
    this.#arriving.clear();
    this.onDrained();
    this.topUp();
  }

  onDrained(): void {
    if (this.link?.active && this.link.credit > 0) return;
    this.#drained?.resolve();
    this.#drained = undefined;
  }

  override onLost(error: WaybillError): void {
    super.onLost(error);
    this.#forgetArrivals();
    // A browser would start again from the head of its queue.
    if (this.#options.browse) this.onFailed(error);
  }

  override onRefused(error: WaybillError): void {
    super.onRefused(error);
    this.#forgetArrivals();
    if (this.failure === undefined) this.onFailed(error);
    else this.#owner.onEnded(error);
  }

  #ahead(): number {
    const fitting = this.#usualBytes === 0 ? FIRST_CREDIT : Math.ceil(this.#prefetchBytes / this.#usualBytes);
    return Math.min(this.#prefetch, fitting);
  }

  async #drain(credit: number): Promise<void> {
    if (this.#drained === undefined) {
      if (credit === 0 || !this.link?.active) return;
      this.#drained = new Deferred();
      this.link.grant(credit, true);
    }
    await within(this.line.settings.timeoutMs, this.#drained.promise).catch((error) => {
      this.#drained = undefined;
      throw error;
    });
  }

  #shift(): Delivery {
    const delivery = this.#arrived.shift()!;
    this.#arrivedBytes -= delivery.size;
    return delivery;
  }

  /** The broker has taken them back, and will deliver them again. */
  #forgetArrivals(): void {
    this.#arriving.clear();
    while (this.#arrived.size > 0) this.#shift();
    this.onDrained();
  }
}
