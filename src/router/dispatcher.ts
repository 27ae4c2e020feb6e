// Hands each of a queue's messages to the consumer whose turn it is.
// Invariant: a message that waits for a read or a sync is not overtaken in its line and priority, and a drain waits for it.

import type { Task } from "../base/clock.ts";
import type { Slice } from "../base/slice.ts";
import { Envelope } from "../message/envelope.ts";
import { Reason } from "../message/mq/constants.ts";
import { Subject } from "../selector/subject.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Backlog } from "./backlog.ts";
import type { Consumer } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import { expiryMustWait } from "./death.ts";
import { DeliveryGate } from "./delivery-gate.ts";
import { isLoose } from "./facts.ts";
import type { Gatherer } from "./groups/gatherer.ts";
import type { Parcel } from "./groups/parcel.ts";
import { type Line, Lines } from "./lines.ts";
import { FOREMOST_PRIORITY } from "./outbound.ts";
import { deliveryCount } from "./outflow.ts";
import type { Policy } from "./policy.ts";
import { Step } from "./trace/history.ts";
import type { Unit } from "./units.ts";
import { Unstored } from "./unstored.ts";

// What looking at a message for one line comes to.
const FITS = 0;
const DOES_NOT_FIT = 1;
const EXPIRED = 2;
const LATER = 3;
type Verdict = typeof FITS | typeof DOES_NOT_FIT | typeof EXPIRED | typeof LATER;

export interface DispatchEvents {
  /** Takes the message out of the queue. */
  onExpired(row: Row): void;
  onLastAttempt(consumer: Consumer, sequence: number): void;
}

const NO_UNITS: readonly Unit<Consumer>[] = [];

const row = new Row();
const firstPiece = new Row();
const segment = new Row();
const envelope = new Envelope();
const subject = new Subject();

export class Dispatcher {
  readonly lines: Lines;
  readonly gate: DeliveryGate;
  paused = false;
  readonly #context: RouterContext;
  readonly #backlog: Backlog<Consumer>;
  readonly #policy: Policy;
  readonly #events: DispatchEvents;
  readonly #slice: Slice;
  #unstored: Unstored | undefined;
  /** Undefined rather than empty. */
  #draining: Set<Consumer> | undefined;
  /** What it is in this turn's round for. */
  #due: "dispatch" | "cover" | undefined;
  /** Rewrites and syncs that every line is waiting for. */
  #waits = 0;
  /** Whether `row` is the next of a group that its line is following, and so was not found by the cursor. */
  #isFollowing = false;

  constructor(context: RouterContext, backlog: Backlog<Consumer>, policy: Policy, events: DispatchEvents) {
    this.#context = context;
    this.#backlog = backlog;
    this.#policy = policy;
    this.#events = events;
    this.#slice = context.round.slice;
    this.lines = new Lines(backlog);
    this.gate = new DeliveryGate(context, backlog.table, this);
  }

