// Receives from another broker, over one connection, into a bridge's own queue.
// Invariant: no message is ever rejected or given back, since some brokers drop such a message, at once or in the end.
// So credit is granted only for what there is room for, and one that cannot be taken is left unsettled.

import type { Ending } from "../../amqp/link.ts";
import { SenderSettleMode } from "../../amqp/performatives.ts";
import type { Receiver, ReceiverHandler } from "../../amqp/receiver.ts";
import { MIB } from "../../base/bytes.ts";
import type { Task, Timer } from "../../base/clock.ts";
import { messageOf, WaybillError } from "../../base/errors.ts";
import { refusal } from "../../client/failures.ts";
import { shortfallOf, sourceOf } from "../../client/source.ts";
import type { Wire } from "../../client/wire.ts";
import { type Envelope, Property } from "../../message/envelope.ts";
import type { Client } from "../../router/client.ts";
import type { Destination } from "../../router/destination.ts";
import { isWorthWaiting } from "../../router/outbound.ts";
import type { Router } from "../../router/router.ts";
import type { BridgeDefinition } from "./definition.ts";
import { Intake } from "./intake.ts";
import { type Memory, SeenIds } from "./memory.ts";
import { degraded, type FarAddress, type Terms } from "./peers.ts";
import { PlainReceipts, type Receipts } from "./receipts.ts";
import { TwoPhaseReceipts } from "./two-phase.ts";

/** It grows with each success. A source counts all that a broken link held as failed, so a bad link must hold little. */
const FIRST_WINDOW = 16;
const LARGEST_WINDOW = 2000;
/** The rest waits at the source. */
const MOST_WAITING = { messages: 10_000, bytes: 64 * MIB };
const LONGEST_WAIT_MS = 250;

export interface PullerOptions {
  readonly wire: Wire;
  readonly from: FarAddress;
  readonly terms: Terms;
  readonly definition: BridgeDefinition;
  readonly memory: Memory;
  readonly client: Client;
  readonly relay: Destination;
  /** Whether what it brings can go on to the target. */
  isWanted(): boolean;
  onRepeat: Task;
  onLeftBehind(reason: string): void;
  /** The source will not do what was asked. */
  onUnfit(reason: string): void;
  /** The connection is of no more use. */
  onFailed(reason: string): void;
}

export class Puller implements ReceiverHandler {
  terms: Terms;
  /** Received, and not yet accepted. */
  inFlight = 0;
  /** Those that it cannot take, and which the source still holds for it. */
  leftBehind = 0;
  /** This broker had no room for a message, which those after it must not overtake. */
  isStalled = false;
  readonly #router: Router;
  readonly #options: PullerOptions;
  readonly #intake: Intake;
  readonly #receipts: Receipts;
  #link: Receiver | undefined;
  #window = FIRST_WINDOW;
  /** Of the id of the message that is being put. */
  #digest: string | undefined;
  #waiting: Timer | undefined;
  #waitMs = 1;
  #arrivedBytes = 0;
  #readOn: Task | undefined;
  #isStopped = false;

