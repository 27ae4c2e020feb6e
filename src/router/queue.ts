// A queue, whether a client names it or a topic feeds it: joins its backlog to its consumers, within its limits.

import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { Feedback, Reason } from "../message/mq/constants.ts";
import type { Selector } from "../selector/selector.ts";
import { CONDEMNED, Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import { Backlog, type BacklogEvents } from "./backlog.ts";
import { type Claim, Consumer, type ConsumerHost, type ConsumerOptions } from "./consumer.ts";
import type { DiscardReason, RouterContext } from "./context.ts";
import { BY_EXPIRY } from "./death.ts";
import { type DispatchEvents, Dispatcher } from "./dispatcher.ts";
import { wants } from "./facts.ts";
import { modeOf, speaksOfGroups, type Taking } from "./groups/get-mode.ts";
import { Orphans } from "./groups/orphans.ts";
import { addressOf, type Pause, type Policy } from "./policy.ts";
import type { Load, Quota } from "./quotas.ts";
import { Removals } from "./removals.ts";
import { Returns } from "./returns.ts";
import { Roster } from "./roster.ts";
import type { Abandon, GetOptions, Settlement, ShardTransaction } from "./shard.ts";
import { Timeline } from "./timeline.ts";
import { NO_CLIENT, Step } from "./trace/history.ts";
import type { Traffic } from "./traffic.ts";
import type { Unit } from "./units.ts";

/** A transaction, as a queue sees it. */
export interface Claimant extends ShardTransaction {
  claim(queue: Queue, claim: Claim): void;
}

const FULL_WARNING_GAP_MS = 60_000;

const row = new Row();

export class Queue implements ConsumerHost, BacklogEvents<Consumer>, DispatchEvents, Load {
  readonly table: Table;
  /** The address that its consumers use. */
  readonly address: string;
  readonly policy: Policy;
  readonly removals: Removals;
  readonly returns: Returns;
  readonly orphans: Orphans;
  readonly backlog: Backlog<Consumer>;
  readonly dispatcher: Dispatcher;
  readonly roster: Roster;
  readonly arrivals = new Timeline();
  /** Its destination's. */
  traffic!: Traffic;
  onConsumerLeft: Task | undefined;
  readonly #context: RouterContext;
  /** A topic counts what comes to its subscriptions. */
  readonly #countsArrivals: boolean;
  /** Sent in transactions that have not committed. */
  readonly #reserved = { messages: 0, bytes: 0 };
  #quota: Quota | undefined;
  #isLimited = false;
  #evicts = false;
  #consumerCount = 0;
  #hasNotes = false;
  #roomIsAwaited = false;
  #warnedAt: number | undefined;

  constructor(context: RouterContext, table: Table, address: string, policy: Policy) {
    const backlog = new Backlog<Consumer>(context, table, this);
    const dispatcher = new Dispatcher(context, backlog, policy, this);
    const removals = new Removals(context, backlog, policy, address, () => this.onRoom());
    this.#context = context;
    this.table = table;
    this.address = address;
    this.policy = policy;
    this.removals = removals;
    this.returns = new Returns(context, { backlog, dispatcher, removals, policy, address });
    this.orphans = new Orphans(context, backlog, policy, removals);
    this.backlog = backlog;
    this.dispatcher = dispatcher;
    this.roster = new Roster(context, dispatcher.lines, policy, (sequences) => this.#takeBackOverdue(sequences));
    this.#countsArrivals = address.startsWith(addressOf("queue", ""));
    if (table.count > 0) this.arrivals.restore([], 0, context.clock.now());
    this.#readPolicy();
    for (let next = 0; table.seek(next, row); next = row.sequence + 1) {
      const { sequence } = row;
      const isCondemned = row.failures === CONDEMNED;
      if (!isCondemned && this.returns.mustPark(row)) row.flags |= RowFlag.parked;
      backlog.adopt(row);
      this.#hasNotes ||= row.note !== undefined;
      if (!isCondemned) continue;
      backlog.hold(row, undefined);
      // Deferred, since the dead message queue may not be there yet.
      context.clock.defer(() => removals.finish(sequence));
    }
    if (table.mayExpire) context.expiring.add(removals);
  }

  /** What counts against its limits: its own, or all of its quota's. */
  get load(): Load {
    return this.#quota ?? this;
  }

  /** With those that are not committed yet. */
  get messages(): number {
    return this.table.count + this.#reserved.messages - this.removals.leaving.messages;
  }

  get bytes(): number {
    return this.table.bytes + this.#reserved.bytes - this.removals.leaving.bytes;
  }

  get isEmpty(): boolean {
    return this.table.count + this.#reserved.messages === 0;
  }

  /** Browsers included. */
  get consumerCount(): number {
    return this.#consumerCount;
  }

  get parkedCount(): number {
    return this.backlog.parked.size;
  }

  /** False if none of its messages has ever asked for a report. */
  get mayReport(): boolean {
    return this.#hasNotes;
  }

  arrivalOf(sequence: number): number {
    return this.arrivals.timeOf(sequence)!;
  }

  /** What is there already stays, even if it is over a new limit. */
  changePolicy(policy: Policy): void {
    Object.assign(this.policy, policy);
    this.#readPolicy();
    this.roster.onPolicyChanged();
    this.onRoom();
  }

  /** For `count` messages, of this size in all. */
  refusalOf(count: number, size: number): WaybillError | undefined {
    return this.#isLimited ? this.#refusalAtLimit(count, size) : undefined;
  }

  #refusalAtLimit(count: number, size: number): WaybillError | undefined {
    const { maxMessages, maxSize, whenFull } = this.policy;
    const rejects = whenFull === "reject-newest";
    const { load } = this;
    const tooMany = (rejects ? load.messages : 0) + count > maxMessages;
    if (!tooMany && (rejects ? load.bytes : 0) + size <= maxSize) return undefined;
    if (rejects) this.#warnOfFullness("refuses sends");
    const limit = tooMany ? `maxMessages of ${maxMessages}` : `maxSize of ${maxSize} bytes`;
    const whence = this.#quota === undefined ? "it" : `the queues of its quota ${quote(this.#quota.name)}`;
    const message = `${quote(this.address)} has no room for the message within its ${limit}. Consume from ${whence}, or raise that.`;
    return new WaybillError("LIMIT_EXCEEDED", message, { reason: Reason.queueFull });
  }

  /** How many more messages of this size flow control allows. After a zero, producers are told of any room. */
  roomFor(size: number): number {
    const { maxMessages, maxSize, whenFull } = this.policy;
    if (whenFull !== "flow-control") return Number.POSITIVE_INFINITY;
    const { load } = this;
    const bySize =
      maxSize === Number.POSITIVE_INFINITY ? maxSize : Math.ceil((maxSize - load.bytes) / Math.min(size, maxSize));
    const room = Math.max(0, Math.min(maxMessages - load.messages, bySize));
    if (room > 0) return room;
    if (this.#quota === undefined) this.#roomIsAwaited = true;
    else this.#quota.roomIsAwaited = true;
    this.#warnOfFullness("holds senders back");
    return 0;
  }

  #warnOfFullness(effect: string): void {
    const { clock, logger } = this.#context;
    const now = clock.elapsed();
    if (this.#warnedAt !== undefined && now - this.#warnedAt < FULL_WARNING_GAP_MS) return;
    this.#warnedAt = now;
    const { messages, bytes } = this.load;
    const fields = { destination: this.address, quota: this.#quota?.name, messages, bytes };
    logger.warn(
      { event: "destination.full", ...fields },
      `A destination is full, and ${effect}. Consume from it, or raise its limit.`,
    );
  }

  add(message: Row, withStoredWork = false): void {
    this.backlog.add(message);
    this.#quota?.recount(this);
    this.arrivals.note(message.sequence, this.#context.turnClock.now(), this.table.count === 1);
    this.traffic.heldMessages.note(this.table.count);
    this.traffic.heldBytes.note(this.table.bytes);
    if (this.#countsArrivals) {
      this.traffic.countIn(message.size);
      this.#context.traffic.countIn(message.size);
    }
    this.dispatcher.onAdded(message, withStoredWork, this.#consumerCount > 0);
    if (message.expiresAt !== 0) this.#context.expiring.add(this.removals);
    if (message.note !== undefined) {
      this.#hasNotes = true;
      if (this.policy.outbound === undefined) this.#context.reports.raise(message, "arrival", Feedback.arrival);
    }
    if (this.#evicts) this.#evict();
  }

  reserve(messages: number, bytes: number): void {
    for (const count of [this.#reserved, this.#context.totals]) {
      count.messages += messages;
      count.bytes += bytes;
    }
    if (messages < 0) this.onRoom();
    else this.#quota?.recount(this);
  }

  attach(
    options: Omit<ConsumerOptions, "maxUnsettled">,
    selector: Selector | undefined,
    get: GetOptions | undefined,
  ): Consumer | WaybillError {
    const { maxActiveConsumers, maxBackupConsumers, consumerFlowLimit } = this.policy;
    if (!options.isBrowser && this.roster.consumers.size >= maxActiveConsumers + maxBackupConsumers) {
      const message = `${quote(this.address)} has all the consumers that it allows. Close one, or raise maxBackupConsumers.`;
      return new WaybillError("LIMIT_EXCEEDED", message);
    }
    const consumer = new Consumer(this.#context, this, { ...options, maxUnsettled: consumerFlowLimit });
    this.#consumerCount++;
    this.dispatcher.lines.join(
      consumer,
      selector,
      get ?? { options: this.policy.get ?? [], truncate: this.policy.truncate },
    );
    if (consumer.isBrowser) return consumer;
    this.roster.add(consumer);
    this.traffic.countConsumer(consumer.kind === "queue" ? maxActiveConsumers : Number.POSITIVE_INFINITY);
    return consumer;
  }

  setPaused(paused: ReadonlySet<Pause>): void {
    this.backlog.setInsertionPaused(paused.has("insertion"));
    this.dispatcher.paused = paused.has("consumption");
    this.onOffer();
  }

  /** Drops it with its messages, and sends its consumers away with the error. */
  destroy(reason: DiscardReason, error?: WaybillError): void {
    const { chores, store, totals } = this.#context;
    const drop = (): void => {
      if (this.table.dropped) return;
      totals.messages -= this.table.count;
      totals.bytes -= this.table.bytes;
      this.#context.countDiscards(reason, this.table.count);
      this.#context.history.onTableGone(this.table, this.address);
      this.#context.ages.forget(this.table);
      this.#context.handovers.erase(this.table);
      store.tables.drop(this.table);
      this.#shareQuota(undefined);
      this.onRoom();
    };
    // Its dead messages are moved out first. A durable one cannot wait for that, as its successor may be stored now.
    if (this.removals.leaving.messages > 0 && !this.table.durable) chores.whenDone(drop);
    else drop();
    if (error !== undefined) for (const consumer of this.dispatcher.lines.consumers) consumer.sink.onClosed(error);
  }

  /** For a clean stop, once every consumer has gone. */
  prepareToStop(): void {
    if (this.#consumerCount === 0) this.dispatcher.gate.retract();
  }

  settle(consumer: Consumer | undefined, sequence: number, how: Settlement): void {
    this.roster.onResolved(sequence);
    if (this.table.dropped || !this.table.find(sequence, row)) return;
    if (how.kind === "accept") {
      const client = consumer === undefined ? NO_CLIENT : consumer.client.number;
      const mayReport = row.note !== undefined || this.backlog.groups !== undefined;
      if (!mayReport || this.policy.outbound !== undefined) this.#accept(client);
      else this.#acceptWithReports(sequence, client);
      this.onRoom();
    } else if (how.kind === "reject") {
      this.returns.reject(sequence, how.reason);
    } else {
      const cause = how.failed ? "fail" : "release";
      if (how.notHere && consumer?.closed === false) this.dispatcher.lines.refuse(consumer, sequence);
      if (how.annotations?.size) this.returns.annotated(sequence, cause, how.annotations, consumer?.redeliveryDelayMs);
      else this.returns.one(sequence, cause, consumer?.redeliveryDelayMs);
    }
  }

  /** Takes back the messages that one consumer had together. */
  takeBack(sequences: readonly number[], how: Abandon, from?: Consumer): void {
    for (const sequence of sequences) this.roster.onResolved(sequence);
    this.returns.all(sequences, how, from?.redeliveryDelayMs);
  }

  enlist(transaction: ShardTransaction, claim: Claim): void {
    this.countEnlisted(claim.sequence, 1);
    (transaction as Claimant).claim(this, claim);
  }

  countEnlisted(sequence: number, change: 1 | -1): void {
    const { units } = this.backlog;
    if (!units.any || this.table.dropped) return;
    for (const part of this.rowsOf(sequence))
      if (this.table.find(part, row) && row.key !== undefined) units.onEnlisted(row, change);
  }

  rowsOf(delivered: number): readonly number[] {
    return this.backlog.bundleOf(delivered);
  }

  takingOf(delivered: number): Taking | undefined {
    return this.backlog.groups?.takings.get(delivered);
  }

  /** What settling a delivery counts for in a transaction: its rows, and their reports. */
  weightOf(delivered: number): number {
    if (!this.#hasNotes) return 1;
    return this.rowsOf(delivered).length * (this.table.find(delivered, row) && wants(row, "delivery") ? 2 : 1);
  }

  /** Holds a message for a transaction that was prepared, or a send that was made, before the broker started. */
  lock(sequence: number, taking: Taking | undefined): boolean {
    const backlog = this.backlog;
    for (const part of taking?.sequences ?? [sequence]) {
      if (!this.table.find(part, row)) return false;
      if (taking !== undefined) backlog.indexGroups().cover(backlog.units.of(row));
      // It has been with a consumer, whatever it was waiting for before that.
      row.flags &= ~(RowFlag.delayed | RowFlag.parked);
      backlog.parked.delete(part);
      backlog.hold(row, undefined);
    }
    if (taking !== undefined) backlog.indexGroups().takings.set(sequence, taking);
    this.countEnlisted(sequence, 1);
    return true;
  }

  detach(consumer: Consumer, unsettled: readonly number[], how: Abandon): void {
    this.#consumerCount--;
    this.dispatcher.onDrainEnded(consumer);
    this.dispatcher.lines.leave(consumer);
    this.roster.remove(consumer);
    if (!consumer.isBrowser) this.traffic.consumers--;
    this.onConsumerLeft?.();
    this.takeBack(unsettled, how, consumer);
  }

  onReady(consumer: Consumer): void {
    this.dispatcher.onReady(consumer);
  }

  onDraining(consumer: Consumer, draining: boolean): void {
    if (draining) this.dispatcher.onDraining(consumer);
    else this.dispatcher.onDrainEnded(consumer);
  }

  onRecovered(consumer: Consumer): void {
    this.roster.onRecovered(consumer);
  }

  onOffer(): void {
    if (this.#consumerCount > 0) this.dispatcher.wake();
  }

  mayFollowUp(unit: Unit<Consumer>): boolean {
    return this.dispatcher.mayFollowUp(unit);
  }

  onExpired(expired: Row): void {
    this.removals.die(expired, BY_EXPIRY);
  }

  onLastAttempt(consumer: Consumer, sequence: number): void {
    this.roster.isolate(consumer, sequence);
  }

  #readPolicy(): void {
    const { maxMessages, maxSize, whenFull, orphanTimeout, get = [] } = this.policy;
    const asksForGroups = speaksOfGroups(modeOf(get));
    if (asksForGroups || this.backlog.groups !== undefined)
      this.backlog.indexGroups().coversPlainGroups = asksForGroups;
    this.#isLimited = Number.isFinite(Math.min(maxMessages, maxSize));
    this.#evicts = whenFull === "remove-oldest" || whenFull === "remove-low-priority";
    // A subscription has its topic's settings, and a pattern may give those a quota.
    this.#shareQuota(this.#countsArrivals && !this.#evicts ? this.policy.quota : undefined);
    // The rest of what is in an outbox may have gone ahead.
    if (orphanTimeout > 0 && this.policy.outbound === undefined) this.#context.expiring.add(this.orphans);
    else this.#context.expiring.delete(this.orphans);
  }

  #shareQuota(name: string | undefined): void {
    const { quotas, relieve } = this.#context;
    if (name === this.#quota?.name) return;
    if (this.#quota !== undefined) quotas.leave(this.#quota, this);
    this.#quota = name === undefined ? undefined : quotas.join(name, this);
    // Producers that wait for the other members must wait for this one too, or no longer need to.
    relieve();
  }

  #accept(client: number): void {
    const { history, traffic } = this.#context;
    history.note(Step.acknowledged, this.table, row.sequence, client, 0);
    traffic.countOut(row.size);
    this.traffic.countOut(row.size);
    this.backlog.remove(row);
  }

  #acceptWithReports(delivered: number, client: number): void {
    const { reports } = this.#context;
    const backlog = this.backlog;
    const sequences = backlog.bundleOf(delivered);
    const isWhole = this.takingOf(delivered)?.joined === "whole";
    backlog.groups?.onLeaving(row);
    const isReported = isWhole && reports.raiseForWhole(this.table, sequences);
    for (const sequence of sequences) {
      if (!this.table.find(sequence, row)) continue;
      if (!isReported) reports.raise(row, "delivery", Feedback.delivery);
      this.#accept(client);
    }
    if (backlog.groups !== undefined) this.onOffer();
  }

  #takeBackOverdue([overdue, ...others]: number[]): void {
    this.takeBack([overdue!], "fail");
    this.takeBack(others, "mark");
  }

  /** Uncommitted sends push nothing out, since they may yet be rolled back. */
  #evict(): void {
    const { maxMessages, maxSize } = this.policy;
    const reserved = this.#reserved;
    while (this.messages - reserved.messages > maxMessages || this.bytes - reserved.bytes > maxSize) {
      if (!this.removals.evictOne()) return;
    }
  }

  onRoom(): void {
    const quota = this.#quota;
    quota?.recount(this);
    if (!this.#roomIsAwaited && !quota?.roomIsAwaited) return;
    this.#roomIsAwaited = false;
    if (quota !== undefined) quota.roomIsAwaited = false;
    this.#context.relieve();
  }
}

export function outlastsRestart({ table }: Queue): boolean {
  return table.durable;
}