  wake(): void {
    if (this.#due === undefined) this.#context.round.add(this);
    this.#due = "dispatch";
  }

  takeTurn(): void {
    const due = this.#due;
    this.#due = undefined;
    if (due === "dispatch" || !this.gate.advance()) this.#dispatch();
  }

  /** A message that must be stored first needs no round of its own, if the mark can be moved past it right away. */
  onAdded(added: Row, withStoredWork: boolean, hasConsumers: boolean): void {
    const isGuarded = this.gate.onAdded(added, withStoredWork);
    if (!hasConsumers) return;
    if (isGuarded && this.#backlog.priorities !== 1 << added.priority) {
      this.#unstored ??= new Unstored(this.#context.store, this.gate);
      this.#unstored.add(added);
    }
    if (!isGuarded) this.wake();
    else if (this.#due === undefined) {
      this.#due = "cover";
      this.#context.round.add(this);
    }
  }

  onReady(consumer: Consumer): void {
    if (!consumer.inLine) this.lines.of(consumer).rowOf(consumer).push(consumer);
    consumer.inLine = true;
    for (const unit of consumer.waitingUnits ?? NO_UNITS) this.#backlog.units.review(unit);
    consumer.waitingUnits = undefined;
    this.wake();
  }

  /** A consumer that asks for all there is also gets the rest of the units that it holds. */
  onDraining(consumer: Consumer): void {
    const { table, units } = this.#backlog;
    this.#draining ??= new Set();
    const isNew = !this.#draining.has(consumer);
    this.#draining.add(consumer);
    for (const tag of isNew && units.any ? consumer.heldTags() : []) {
      if (table.find(consumer.sequenceOf(tag)!, row) && row.key !== undefined) units.review(units.of(row));
    }
    this.wake();
  }

  /** A prefetched message can overtake the retry of a failed one, so only a plain group is prefetched by default. */
  mayFollowUp({ holder, held, enlisted, isPlainGroup }: Unit<Consumer>): boolean {
    if (holder === undefined || holder.closed) return false;
    const prefetch = this.#policy.unitPrefetch ?? (isPlainGroup ? Number.POSITIVE_INFINITY : 1);
    return held - enlisted < prefetch || (this.#draining?.has(holder) ?? false);
  }

  onDrainEnded(consumer: Consumer): void {
    if (this.#draining?.delete(consumer) && this.#draining.size === 0) this.#draining = undefined;
  }

  /** Nothing is delivered until `onSynced` has been called as often. */
  suspend(): void {
    this.#waits++;
  }

  onSynced(): void {
    if (--this.#waits === 0) this.wake();
  }

  #dispatch(): void {
    if (this.#backlog.table.dropped || this.#waits > 0) return;
    this.#backlog.groups?.offers.flush();
    this.#slice.restart();
    for (let progress = true; progress && !this.#slice.isSpent; ) {
      progress = false;
      const lines = this.lines.all;
      for (let i = 0; i < lines.length; i++) if (this.#serve(lines[i]!)) progress = true;
    }
    this.gate.advance();
    if (this.#draining !== undefined) this.#answerDrains(this.#draining);
    if (this.#slice.isSpent) this.#context.clock.nextTurn(() => this.wake());
  }

  /** Delivers one message to this line, if that can be done now. */
  #serve(line: Line): boolean {
    const next = line.next();
    if (next === undefined || (this.paused && !next.isBrowser)) return false;
    const found = this.#find(line, next);
    if (found === DOES_NOT_FIT && line.gatherer !== undefined) this.#refuseTooLarge(line.gatherer, next);
    if (found !== FITS || !this.#isReady(line, next)) return false;
    if (!this.#isFollowing) line.cursor.pass(row);
    const consumer = obeysUnit(line, next) ? this.#chooseFor(this.#backlog.units.of(row), line, next) : next;
    const turns = line.rowOf(next);
    if (consumer === next && turns.size > 1) turns.push(turns.shift()!);
    this.#deliver(line, consumer);
    return true;
  }

  /** Told only when it has nothing else to do, so that one such message holds up no others and fails none. */
  #refuseTooLarge(gatherer: Gatherer, consumer: Consumer): void {
    const refusal = consumer.holdsNothing ? gatherer.refusal() : undefined;
    if (refusal === undefined) return;
    consumer.sink.onClosed(refusal);
    // The lines have changed under this round.
    this.wake();
  }

  /** A free unit goes back to the consumer that had it, if that one is ready. */
  #chooseFor({ holder, held }: Unit<Consumer>, line: Line, next: Consumer): Consumer {
    return held > 0 || (holder?.inLine && this.lines.of(holder) === line && holder.canTake()) ? holder! : next;
  }

  /** Moves the line to its first message, and reads that into `row`. */
  #find(line: Line, asker: Consumer): Verdict {
    while (!line.waiting && this.#waits === 0) {
      const { gatherer } = line;
      this.#isFollowing = gatherer?.isFollowing ?? false;
      if (gatherer !== undefined) this.#backlog.groups!.offers.flush();
      if (!(this.#isFollowing ? gatherer!.next(row) : this.#peek(line))) return DOES_NOT_FIT;
      const verdict = this.#judge(line, asker);
      if (verdict === FITS || verdict === LATER || (verdict === DOES_NOT_FIT && this.#isFollowing)) return verdict;
      if (verdict === DOES_NOT_FIT) line.cursor.pass(row);
      // Each line gets on by at least one message, however many lines share the slice.
      if (!this.#slice.step()) break;
    }
    return LATER;
  }

  #peek({ cursor }: Line): boolean {
    if (!this.#unstored?.any) return cursor.peek(row);
    // Segments that a forwarder has cut are not urgent, but hold their original's place.
    if (this.#policy.outbound !== undefined && cursor.peek(row) && row.priority === FOREMOST_PRIORITY) return true;
    return cursor.peek(row, this.#unstored.lacks) || cursor.peek(row);
  }

  #judge(line: Line, asker: Consumer): Verdict {
    const { clock, store } = this.#context;
    if (row.expiresAt !== 0 && row.expiresAt <= clock.now() && this.#policy.outbound?.whenExpired !== "always-forward")
      return this.#expire(line, row);
    if (row.sequence < this.gate.doubtfulBelow && deliveryCount(row) === 0) row.flags |= RowFlag.redelivered;
    if (line.refused?.has(row.sequence)) {
      if (this.#isFollowing) line.gatherer!.letGo();
      return DOES_NOT_FIT;
    }
    if (row.key !== undefined && !this.#isNextInUnit(line, asker)) return DOES_NOT_FIT;
    // A selector chooses a group by its first message.
    if (line.selector !== undefined && !this.#isFollowing) {
      if (!this.#locate(line)) return LATER;
      const { bytes, start, end } = store.bodies;
      if (!line.selector.matches(subject.reset(envelope.read(bytes, start, end), deliveryCount(row))))
        return DOES_NOT_FIT;
    }
    return line.gatherer === undefined ? FITS : this.#gather(line, line.gatherer);
  }

  #gather(line: Line, gatherer: Gatherer): Verdict {
    const { clock, limits } = this.#context;
    const isCutEnough = (line.get.truncate ?? Number.POSITIVE_INFINITY) <= limits.maxMessageSize;
    const result = gatherer.gather(row, clock.now(), isCutEnough ? Number.POSITIVE_INFINITY : limits.maxMessageSize);
    return result instanceof Row ? this.#expire(line, result) : result ? FITS : DOES_NOT_FIT;
  }

  #expire(line: Line, expired: Row): Verdict {
    const { chores, store } = this.#context;
    // It is left to the sweep, unless others wait behind it and consumers could then make no room.
    const canBePassed = expired.key === undefined && line.gatherer === undefined;
    if (canBePassed && expiryMustWait(expired, this.#policy, store.pressure)) return DOES_NOT_FIT;
    if (chores.areBehind) chores.whenDone(this.#wait(line));
    else this.#events.onExpired(expired);
    return line.waiting ? LATER : EXPIRED;
  }

  #isNextInUnit(line: Line, asker: Consumer): boolean {
    const { gatherer } = line;
    const obeys = obeysUnit(line, asker);
    if (gatherer?.governs(this.#backlog.units.of(row))) {
      if (!this.#isFollowing && !gatherer.allows(row, obeys)) return false;
    } else if (obeys && row.has(RowFlag.blocked)) {
      return false;
    }
    return !obeys || this.#unitAllows(line, asker);
  }

  /** A message of a unit that is partly out can go only to the holder, and waits apart if that cannot take it. */
  #unitAllows(line: Line, asker: Consumer): boolean {
    const { units } = this.#backlog;
    const unit = units.of(row);
    if (unit.held === 0) return true;
    const holder = this.mayFollowUp(unit) ? unit.holder : undefined;
    if (holder !== undefined && this.lines.of(holder) !== line) return false;
    if (holder === asker || holder?.canTake()) return true;
    units.withdraw(unit);
    if (holder !== undefined) holder.waitingUnits = (holder.waitingUnits ?? new Set<Unit<Consumer>>()).add(unit);
    return false;
  }

  /** Whether `row` is stored and its body at hand. If not, the queue is woken when that may have changed. */
  #isReady(line: Line, consumer: Consumer): boolean {
    const parcel = line.gatherer?.parcel;
    if (!this.#isStored(line, consumer, parcel === undefined ? row : this.#lastToBeStored(parcel))) return false;
    return (line.selector !== undefined && !this.#isFollowing) || this.#locate(line);
  }

  #isStored(line: Line, consumer: Consumer, stored: Row): boolean {
    const { gate } = this;
    const { sequence } = stored;
    if (!consumer.isBrowser) {
      if (sequence >= gate.reached) gate.reached = sequence + 1;
      return sequence < gate.openBelow || !gate.guards(stored);
    }
    if (sequence < line.storedBelow || !gate.guards(stored)) return true;
    line.storedBelow = this.#backlog.table.nextSequence;
    this.#context.store.whenSynced({ onSynced: this.#wait(line) }, 0);
    return false;
  }

  #lastToBeStored({ sequences }: Parcel): Row {
    const { table } = this.#backlog;
    const isGuarded = (sequence: number) => table.find(sequence, segment) && this.gate.guards(segment);
    return sequences.toSorted((a, b) => b - a).some(isGuarded) ? segment : row;
  }

  #locate(line: Line): boolean {
    const { bodies, tables } = this.#context.store;
    const head = tables.headOf(row, firstPiece);
    if (bodies.locate(head)) return true;
    const { priority } = row;
    if (head !== row) bodies.fetch(tables.piecesOf(row), head.sequence, this.#wait(line));
    else bodies.fetch(this.#backlog.table, row.sequence, this.#wait(line), (later) => later.priority === priority);
    return false;
  }

  #wait(line: Line): Task {
    line.waiting = true;
    return () => {
      line.waiting = false;
      this.wake();
    };
  }

  #deliver({ gatherer, get }: Line, consumer: Consumer): void {
    const { table } = this.#backlog;
    const joined = gatherer?.parcel;
    this.#slice.step();
    gatherer?.onTaking(row);
    if (!consumer.isBrowser) {
      this.#handTo(consumer, row);
      if (joined !== undefined) {
        for (const sequence of joined.sequences.slice(1))
          if (table.find(sequence, segment)) this.#handTo(consumer, segment);
      }
      const isLastAttempt = row.has(RowFlag.suspect) && row.failures >= this.#policy.maxAttempts - 1;
      if (isLastAttempt && !gatherer?.hasMoreOf(row)) {
        this.#events.onLastAttempt(consumer, row.sequence);
      }
    }
    if (joined === undefined && get.truncate === undefined) {
      consumer.deliver(row, undefined);
      return;
    }
    const warning = consumer.isBrowser ? Reason.truncatedAndLeft : Reason.truncatedAndTaken;
    consumer.deliver(row, { table, joined, warning, limit: get.truncate ?? Number.POSITIVE_INFINITY });
  }

  #handTo(consumer: Consumer, given: Row): void {
    const backlog = this.#backlog;
    this.#context.history.note(Step.delivered, backlog.table, given.sequence, consumer.client.number, given.failures);
    backlog.hold(given, consumer);
  }

  #answerDrains(draining: ReadonlySet<Consumer>): void {
    for (const consumer of draining) {
      const isServed = !consumer.isHeldBack && (!this.paused || consumer.isBrowser);
      if (consumer.isStreaming || (isServed && this.#find(this.lines.of(consumer), consumer) !== DOES_NOT_FIT))
        continue;
      this.onDrainEnded(consumer);
      consumer.sink.onEmpty();
    }
  }
}

/** A selector may pick among the reports or the segments that merely share an id. */
function obeysUnit(line: Line, consumer: Consumer): boolean {
  return row.key !== undefined && !consumer.isBrowser && (line.selector === undefined || !isLoose(row));
}
