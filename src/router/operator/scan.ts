// Looks through a queue for an operator, in slices and without changing anything.

import { Slice } from "../../base/slice.ts";
import { Envelope, Property } from "../../message/envelope.ts";
import type { Selector } from "../../selector/selector.ts";
import { Subject } from "../../selector/subject.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import type { RouterContext } from "../context.ts";
import { deliveryCount } from "../outflow.ts";
import { IdHash } from "../trace/id-hash.ts";

export type MessageState = "ready" | "held" | "scheduled" | "retrying" | "pending" | "blocked" | "parked";

export interface Criteria {
  readonly state?: MessageState | undefined;
  readonly selector?: Selector | undefined;
  /** The forms that its id may have. */
  readonly ids?: readonly IdHash[] | undefined;
  readonly test?: ((message: Envelope) => boolean) | undefined;
}

/** A step is so short that only time should end a slice. */
const MOST_STEPS = 50_000;

const firstPiece = new Row();
const subject = new Subject();
const id = new IdHash();

export function stateOf(row: Row, now: number): MessageState {
  if (row.has(RowFlag.held)) return "held";
  if (row.has(RowFlag.parked)) return "parked";
  // A pause of insertion hides messages as a due time does.
  if (row.has(RowFlag.delayed) && row.dueAt <= now) return "pending";
  if (row.has(RowFlag.delayed)) return row.failures > 0 ? "retrying" : "scheduled";
  return row.has(RowFlag.blocked) ? "blocked" : "ready";
}

export class Scan {
  /** The row that is being visited. */
  readonly row = new Row();
  /** Where it goes on. */
  next: number;
  readonly #context: RouterContext;
  readonly #table: Table;
  readonly #criteria: Criteria;
  /** What arrives meanwhile is left out, so that it ends. */
  readonly #end: number;
  readonly #message = new Envelope();

  constructor(context: RouterContext, table: Table, criteria: Criteria = {}, from = 0) {
    this.#context = context;
    this.#table = table;
    this.#criteria = criteria;
    this.#end = table.nextSequence;
    this.next = from;
  }

  get isDone(): boolean {
    return this.next >= this.#end || this.#table.dropped;
  }

  /** Visits the matches among the next `mostRows` rows, until the visitor returns false. */
  rows(visit: (row: Row) => boolean, mostRows = Number.POSITIVE_INFINITY): Promise<void> {
    const { selector, ids, test } = this.#criteria;
    return this.#run((selector ?? ids ?? test) !== undefined, visit, mostRows);
  }

  /** As `rows`, with each message's head or first piece, which is only borrowed. */
  messages(visit: (row: Row, message: Envelope) => boolean, mostRows = Number.POSITIVE_INFINITY): Promise<void> {
    return this.#run(true, visit, mostRows);
  }

  async #run(reads: boolean, visit: (row: Row, message: Envelope) => boolean, mostRows: number): Promise<void> {
    const { clock, store } = this.#context;
    const { row } = this;
    const { state } = this.#criteria;
    const table = this.#table;
    const slice = new Slice(clock, MOST_STEPS);
    for (let left = mostRows; left > 0 && !this.isDone; ) {
      if (!slice.step()) {
        await new Promise<void>((resume) => clock.nextTurn(resume));
        slice.restart();
      } else if (!table.seek(this.next, row) || row.sequence >= this.#end) {
        this.next = this.#end;
      } else {
        const isInState = state === undefined || stateOf(row, clock.now()) === state;
        const head = store.tables.headOf(row, firstPiece);
        if (isInState && reads && !store.bodies.locate(head)) {
          const stored = head === row ? table : store.tables.piecesOf(row);
          await new Promise<void>((resume) => store.bodies.fetch(stored, head.sequence, resume));
          continue;
        }
        this.next = row.sequence + 1;
        left--;
        if (isInState && (!reads || this.#readAndMatch()) && !visit(row, this.#message)) break;
      }
    }
    if (!table.seek(this.next, row) || row.sequence >= this.#end) this.next = this.#end;
  }

  #readAndMatch(): boolean {
    const { bytes, start, end } = this.#context.store.bodies;
    const { selector, ids, test } = this.#criteria;
    const message = this.#message.read(bytes, start, end);
    if (ids !== undefined) {
      if (!message.has(Property.messageId)) return false;
      id.readValue(bytes, message.startOf(Property.messageId));
      if (!ids.some(({ high, low }) => high === id.high && low === id.low)) return false;
    }
    if (selector !== undefined && !selector.matches(subject.reset(message, deliveryCount(this.row)))) return false;
    return test === undefined || test(message);
  }
}

/** Resolves to undefined if the message is gone. */
export async function readMessage<T>(
  context: RouterContext,
  table: Table,
  sequence: number,
  read: (row: Row, message: Envelope) => T,
): Promise<T | undefined> {
  let result: T | undefined;
  await new Scan(context, table, {}, sequence).messages((row, message) => {
    if (row.sequence === sequence) result = read(row, message);
    return false;
  }, 1);
  return result;
}
