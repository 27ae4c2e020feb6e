// The latest things that happened to messages, as a ring of 32-byte events. Noting one allocates nothing.
// Only an arrival holds the message's id, as a hash. Later events name its row, and a reader joins the two.

import type { TurnClock } from "../../base/turn-clock.ts";
import { type Envelope, Property } from "../../message/envelope.ts";
import type { Table } from "../../store/table.ts";
import { FormerNames } from "./former-names.ts";
import { IdHash } from "./id-hash.ts";

export const Step = {
  // These hold an id.
  arrived: 1,
  staged: 2,
  refused: 3,
  dropped: 4,
  // These name a row.
  committed: 5,
  delivered: 6,
  acknowledged: 7,
  returned: 8,
  failed: 9,
  parked: 10,
  retried: 11,
  died: 12,
  discarded: 13,
  moved: 14,
  deleted: 15,
  // These befall every row of a table below a sequence.
  purged: 16,
  rolledBack: 17,
  destroyed: 18,
} as const;

export const NO_CLIENT = 0;
/** The numbers of clients share a word with the step. */
export const MOST_CLIENTS = 2 ** 26;

const EVENT_BYTES = 32;
const STEP_BITS = 5;
const LARGEST_COUNT = 2 ** 31 - 1;
const KEPT_REMARKS = 4096;

/** A reusable copy of one event. */
export class HistoryEvent {
  time = 0;
  step = 0;
  client = NO_CLIENT;
  table = 0;
  /** For an event that has no row, the number of its remark. */
  sequence = 0;
  /** The id's hash; for a commit, the table and row that were staged; otherwise a count and a remark's number. */
  first = 0;
  second = 0;
}

export class History {
  /** How many events there have been. */
  end = 0;
  readonly capacity: number;
  /** What those that have gone were called, by table id and by client number. */
  readonly formerTables = new FormerNames(this);
  readonly formerClients = new FormerNames(this);
  readonly #clock: TurnClock;
  readonly #id = new IdHash();
  #hasId = false;
  #sender = NO_CLIENT;
  /** Nothing is noted, and no memory taken, until a message with an id has come. */
  #isActive = false;
  #doubles = new Float64Array(0);
  #words = new Int32Array(0);
  #slot = 0;
  readonly #remarks: string[] = [""];
  #lastRemark = 0;

  constructor(clock: TurnClock, bytes: number) {
    this.#clock = clock;
    this.capacity = Math.floor(bytes / EVENT_BYTES);
  }

  /** The number of the oldest event that is still kept. */
  get start(): number {
    return Math.max(0, this.end - this.capacity);
  }

  /** Says which message the next calls of `noteArrival` and `noteLoss` are about. */
  identify(message: Envelope, sender: number): void {
    this.#hasId = message.has(Property.messageId) && this.capacity > 0;
    if (!this.#hasId) return;
    if (!this.#isActive) this.#activate();
    this.#id.readValue(message.bytes, message.startOf(Property.messageId));
    this.#sender = sender;
  }

  /** Comes just before the message is added to the table. */
  noteArrival(step: number, table: Table): void {
    if (this.#hasId) this.#write(step, this.#sender, table.id, table.nextSequence, this.#id.high, this.#id.low);
  }

  /** For a message that got into no queue. */
  noteLoss(step: number, remark: string): void {
    if (this.#hasId) this.#write(step, this.#sender, 0, this.#keep(remark), this.#id.high, this.#id.low);
  }

  /** Comes just before the staged row is added to the table. */
  noteCommit(staged: Table, sequence: number, table: Table): void {
    if (this.#isActive) this.#write(Step.committed, NO_CLIENT, table.id, table.nextSequence, staged.id, sequence);
  }

  note(step: number, table: Table, sequence: number, client: number, count: number): void {
    if (this.#isActive) this.#write(step, client, table.id, sequence, count, 0);
  }

  remark(step: number, table: Table, sequence: number, remark: string): void {
    if (this.#isActive) this.#write(step, NO_CLIENT, table.id, sequence, 0, this.#keep(remark));
  }

  /** Of the rows in this range that nobody holds. Its length is the event's count. */
  notePurge(table: Table, from: number, end: number): void {
    this.note(Step.purged, table, end, NO_CLIENT, Math.min(end - from, LARGEST_COUNT));
  }

  onTableGone(table: Table, name: string): void {
    if (!this.#isActive || table.nextSequence === 0) return;
    if (table.count > 0) this.note(Step.destroyed, table, table.nextSequence, NO_CLIENT, 0);
    this.formerTables.add(table.id, name);
  }

  onClientGone(client: number, name: string): void {
    if (this.#isActive) this.formerClients.add(client, name);
  }

  /** `number` is from `start` and before `end`. */
  read(number: number, event: HistoryEvent): void {
    const slot = number % this.capacity;
    const words = this.#words;
    event.time = this.#doubles[slot * 4]!;
    event.sequence = this.#doubles[slot * 4 + 1]!;
    event.step = words[slot * 8 + 4]! & ((1 << STEP_BITS) - 1);
    event.client = words[slot * 8 + 4]! >>> STEP_BITS;
    event.table = words[slot * 8 + 5]!;
    event.first = words[slot * 8 + 6]!;
    event.second = words[slot * 8 + 7]!;
  }

  /** Undefined if there was none, or it has been forgotten. */
  remarkOf(number: number): string | undefined {
    return number > 0 && this.#lastRemark - number < KEPT_REMARKS ? this.#remarks[number % KEPT_REMARKS] : undefined;
  }

  #write(step: number, client: number, table: number, sequence: number, first: number, second: number): void {
    const slot = this.#slot;
    const doubles = this.#doubles;
    const words = this.#words;
    doubles[slot * 4] = this.#clock.now();
    doubles[slot * 4 + 1] = sequence;
    words[slot * 8 + 4] = step | (client << STEP_BITS);
    words[slot * 8 + 5] = table;
    words[slot * 8 + 6] = first;
    words[slot * 8 + 7] = second;
    this.#slot = slot + 1 === this.capacity ? 0 : slot + 1;
    this.end++;
  }

  #keep(remark: string): number {
    const remarks = this.#remarks;
    if (remarks[this.#lastRemark % KEPT_REMARKS] !== remark) remarks[++this.#lastRemark % KEPT_REMARKS] = remark;
    return this.#lastRemark;
  }

  #activate(): void {
    this.#isActive = true;
    this.#doubles = new Float64Array(this.capacity * 4);
    this.#words = new Int32Array(this.#doubles.buffer);
  }
}
