// The lines in which a queue's consumers wait. Those with the same selector share one, and with it a cursor.

import { Fifo } from "../base/fifo.ts";
import type { Selector } from "../selector/selector.ts";
import { NOT_ON_OFFER, RowFlag } from "../store/row.ts";
import type { Backlog } from "./backlog.ts";
import type { Consumer } from "./consumer.ts";
import { Cursor } from "./cursor.ts";

/** A client that attaches for each message would otherwise scan a deep queue each time. */
const IDLE_LINES_KEPT = 16;

export class Line {
  readonly cursor: Cursor;
  readonly selector: Selector | undefined;
  /** In the order of their turns. */
  readonly ready = new Fifo<Consumer>();
  members = 0;
  /** Its index among those that have members. */
  place = 0;
  /** For a line of one: the messages that its consumer has asked never to see again. */
  refused: Set<number> | undefined;
  /** For a browser: the messages below this sequence are known to be stored. */
  storedBelow = 0;
  /** Its next message waits for a read or a sync. */
  waiting = false;

  constructor(cursor: Cursor, selector: Selector | undefined) {
    this.cursor = cursor;
    this.selector = selector;
  }

  /** A consumer that cannot take a message leaves the line, and joins again when it can. */
  next(): Consumer | undefined {
    const { ready } = this;
    for (let consumer = ready.first; consumer !== undefined; consumer = ready.first) {
      if (consumer.canTake()) return consumer;
      consumer.inLine = false;
      ready.shift();
    }
    return undefined;
  }
}

export class Lines {
  /** Those that have members. */
  readonly all: Line[] = [];
  readonly #backlog: Backlog<Consumer>;
  /** By selector. */
  readonly #shared = new Map<string, Line>();
  /** The shared ones with no members, oldest first. */
  readonly #idle = new Set<Line>();
  readonly #byConsumer = new Map<Consumer, Line>();

  constructor(backlog: Backlog<Consumer>) {
    this.#backlog = backlog;
  }

  of(consumer: Consumer): Line {
    return this.#byConsumer.get(consumer)!;
  }

  get consumers(): Consumer[] {
    return [...this.#byConsumer.keys()];
  }

  join(consumer: Consumer, selector: Selector | undefined): void {
    if (consumer.isBrowser) {
      this.#enter(consumer, new Line(new Cursor(this.#backlog, RowFlag.held | RowFlag.delayed), selector));
      return;
    }
    const text = selector?.text ?? "";
    const line = this.#shared.get(text) ?? new Line(this.#backlog.openCursor(NOT_ON_OFFER), selector);
    this.#idle.delete(line);
    this.#shared.set(text, line);
    this.#enter(consumer, line);
  }

  /** Gives the consumer a line of its own if it has none yet. */
  refuse(consumer: Consumer, sequence: number): void {
    const { refused, selector } = this.of(consumer);
    if (refused === undefined) {
      this.leave(consumer);
      this.#enter(consumer, new Line(this.#backlog.openCursor(NOT_ON_OFFER), selector));
      consumer.resume();
    }
    const { table } = this.#backlog;
    const isMostlyGone = refused !== undefined && refused.size > 2 * table.count + 1024;
    const kept = isMostlyGone ? new Set([...refused].filter((earlier) => table.has(earlier))) : refused;
    this.of(consumer).refused = (kept ?? new Set<number>()).add(sequence);
  }

  leave(consumer: Consumer): void {
    const line = this.of(consumer);
    this.#byConsumer.delete(consumer);
    if (consumer.inLine) line.ready.remove(consumer);
    consumer.inLine = false;
    if (--line.members > 0) return;
    const last = this.all.pop()!;
    if (last !== line) this.all[line.place] = Object.assign(last, { place: line.place });
    if (line.refused !== undefined) this.#backlog.closeCursor(line.cursor);
    else if (!consumer.isBrowser) this.#idle.add(line);
    if (this.#idle.size <= IDLE_LINES_KEPT) return;
    const [oldest] = this.#idle;
    this.#idle.delete(oldest!);
    this.#shared.delete(oldest!.selector?.text ?? "");
    this.#backlog.closeCursor(oldest!.cursor);
  }

  #enter(consumer: Consumer, line: Line): void {
    this.#byConsumer.set(consumer, line);
    if (line.members++ === 0) line.place = this.all.push(line) - 1;
  }
}
