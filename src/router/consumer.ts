// One consumer of a queue: the messages that it holds, and whether it may have another.

import type { Timer } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { SlidingMap } from "../base/sliding-map.ts";
import type { Row } from "../store/row.ts";
import type { RouterContext } from "./context.ts";
import { Outflow, type Reshaping } from "./outflow.ts";
import type {
  Abandon,
  ClientDetails,
  ConsumerSink,
  DestinationKind,
  Settlement,
  ShardConsumer,
  ShardTransaction,
} from "./shard.ts";
import { Timeline } from "./timeline.ts";
import type { Unit } from "./units.ts";

/** A consumer may release the same messages this often before it is slowed. */
const FREE_RELEASE_ROUNDS = 10;
const LONGEST_REST_MS = 1000;

/** Why the queue keeps a consumer waiting, one bit each. */
export const Restraint = { backup: 1, overdue: 2, isolated: 4, paused: 8 } as const;

/** The queue, as its consumers see it. */
export interface ConsumerHost {
  onReady(consumer: Consumer): void;
  onDraining(consumer: Consumer, draining: boolean): void;
  /** It has settled something after being overdue. */
  onRecovered(consumer: Consumer): void;
  settle(consumer: Consumer | undefined, sequence: number, how: Settlement): void;
  enlist(transaction: ShardTransaction, claim: Claim): void;
  takeBack(sequences: readonly number[], how: Abandon): void;
  detach(consumer: Consumer, unsettled: readonly number[], how: Abandon): void;
}

/** A settlement that waits for its transaction. */
export interface Claim {
  readonly consumer: Consumer | undefined;
  readonly sequence: number;
  readonly how: Settlement;
  /** The tag under which a rollback leaves the message with the consumer, if it is to. */
  readonly keptAs: number | undefined;
}

/** A connection, as its producers and consumers see it. */
export interface Party {
  readonly number: number;
  /** For operators. */
  readonly id: number;
  readonly shard: string | undefined;
  readonly details: ClientDetails;
  readonly consumers: Set<Consumer>;
  consumersOpened: number;
  readonly isPaused: boolean;
}

export interface ConsumerOptions {
  readonly kind: DestinationKind;
  readonly sink: ConsumerSink;
  readonly client: Party;
  readonly isBrowser: boolean;
  readonly maxUnsettled: number;
  readonly redeliveryDelayMs?: number | undefined;
  readonly standsBy?: boolean | undefined;
}

export class Consumer implements ShardConsumer {
  readonly host: ConsumerHost;
  /** Among those of its connection. */
  readonly number: number;
  readonly kind: DestinationKind;
  readonly sink: ConsumerSink;
  readonly client: Party;
  readonly isBrowser: boolean;
  maxUnsettled: number;
  readonly redeliveryDelayMs: number;
  readonly standsBy: boolean;
  /** Whether it stands in line for a message. */
  inLine = false;
  closed = false;
  overdue = false;
  /** The units that have more for it, but found it unable to take any. */
  waitingUnits: Set<Unit<Consumer>> | undefined;
  /** How many times it has settled anything. */
  settlements = 0;
  lastSettledAt = Number.NEGATIVE_INFINITY;
  readonly #context: RouterContext;
  readonly #outflow: Outflow;
  readonly #held = new SlidingMap<ConsumerHost>();
  readonly #deliveries = new Timeline();
  #nextTag = 0;
  #restraints = 0;
  #lastReleased = -1;
  #releaseRounds = 0;
  #rest: Timer | undefined;

  constructor(context: RouterContext, host: ConsumerHost, options: ConsumerOptions) {
    this.#context = context;
    this.host = host;
    this.kind = options.kind;
    this.sink = options.sink;
    this.client = options.client;
    this.isBrowser = options.isBrowser;
    this.redeliveryDelayMs = options.redeliveryDelayMs ?? 0;
    this.standsBy = options.standsBy ?? false;
    this.maxUnsettled = options.maxUnsettled;
    this.#outflow = new Outflow(context, options.sink, () => this.resume());
    this.number = ++this.client.consumersOpened;
    this.client.consumers.add(this);
    if (this.client.isPaused) this.#restraints = Restraint.paused;
  }

  get unsettled(): number {
    return this.#held.size;
  }

  get restraints(): number {
    return this.#restraints;
  }

  /** It has released the same messages so often that it is being slowed. */
  get isResting(): boolean {
    return this.#rest !== undefined;
  }

  get lastDeliveryAt(): number | undefined {
    return this.#deliveries.timeOf(Number.POSITIVE_INFINITY);
  }