  constructor(router: Router, options: PullerOptions) {
    const { wire, terms, client, relay, memory, onFailed } = options;
    this.terms = terms;
    this.#router = router;
    this.#options = options;
    this.#intake = new Intake(router, {
      ...{ client, destination: relay, isForeign: true, mayRepeat: false },
      admits: (message) => this.#admits(message),
      onRelief: () => this.#onRelief(),
      onClosed: ({ message }) => onFailed(message),
    });
    const onSettled = (count: number): void => this.#onSettled(count);
    if (terms.method === "two-phase") {
      const onRecovered = (): void => this.#attach();
      const { session } = wire;
      this.#receipts = new TwoPhaseReceipts(router, { session, client, memory, onRecovered, onSettled, onFailed });
    } else {
      this.#receipts = new PlainReceipts(router.store, onSettled);
      // The source must not learn the bridge's id before a crash can no longer change it.
      router.flush(() => this.#attach());
    }
  }

  get isAttached(): boolean {
    return this.#link?.active === true;
  }

  /** Has the source give up its credit. What it returns says when nothing is on its way any more. */
  wind(): () => boolean {
    const link = this.#link;
    if (link?.active && link.credit > 0) link.grant(link.credit, true);
    return () => !link?.active || (link.credit === 0 && this.inFlight === 0 && this.#receipts.isIdle);
  }

  stop(): void {
    this.#isStopped = true;
    this.#waiting?.cancel();
    this.#receipts.stop();
    this.#intake.close();
    this.#readOn?.();
  }

  /** Ends its link, and with it any durable subscription. `done` follows the source's answer. */
  unsubscribe(done: Task): void {
    this.stop();
    this.onDetachAnswered = done;
    this.#link!.close();
  }

  onDetachAnswered = (): void => {};

  onAttached(): void {
    const { definition, onUnfit } = this.#options;
    const { source, senderSettleMode } = this.#link!.remote!;
    try {
      const shortfall = shortfallOf(source!, definition);
      if (shortfall) throw shortfall;
      if (this.#wantsSettled && senderSettleMode !== SenderSettleMode.settled) {
        this.terms = degraded(definition, "The source will not forget a message as it sends it");
      }
      this.#topUp();
    } catch (error) {
      onUnfit(messageOf(error));
    }
  }

  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void {
    if (this.#isStopped || this.isStalled) return;
    const link = this.#link!;
    const intake = this.#intake;
    intake.transaction = this.#receipts.transaction;
    this.#digest = undefined;
    const written = intake.write(bytes, start, end, more);
    if (!intake.producer.mayContinue()) this.#readOn ??= link.channel.wire.hold();
    this.#arrivedBytes += end - start;
    if (more) return;
    const size = this.#arrivedBytes;
    this.#arrivedBytes = 0;
    const refused = link.messageFormat === 0 ? written : UNKNOWN_FORMAT;
    if (refused === undefined) {
      if (this.#digest !== undefined) this.#options.memory.seen.add(this.#digest);
      this.inFlight++;
      this.#receipts.add(link, link.deliveryId);
    } else if (!link.presettled && isWorthWaiting(refused, "wait")) {
      this.#stall(size, refused);
    } else {
      this.#leaveBehind(link.presettled, refused);
    }
  }

  onAborted(): void {
    this.#arrivedBytes = 0;
    this.#intake.abort();
    this.#topUp();
  }

  onDetached({ error }: Ending): void {
    if (!this.#isStopped && this.#link!.isDetachedByPeer) this.#options.onFailed(refusal(error).message);
  }

  get #wantsSettled(): boolean {
    return this.terms.quality === "at-most-once" && this.terms.method === "plain";
  }

  #attach(): void {
    if (this.#isStopped) return;
    const { wire, from, definition } = this.#options;
    // Only a Waybill is left to say what a bare name is, and it takes "durable" of a queue as meaning nothing.
    const isDurable = definition.durable && from.kind !== "queue" && wire.product !== "RabbitMQ";
    const source = sourceOf({ address: from.address, capabilities: from.kind && [from.kind] }, definition, isDurable);
    // "copy" would have a queue browsed.
    const distributionMode = from.kind === "topic" ? source.distributionMode : undefined;
    const senderSettleMode = SenderSettleMode[this.#wantsSettled ? "settled" : "unsettled"];
    this.#link = wire.session.newReceiver(definition.name);
    this.#link.attach({ source: { ...source, distributionMode }, target: { kind: "target" }, senderSettleMode }, this);
  }

  #admits(message: Envelope): boolean {
    const { memory, definition, onRepeat } = this.#options;
    if (this.#link!.messageFormat !== 0) return false;
    if (this.#options.terms.method !== "ids") return true;
    if (!message.has(Property.messageId)) {
      this.terms = degraded(definition, "It has no message-id");
      return true;
    }
    const id = message.bytes.subarray(message.startOf(Property.messageId), message.endOf(Property.messageId));
    const digest = SeenIds.digestOf(id);
    if (memory.seen.has(digest)) onRepeat();
    else this.#digest = digest;
    return this.#digest !== undefined;
  }

  /** Only a new connection has it delivered again, and each counts against it, so that waits until it would fit. */
  #stall(size: number, { message }: WaybillError): void {
    const { clock, store } = this.#router;
    const look = (): void => {
      const { messages, bytes } = this.#roomInBroker;
      if (messages > 0 && bytes >= size && store.pressure.refusal === undefined) this.#options.onFailed(message);
      else this.#waiting = clock.after(LONGEST_WAIT_MS, look);
    };
    this.isStalled = true;
    this.#options.onLeftBehind(message);
    this.#waiting?.cancel();
    this.#waiting = clock.after(LONGEST_WAIT_MS, look);
  }

  #leaveBehind(isGone: boolean, { message }: WaybillError): void {
    if (isGone) this.#router.countDiscards("lost-in-transit", 1);
    else this.leftBehind++;
    this.#options.onLeftBehind(`A message was ${isGone ? "lost" : "left at the source"}. ${message}`);
    this.#topUp();
  }

  #onSettled(count: number): void {
    this.inFlight -= count;
    this.#window = Math.min(LARGEST_WINDOW, this.#router.transactions.options.maxMessages, this.#window + count);
    this.#topUp();
  }

  #onRelief(): void {
    if (this.#intake.producer.mayContinue()) {
      this.#readOn?.();
      this.#readOn = undefined;
    }
    this.#topUp();
  }

  #topUp(): void {
    const link = this.#link;
    if (this.#isStopped || this.isStalled || !link?.active || link.credit + this.inFlight > this.#window / 2) return;
    const credit = Math.min(this.#window, this.#room) - this.inFlight;
    if (credit > link.credit) {
      this.#waitMs = 1;
      link.grant(credit);
    } else if (link.credit === 0 && this.#waiting === undefined) {
      this.#waitMs = Math.min(LONGEST_WAIT_MS, 2 * this.#waitMs);
      this.#waiting = this.#router.clock.after(this.#waitMs, () => {
        this.#waiting = undefined;
        this.#topUp();
      });
    }
  }

  get #room(): number {
    const { messages, bytes } = this.#options.relay.queues[0]!;
    const inBroker = this.#roomInBroker;
    if (!this.#options.isWanted() || this.leftBehind >= LARGEST_WINDOW) return 0;
    if (bytes >= MOST_WAITING.bytes || inBroker.bytes <= 0 || this.#intake.producer.creditLimit() === 0) return 0;
    return Math.min(MOST_WAITING.messages - messages, inBroker.messages);
  }

  get #roomInBroker(): { readonly messages: number; readonly bytes: number } {
    const { limits, totals } = this.#router;
    const { maxMessages = Number.POSITIVE_INFINITY, maxSize = Number.POSITIVE_INFINITY } = limits;
    return { messages: maxMessages - totals.messages, bytes: maxSize - totals.bytes };
  }
}

const UNKNOWN_FORMAT = new WaybillError("NOT_SUPPORTED", "It is not in AMQP's standard format. Remove it there.");
