// Hands each of a queue's messages to the consumer whose turn it is.
// Invariant: a message that waits for a read or a sync is not overtaken in its line, and a drain waits for it.

import { coalesce, type Task } from "../base/clock.ts";
import { Slice } from "../base/slice.ts";
import { Envelope } from "../message/envelope.ts";
import { Subject } from "../selector/subject.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Backlog } from "./backlog.ts";
import type { Consumer } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import { DeliveryGate } from "./delivery-gate.ts";
import { type Line, Lines } from "./lines.ts";
import { deliveryCount } from "./outflow.ts";
import type { Policy } from "./policy.ts";
import type { Unit } from "./units.ts";

// What looking at a message for one line comes to.
const FITS = 0;
const DOES_NOT_FIT = 1;
const EXPIRED = 2;
const LATER = 3;

export interface DispatchEvents {
  /** Takes the message out of the queue. */
  onExpired(row: Row): void;
  onLastAttempt(consumer: Consumer, sequence: number): void;
}

const NO_UNITS: readonly Unit<Consumer>[] = [];

const row = new Row();
const firstPiece = new Row();
const envelope = new Envelope();
const subject = new Subject();

export class Dispatcher {
  readonly lines: Lines;
  readonly gate: DeliveryGate;
  readonly wake: Task;
  paused = false;
  readonly #context: RouterContext;
  readonly #backlog: Backlog<Consumer>;
  readonly #policy: Policy;
  readonly #events: DispatchEvents;
  readonly #slice: Slice;
  readonly #coverSoon: Task;
  readonly #draining = new Set<Consumer>();
  /** Rewrites and syncs that every line is waiting for. */
  #waits = 0;