  /** `isPassedOver` says that it has settled later ones. */
  oldestHeld(): { readonly sequence: number; readonly since: number; readonly isPassedOver: boolean } | undefined {
    const tag = this.#held.oldestKey(this.#nextTag);
    if (tag === undefined) return undefined;
    const since = this.#deliveries.timeOf(tag) ?? this.lastDeliveryAt!;
    return { sequence: this.sequenceOf(tag)!, since, isPassedOver: (this.#nextTag - tag) >>> 0 > this.#held.size };
  }

  holds(sequence: number): boolean {
    return this.#held.hasValue(sequence);
  }

  get isStreaming(): boolean {
    return this.#outflow.isStreaming;
  }

  /** True while waiting would not bring it a message, so that a drain is answered at once. */
  get isHeldBack(): boolean {
    return this.#restraints !== 0 || this.#held.size >= this.maxUnsettled;
  }

  get holdsNothing(): boolean {
    return this.#held.size === 0;
  }

  canTake(): boolean {
    return !this.isHeldBack && !this.#outflow.isStreaming && this.#rest === undefined && this.sink.canTake();
  }

  restrain(restraint: number, applies: boolean): void {
    const before = this.#restraints;
    this.#restraints = applies ? before | restraint : before & ~restraint;
    if (before !== 0 && this.#restraints === 0) this.resume();
  }

  /** The store has just located the row's body, or its first piece. */
  deliver(row: Row, reshaping: Reshaping | undefined): void {
    const tag = this.#nextTag;
    this.#nextTag = (tag + 1) >>> 0;
    if (!this.isBrowser) this.#held.add(tag, this.host, row.sequence);
    this.#deliveries.note(tag, this.#context.turnClock.now(), this.isBrowser);
    if (reshaping === undefined) this.#outflow.send(tag, row);
    else this.#outflow.sendReshaped(tag, row, reshaping);
  }

  resume(): void {
    if (this.#outflow.isStreaming) this.#outflow.resume();
    else if (!this.closed) this.host.onReady(this);
  }

  setDraining(draining: boolean): void {
    if (!this.closed) this.host.onDraining(this, draining);
  }

  settle(tag: number, how: Settlement): boolean {
    const sequence = this.#settle(tag);
    if (sequence === undefined) return this.isBrowser;
    if (how.kind === "return" && !how.failed && !how.notHere) this.#onReleased(sequence);
    else this.#releaseRounds = 0;
    this.host.settle(this, sequence, how);
    return true;
  }

  settleIn(transaction: ShardTransaction, tag: number, how: Settlement, keep: boolean): void {
    const sequence = this.#settle(tag);
    this.#releaseRounds = 0;
    if (sequence !== undefined) {
      this.host.enlist(transaction, { consumer: this, sequence, how, keptAs: keep ? tag : undefined });
    } else if (!this.isBrowser) {
      const message =
        "A message was acknowledged after the broker had taken it back. Be quicker, or raise ackDeadline.";
      transaction.fail(new WaybillError("TRANSACTION_TIMEOUT", message));
    }
  }

  /** Holds a message again, after the rollback of its acknowledgement. */
  regain(tag: number, sequence: number): void {
    this.#held.add(tag, this.host, sequence);
  }

  /** The tags of the messages that it holds, oldest first. */
  heldTags(): number[] {
    return this.#held.keys(this.#nextTag);
  }

  sequenceOf(tag: number): number | undefined {
    return this.#held.get(tag) === undefined ? undefined : this.#held.value;
  }

  /** Takes a message away from it, and returns its sequence. */
  giveUp(tag: number): number | undefined {
    if (this.#held.size === this.maxUnsettled) this.resume();
    return this.#held.take(tag) === undefined ? undefined : this.#held.value;
  }

  /** Takes an overdue message away from it, and returns its sequence. */
  lapse(tag: number): number {
    this.sink.onLapsed?.(tag);
    return this.giveUp(tag)!;
  }

  /** Its next delivery gets this tag. Those from it on never reached the client, and go back unchanged. */
  continueFrom(tag: number): void {
    const unseen = this.heldTags().filter((held) => ((held - tag) | 0) >= 0);
    // The message that is on its way out is the newest.
    if (tag !== this.#nextTag) this.#outflow.stop();
    this.#nextTag = tag;
    this.host.takeBack(
      unseen.map((held) => this.giveUp(held)!),
      "release",
    );
  }

  close(unsettled: Abandon): void {
    if (this.closed) return;
    this.closed = true;
    this.client.consumers.delete(this);
    this.#rest?.cancel();
    this.#outflow.stop();
    this.host.detach(
      this,
      this.heldTags().map((tag) => this.giveUp(tag)!),
      unsettled,
    );
  }

  #settle(tag: number): number | undefined {
    this.settlements++;
    this.lastSettledAt = this.#context.turnClock.now();
    if (this.overdue) this.host.onRecovered(this);
    return this.giveUp(tag);
  }

  /** A release never counts towards the delivery limit, so a listener that always throws would spin for ever. */
  #onReleased(sequence: number): void {
    const again = sequence <= this.#lastReleased;
    this.#lastReleased = sequence;
    if (!again || ++this.#releaseRounds < FREE_RELEASE_ROUNDS || this.#rest !== undefined) return;
    const restMs = Math.min(LONGEST_REST_MS, 2 ** (this.#releaseRounds - FREE_RELEASE_ROUNDS));
    this.#rest = this.#context.clock.after(restMs, () => {
      this.#rest = undefined;
      this.resume();
    });
  }
}
