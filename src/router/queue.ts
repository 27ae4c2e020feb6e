// A queue: hands its first eligible message to the consumer whose turn it is, and takes back what is not accepted.
// Invariant: a message that waits for a read or a sync is not overtaken.

import { coalesce, type Task } from "../base/clock.ts";
import { Fifo } from "../base/fifo.ts";
import { MAX_FAILURES, Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import { Consumer, type ConsumerHost, deliveryCount } from "./consumer.ts";
import type { MessageHome, RouterContext } from "./context.ts";
import { Cursor } from "./cursor.ts";
import { DeliveryGate } from "./delivery-gate.ts";
import type { Abandon, ConsumerSink, DestinationKind, Return } from "./shard.ts";

const MESSAGES_PER_SLICE = 4096;

/** The consumers that share a cursor, in the order of their turns. */
interface Line {
  readonly cursor: Cursor;
  readonly ready: Fifo<Consumer>;
}

export interface QueueOptions {
  readonly address: string;
  /** True for the dead message queue, where nothing can die again. */
  readonly isLastResort?: boolean;
  readonly onConsumerLeft?: Task;
}

const row = new Row();
const firstPiece = new Row();

export class Queue implements ConsumerHost, MessageHome {
  readonly table: Table;
  readonly address: string;
  readonly #context: RouterContext;
  readonly #options: QueueOptions;
  readonly #gate: DeliveryGate;
  readonly #wake: Task;
  /** The first is for all who have refused nothing; each of the others belongs to one consumer. */
  readonly #lines: Line[];
  readonly #lineOf = new Map<Consumer, Line>();
  readonly #draining = new Set<Consumer>();
  /** Reads, rewrites and syncs that deliveries are waiting for. */
  #waits = 0;

  constructor(context: RouterContext, table: Table, options: QueueOptions) {
    this.#context = context;
    this.table = table;
    this.address = options.address;
    this.#options = options;
    this.#wake = coalesce(context.clock, () => this.#dispatch());
    this.#gate = new DeliveryGate(context.store, table, context.clock, this.#wake);
    this.#lines = [{ cursor: new Cursor(table), ready: new Fifo() }];
  }

  add(message: Row): void {
    this.#context.store.tables.add(this.table, message);
    if (message.has(RowFlag.persistent)) this.#gate.persistentBelow = this.table.nextSequence;
    if (this.#lineOf.size > 0) this.#wake();
  }

  attach(kind: DestinationKind, sink: ConsumerSink): Consumer {
    const consumer = new Consumer(this.#context, this, kind, sink);
    this.#lineOf.set(consumer, this.#lines[0]!);
    return consumer;
  }

  /** For a clean stop, once every consumer has gone. */
  prepareToStop(): void {
    if (this.#lineOf.size === 0) this.#gate.retract();
  }

  onReady(consumer: Consumer): void {
    if (!consumer.inLine) this.#lineOf.get(consumer)!.ready.push(consumer);
    consumer.inLine = true;
    this.#wake();
  }

  onDraining(consumer: Consumer): void {
    this.#draining.add(consumer);
    this.#wake();
  }

  accept(sequence: number): void {
    if (this.table.find(sequence, row)) this.#context.store.tables.remove(this.table, row);
  }

  reject(sequence: number, reason: string | undefined): void {
    if (!this.table.find(sequence, row)) return;
    if (this.#options.isLastResort) {
      this.#context.store.tables.remove(this.table, row);
      this.#context.countDiscards("rejected-dead-message", 1);
    } else {
      row.failures++;
      this.#context.deadLetter(this, row, "A consumer rejected the message.", reason);
    }
  }

  giveBack(consumer: Consumer, sequence: number, { failed, notHere, annotations }: Return): void {
    if (notHere) this.#privateLine(consumer).cursor.refused.add(sequence);
    if (annotations === undefined || annotations.size === 0) {
      this.#putBack(sequence, failed ? "fail" : "release");
      return;
    }
    this.#waits++;
    this.#context.rewrite(this.table, sequence, { annotations }, (edited) => {
      if (edited !== undefined) this.#context.store.tables.update(this.table, edited);
      this.#putBack(sequence, failed ? "fail" : "release");
      this.onSynced();
    });
  }

  detach(consumer: Consumer, unsettled: readonly number[], how: Abandon): void {
    this.#leaveLine(consumer);
    this.#lineOf.delete(consumer);
    this.#draining.delete(consumer);
    this.#options.onConsumerLeft?.();
    if (!this.table.dropped) for (const sequence of unsettled) this.#putBack(sequence, how);
  }

  /** Ends one of the waits. */
  readonly onSynced = (): void => {
    if (--this.#waits === 0) this.#wake();
  };

  #putBack(sequence: number, how: Abandon): void {
    const { store, maxAttempts } = this.#context;
    if (!this.table.find(sequence, row)) return;
    if (how === "fail") row.failures = Math.min(MAX_FAILURES, row.failures + 1);
    if (how === "mark") row.flags |= RowFlag.redelivered;
    if (how === "fail" && row.failures >= maxAttempts && !this.#options.isLastResort) {
      this.#context.deadLetter(this, row, `Its delivery failed ${row.failures} times.`);
      return;
    }
    row.flags &= ~RowFlag.held;
    for (const { cursor } of this.#lines) cursor.offer(sequence);
    if (how === "release" || !row.has(RowFlag.persistent)) {
      this.table.rewrite(row);
      this.#wake();
      return;
    }
    // The count is stored before the next attempt, or a message that brings the broker down would never run out.
    store.tables.update(this.table, row);
    this.#waits++;
    store.whenSynced(this, 0);
  }

  #dispatch(): void {
    const lines = this.#lines;
    if (this.table.dropped) return;
    let budget = MESSAGES_PER_SLICE;
    for (let progress = true; progress && budget > 0 && this.#waits === 0; ) {
      progress = false;
      for (let i = 0; i < lines.length && this.#waits === 0; i++) {
        if (!this.#serve(lines[i]!)) continue;
        progress = true;
        budget--;
      }
    }
    this.#gate.advance();
    if (budget <= 0) this.#context.clock.nextTurn(this.#wake);
    else if (this.#draining.size > 0 && this.#waits === 0) this.#answerDrains();
  }

  /** Deals with one message for this line. False if there is none that can be dealt with now. */
  #serve({ cursor, ready }: Line): boolean {
    const consumer = nextInLine(ready);
    if (consumer === undefined || !cursor.peek(row)) return false;
    const { bodies, tables } = this.#context.store;
    const gate = this.#gate;
    const { sequence } = row;
    if (row.expiresAt !== 0 && row.expiresAt <= this.#context.clock.now()) {
      tables.remove(this.table, row);
      this.#context.countDiscards("expired", 1);
      return true;
    }
    if (sequence >= gate.reached) gate.reached = sequence + 1;
    if (row.has(RowFlag.persistent) && sequence >= gate.openBelow) return false;
    const pieces = row.has(RowFlag.pieces) ? tables.piecesOf(row) : undefined;
    const head = pieces?.find(0, firstPiece) ? firstPiece : row;
    if (!bodies.locate(head)) {
      this.#waits++;
      bodies.fetch(pieces ?? this.table, head.sequence, this.onSynced);
      return false;
    }

    cursor.pass(sequence);
    if (sequence < gate.doubtfulBelow && deliveryCount(row) === 0) row.flags |= RowFlag.redelivered;
    row.flags |= RowFlag.held;
    this.table.rewrite(row);
    if (ready.size > 1) ready.push(ready.shift()!);
    consumer.deliver(row);
    return true;
  }

  #answerDrains(): void {
    for (const consumer of this.#draining) {
      if (consumer.isStreaming || this.#lineOf.get(consumer)!.cursor.peek(row)) continue;
      this.#draining.delete(consumer);
      consumer.sink.onEmpty();
    }
  }

  #privateLine(consumer: Consumer): Line {
    const current = this.#lineOf.get(consumer)!;
    if (current !== this.#lines[0]) return current;
    const line = { cursor: new Cursor(this.table), ready: new Fifo<Consumer>() };
    this.#leaveLine(consumer);
    this.#lines.push(line);
    this.#lineOf.set(consumer, line);
    this.onReady(consumer);
    return line;
  }

  #leaveLine(consumer: Consumer): void {
    const line = this.#lineOf.get(consumer)!;
    if (consumer.inLine) line.ready.remove(consumer);
    consumer.inLine = false;
    if (line !== this.#lines[0]) this.#lines.splice(this.#lines.indexOf(line), 1);
  }
}

/** A consumer that cannot take a message leaves the line, and joins again when it can. */
function nextInLine(ready: Fifo<Consumer>): Consumer | undefined {
  for (let consumer = ready.first; consumer !== undefined; consumer = ready.first) {
    if (consumer.canTake()) return consumer;
    consumer.inLine = false;
    ready.shift();
  }
  return undefined;
}
