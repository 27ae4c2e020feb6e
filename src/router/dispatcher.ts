// Hands each of a queue's messages to the consumer whose turn it is.
// Invariant: a message that waits for a read or a sync is not overtaken in its line, and a drain waits for it.

import { coalesce, type Task } from "../base/clock.ts";
import { Envelope } from "../message/envelope.ts";
import { Subject } from "../selector/subject.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Backlog } from "./backlog.ts";
import type { Consumer } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import { DeliveryGate } from "./delivery-gate.ts";
import { FollowUps } from "./follow-ups.ts";
import { type Line, Lines } from "./lines.ts";
import { deliveryCount } from "./outflow.ts";
import type { Policy } from "./policy.ts";
import type { Unit } from "./units.ts";

const ROWS_PER_SLICE = 4096;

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

const row = new Row();
const firstPiece = new Row();
const envelope = new Envelope();
const subject = new Subject();

export class Dispatcher {
  readonly lines: Lines;
  readonly gate: DeliveryGate;
  readonly followUps: FollowUps;
  readonly wake: Task;
  paused = false;
  readonly #context: RouterContext;
  readonly #backlog: Backlog<Consumer>;
  readonly #policy: Policy;
  readonly #events: DispatchEvents;
  readonly #draining = new Set<Consumer>();
  /** Rewrites and syncs that every line is waiting for. */
  #waits = 0;
  #budget = 0;

  constructor(context: RouterContext, backlog: Backlog<Consumer>, policy: Policy, events: DispatchEvents) {
    this.#context = context;
    this.#backlog = backlog;
    this.#policy = policy;
    this.#events = events;
    this.lines = new Lines(backlog);
    this.wake = coalesce(context.clock, () => this.#dispatch());
    this.followUps = new FollowUps(context.clock, backlog, policy, this.#draining, this.wake);
    this.gate = new DeliveryGate(context.store, backlog.table, context.clock, this.wake);
  }

  onReady(consumer: Consumer): void {
    if (!consumer.inLine) this.lines.of(consumer).ready.push(consumer);
    consumer.inLine = true;
    this.wake();
  }

  onDraining(consumer: Consumer): void {
    this.#draining.add(consumer);
    this.followUps.onDraining(consumer);
    this.wake();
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
    this.#budget = ROWS_PER_SLICE;
    if (this.followUps.due.size > 0 && !this.paused) this.#followUp();
    for (let progress = true; progress && this.#budget > 0; ) {
      progress = false;
      const lines = this.lines.all;
      for (let i = 0; i < lines.length; i++) if (this.#serve(lines[i]!)) progress = true;
    }
    this.gate.advance();
    if (this.#draining.size > 0) this.#answerDrains();
    if (this.#budget <= 0) this.#context.clock.nextTurn(this.wake);
  }

  /** Delivers one message to this line, if that can be done now. */
  #serve(line: Line): boolean {
    const next = line.next();
    if (next === undefined || (this.paused && !next.isBrowser) || this.#find(line) !== FITS) return false;
    if (!this.#isReady(line, next)) return false;
    line.cursor.pass(row);
    const usual = row.key === undefined || next.isBrowser ? undefined : this.#backlog.units.of(row).holder;
    const consumer = usual?.inLine && this.lines.of(usual) === line && usual.canTake() ? usual : next;
    if (consumer === next && line.ready.size > 1) line.ready.push(line.ready.shift()!);
    this.#deliver(consumer);
    return true;
  }

  /** Moves the line to its first message, and reads that into `row`. */
  #find(line: Line): typeof FITS | typeof DOES_NOT_FIT | typeof LATER {
    while (!line.waiting && this.#waits === 0) {
      if (!line.cursor.peek(row)) return DOES_NOT_FIT;
      const verdict = this.#judge(line);
      if (verdict === FITS || verdict === LATER) return verdict;
      if (verdict === DOES_NOT_FIT) line.cursor.pass(row);
      // Each line gets on by at least one message, however many lines share the slice.
      if (--this.#budget <= 0) break;
    }
    return LATER;
  }

  #judge(line: Line): typeof FITS | typeof DOES_NOT_FIT | typeof EXPIRED | typeof LATER {
    const { chores, clock, store } = this.#context;
    if (row.expiresAt !== 0 && row.expiresAt <= clock.now()) {
      if (chores.areBehind) chores.whenDone(this.#wait(line));
      else this.#events.onExpired(row);
      return line.waiting ? LATER : EXPIRED;
    }
    if (row.sequence < this.gate.doubtfulBelow && deliveryCount(row) === 0) row.flags |= RowFlag.redelivered;
    if (line.refused?.has(row.sequence)) return DOES_NOT_FIT;
    if (line.selector === undefined) return FITS;
    if (!this.#locate(line)) return LATER;
    const { bytes, start, end } = store.bodies;
    return line.selector.matches(subject.reset(envelope.read(bytes, start, end), deliveryCount(row)))
      ? FITS
      : DOES_NOT_FIT;
  }

  /** Whether `row` is stored and its body at hand. If not, the queue is woken when that may have changed. */
  #isReady(line: Line, consumer: Consumer): boolean {
    const { gate } = this;
    const { sequence } = row;
    if (!consumer.isBrowser) {
      if (sequence >= gate.reached) gate.reached = sequence + 1;
      if (sequence >= gate.openBelow && row.has(RowFlag.persistent)) return false;
    } else if (sequence >= line.storedBelow && row.has(RowFlag.persistent)) {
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
    this.#budget--;
    if (!consumer.isBrowser) {
      this.#backlog.hold(row, consumer);
      if (row.has(RowFlag.suspect) && row.failures >= this.#policy.maxAttempts - 1) {
        this.#events.onLastAttempt(consumer, row.sequence);
      }
    }
    consumer.deliver(row);
  }

  #followUp(): void {
    for (const unit of this.followUps.due) {
      let verdict: number = FITS;
      while (verdict === FITS || verdict === EXPIRED) verdict = this.#followUpOnce(unit);
      if (verdict === DOES_NOT_FIT) this.followUps.due.delete(unit);
    }
  }

  #followUpOnce(unit: Unit<Consumer>): number {
    if (!this.followUps.allows(unit)) return DOES_NOT_FIT;
    const holder = unit.holder!;
    const line = this.lines.of(holder);
    if (this.#budget <= 0 || this.#waits > 0 || line.waiting || !holder.canTake()) return LATER;
    if (!this.#backlog.units.peekFree(unit, row) || row.has(RowFlag.delayed | RowFlag.parked)) return DOES_NOT_FIT;
    const verdict = this.#judge(line);
    if (verdict === EXPIRED) this.#budget--;
    if (verdict !== FITS) return verdict;
    if (!this.#isReady(line, holder)) return LATER;
    this.#deliver(holder);
    return FITS;
  }

  #answerDrains(): void {
    for (const consumer of this.#draining) {
      const isServed = !consumer.isHeldBack && (!this.paused || consumer.isBrowser);
      if (consumer.isStreaming || (isServed && this.#hasMoreFor(consumer))) continue;
      this.#draining.delete(consumer);
      consumer.sink.onEmpty();
    }
  }

  #hasMoreFor(consumer: Consumer): boolean {
    for (const { holder } of this.followUps.due) if (holder === consumer) return true;
    return this.#find(this.lines.of(consumer)) !== DOES_NOT_FIT;
  }
}