  constructor(context: RouterContext, backlog: Backlog<Consumer>, policy: Policy, events: DispatchEvents) {
    this.#context = context;
    this.#backlog = backlog;
    this.#policy = policy;
    this.#events = events;
    this.#slice = new Slice(context.clock);
    this.lines = new Lines(backlog);
    this.wake = coalesce(context.clock, () => this.#dispatch());
    this.#coverSoon = coalesce(context.clock, () => this.gate.advance() || this.wake());
    this.gate = new DeliveryGate(context.store, backlog.table, context.clock, this.wake);
  }

  /** A message that must be stored first needs no round of its own, if the mark can be moved past it right away. */
  onAdded(added: Row, withStoredWork: boolean, hasConsumers: boolean): void {
    const isGuarded = this.gate.onAdded(added, withStoredWork);
    if (hasConsumers) (isGuarded ? this.#coverSoon : this.wake)();
  }

  onReady(consumer: Consumer): void {
    if (!consumer.inLine) this.lines.of(consumer).ready.push(consumer);
    consumer.inLine = true;
    for (const unit of consumer.waitingUnits ?? NO_UNITS) this.#backlog.units.review(unit);
    consumer.waitingUnits = undefined;
    this.wake();
  }

  /** A consumer that asks for all there is also gets the rest of the units that it holds. */
  onDraining(consumer: Consumer): void {
    const { table, units } = this.#backlog;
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
    return held - enlisted < prefetch || (this.#draining.size > 0 && this.#draining.has(holder));
  }

  onDrainEnded(consumer: Consumer): void {
    this.#draining.delete(consumer);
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
    this.#slice.restart();
    for (let progress = true; progress && !this.#slice.isSpent; ) {
      progress = false;
      const lines = this.lines.all;
      for (let i = 0; i < lines.length; i++) if (this.#serve(lines[i]!)) progress = true;
    }
    this.gate.advance();
    if (this.#draining.size > 0) this.#answerDrains();
    if (this.#slice.isSpent) this.#context.clock.nextTurn(this.wake);
  }

  /** Delivers one message to this line, if that can be done now. */
  #serve(line: Line): boolean {
    const next = line.next();
    if (next === undefined || (this.paused && !next.isBrowser) || this.#find(line, next) !== FITS) return false;
    if (!this.#isReady(line, next)) return false;
    line.cursor.pass(row);
    const consumer =
      row.key === undefined || next.isBrowser ? next : this.#chooseFor(this.#backlog.units.of(row), line, next);
    if (consumer === next && line.ready.size > 1) line.ready.push(line.ready.shift()!);
    this.#deliver(consumer);
    return true;
  }

  /** A free unit goes back to the consumer that had it, if that one is ready. */
  #chooseFor({ holder, held }: Unit<Consumer>, line: Line, next: Consumer): Consumer {
    return held > 0 || (holder?.inLine && this.lines.of(holder) === line && holder.canTake()) ? holder! : next;
  }

  /** Moves the line to its first message, and reads that into `row`. */
  #find(line: Line, asker: Consumer): typeof FITS | typeof DOES_NOT_FIT | typeof LATER {
    while (!line.waiting && this.#waits === 0) {
      if (!line.cursor.peek(row)) return DOES_NOT_FIT;
      const verdict = this.#judge(line, asker);
      if (verdict === FITS || verdict === LATER) return verdict;
      if (verdict === DOES_NOT_FIT) line.cursor.pass(row);
      // Each line gets on by at least one message, however many lines share the slice.
      if (!this.#slice.step()) break;
    }
    return LATER;
  }

  #judge(line: Line, asker: Consumer): typeof FITS | typeof DOES_NOT_FIT | typeof EXPIRED | typeof LATER {
    const { chores, clock, store } = this.#context;
    if (row.expiresAt !== 0 && row.expiresAt <= clock.now()) {
      if (chores.areBehind) chores.whenDone(this.#wait(line));
      else this.#events.onExpired(row);
      return line.waiting ? LATER : EXPIRED;
    }
    if (row.sequence < this.gate.doubtfulBelow && deliveryCount(row) === 0) row.flags |= RowFlag.redelivered;
    if (line.refused?.has(row.sequence)) return DOES_NOT_FIT;
    if (row.key !== undefined && !asker.isBrowser && !this.#unitAllows(line, asker)) return DOES_NOT_FIT;
    if (line.selector === undefined) return FITS;
    if (!this.#locate(line)) return LATER;
    const { bytes, start, end } = store.bodies;
    return line.selector.matches(subject.reset(envelope.read(bytes, start, end), deliveryCount(row)))
      ? FITS
      : DOES_NOT_FIT;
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
    const { gate } = this;
    const { sequence } = row;
    if (!consumer.isBrowser) {
      if (sequence >= gate.reached) gate.reached = sequence + 1;
      if (sequence >= gate.openBelow && gate.guards(row)) return false;
    } else if (sequence >= line.storedBelow && gate.guards(row)) {
      line.storedBelow = this.#backlog.table.nextSequence;
      this.#context.store.whenSynced({ onSynced: this.#wait(line) }, 0);
      return false;
    }
    return line.selector !== undefined || this.#locate(line);
  }

  #locate(line: Line): boolean {
    const { bodies, tables } = this.#context.store;
    const head = tables.headOf(row, firstPiece);
    if (bodies.locate(head)) return true;
    bodies.fetch(head === row ? this.#backlog.table : tables.piecesOf(row), head.sequence, this.#wait(line));
    return false;
  }

  #wait(line: Line): Task {
    line.waiting = true;
    return () => {
      line.waiting = false;
      this.wake();
    };
  }

  #deliver(consumer: Consumer): void {
    this.#slice.step();
    if (!consumer.isBrowser) {
      this.#backlog.hold(row, consumer);
      if (row.has(RowFlag.suspect) && row.failures >= this.#policy.maxAttempts - 1) {
        this.#events.onLastAttempt(consumer, row.sequence);
      }
    }
    consumer.deliver(row);
  }

  #answerDrains(): void {
    for (const consumer of this.#draining) {
      const isServed = !consumer.isHeldBack && (!this.paused || consumer.isBrowser);
      if (consumer.isStreaming || (isServed && this.#find(this.lines.of(consumer), consumer) !== DOES_NOT_FIT))
        continue;
      this.#draining.delete(consumer);
      consumer.sink.onEmpty();
    }
  }
}
