// The lines in which a queue's consumers wait. Those who ask for the same share one, and with it a cursor.

import { Fifo } from "../base/fifo.ts";
import type { Selector } from "../selector/selector.ts";
import { NOT_ON_OFFER, RowFlag } from "../store/row.ts";
import type { Backlog } from "./backlog.ts";
import type { Consumer } from "./consumer.ts";
import { Cursor } from "./cursor.ts";
import { Gatherer } from "./groups/gatherer.ts";
import { modeOf } from "./groups/get-mode.ts";
import type { GetOptions } from "./shard.ts";

/** A client that attaches for each message would otherwise scan a deep queue each time. */
const IDLE_LINES_KEPT = 16;

export class Line {
  readonly cursor: Cursor;
  readonly selector: Selector | undefined;
  readonly get: GetOptions;
  /** Set if it has get options. */
  readonly gatherer: Gatherer | undefined;
  /** What those who share it have in common; undefined for a line of one. */
  readonly key: string | undefined;
  /** In the order of their turns. */
  readonly ready = new Fifo<Consumer>();
  /** Those who are served only while `ready` is empty. Made when the first comes. */
  #standing: Fifo<Consumer> | undefined;
  members = 0;
  /** Its index among those that have members. */
  place = 0;
  /** For a line of one: the messages that its consumer has asked never to see again. */
  refused: Set<number> | undefined;
  /** For a browser: the messages below this sequence are known to be stored. */
  storedBelow = 0;
  /** Its next message waits for a read or a sync. */
  waiting = false;
  /** Those that have left and still stand in `ready`, where finding each at once would take a scan. */
  #gone: Set<Consumer> | undefined;

  constructor(
    backlog: Backlog<Consumer>,
    selector: Selector | undefined,
    get: GetOptions,
    key: string | undefined,
    isBrowser: boolean,
  ) {
    const mode = modeOf(get.options);
    // With either, it is the dispatcher that judges whether a row must wait for its unit.
    const hidden = mode === undefined && selector === undefined ? NOT_ON_OFFER : NOT_ON_OFFER & ~RowFlag.blocked;
    this.cursor = isBrowser ? new Cursor(backlog, RowFlag.held | RowFlag.delayed) : backlog.openCursor(hidden);
    this.selector = selector;
    this.get = get;
    this.gatherer = mode && new Gatherer(backlog.indexGroups(), backlog.table, mode, isBrowser);
    this.key = key;
  }

  /** A consumer that cannot take a message leaves the line, and joins again when it can. */
  next(): Consumer | undefined {
    return this.#firstOf(this.ready) ?? (this.#standing && this.#firstOf(this.#standing));
  }

  /** Where the consumer waits for its turn. */
  rowOf(consumer: Consumer): Fifo<Consumer> {
    if (!consumer.standsBy) return this.ready;
    this.#standing ??= new Fifo();
    return this.#standing;
  }

  #firstOf(ready: Fifo<Consumer>): Consumer | undefined {
    for (let consumer = ready.first; consumer !== undefined; consumer = ready.first) {
      if (!this.#gone?.delete(consumer)) {
        if (consumer.canTake()) return consumer;
        consumer.inLine = false;
      }
      ready.shift();
    }
    return undefined;
  }

  /** For one that is in `ready`, and will never be in this line again. */
  dismiss(consumer: Consumer): void {
    const gone = (this.#gone ?? new Set<Consumer>()).add(consumer);
    this.#gone = gone;
    if (gone.size * 2 < this.ready.size + (this.#standing?.size ?? 0)) return;
    for (const row of [this.ready, this.#standing]) row?.keepOnly((waiting) => !gone.has(waiting));
    this.#gone = undefined;
  }
}

export class Lines {
  /** Those that have members. */
  readonly all: Line[] = [];
  readonly #backlog: Backlog<Consumer>;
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

  join(consumer: Consumer, selector: Selector | undefined, get: GetOptions): void {
    const wish = `${get.options.toSorted()} ${get.truncate} ${selector?.text}`;
    // In logical order a line follows one group for one consumer, so it can be handed on but not shared.
    const isTaken = get.options.includes("logical-order") && Boolean(this.#shared.get(wish)?.members);
    const key = consumer.isBrowser || isTaken ? undefined : wish;
    const line =
      (key !== undefined && this.#shared.get(key)) || new Line(this.#backlog, selector, get, key, consumer.isBrowser);
    this.#idle.delete(line);
    if (key !== undefined) this.#shared.set(key, line);
    this.#enter(consumer, line);
  }

  /** Gives the consumer a line of its own if it has none yet. */
  refuse(consumer: Consumer, sequence: number): void {
    const { refused, selector, get, key, gatherer } = this.of(consumer);
    gatherer?.letGo();
    if (key !== undefined) {
      this.leave(consumer);
      this.#enter(consumer, new Line(this.#backlog, selector, get, undefined, false));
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
    if (consumer.inLine) line.dismiss(consumer);
    consumer.inLine = false;
    if (--line.members > 0) return;
    const last = this.all.pop()!;
    if (last !== line) this.all[line.place] = Object.assign(last, { place: line.place });
    line.gatherer?.letGo();
    if (line.key === undefined) this.#close(line);
    else this.#idle.add(line);
    const [oldest] = this.#idle;
    if (this.#idle.size > IDLE_LINES_KEPT) this.#close(oldest!);
  }

  #close(line: Line): void {
    this.#idle.delete(line);
    if (line.key !== undefined) this.#shared.delete(line.key);
    this.#backlog.closeCursor(line.cursor);
    line.gatherer?.close();
  }

  #enter(consumer: Consumer, line: Line): void {
    this.#byConsumer.set(consumer, line);
    if (line.members++ === 0) line.place = this.all.push(line) - 1;
  }
}
