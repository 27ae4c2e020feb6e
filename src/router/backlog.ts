// The messages of one queue and which of them are on offer: not held, delayed, blocked or parked.
// Every change to that goes through here, and is passed on to the cursors.

import { NOT_ON_OFFER, Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import { Cursor, type Lanes } from "./cursor.ts";
import { factsOf, JsonNote } from "./facts.ts";
import { GroupIndex } from "./groups/group-index.ts";
import type { OfferEvents } from "./groups/offers.ts";
import { Schedule } from "./schedule.ts";
import { type Unit, type UnitEvents, Units } from "./units.ts";

export interface BacklogEvents<Holder> {
  onOffer(): void;
  mayFollowUp(unit: Unit<Holder>): boolean;
}

const due = new Row();

export class Backlog<Holder> implements Lanes, UnitEvents<Holder>, OfferEvents {
  readonly table: Table;
  readonly ends: number[] = new Array(10).fill(0);
  priorities = 0;
  readonly parked = new Set<number>();
  /** Made when a message or a consumer first needs it. */
  groups: GroupIndex | undefined;
  readonly #context: RouterContext;
  readonly #events: BacklogEvents<Holder>;
  readonly #cursors = new Set<Cursor>();
  #units: Units<Holder> | undefined;
  #schedule: Schedule | undefined;
  /** While insertion is paused: the messages that would have appeared. */
  #keptBack: number[] | undefined;

  constructor(context: RouterContext, table: Table, events: BacklogEvents<Holder>) {
    this.#context = context;
    this.table = table;
    this.#events = events;
  }

  get units(): Units<Holder> {
    this.#units ??= new Units(this.table, this);
    return this.#units;
  }

  indexGroups(): GroupIndex {
    this.groups ??= new GroupIndex(this.#context, this.table, this);
    return this.groups;
  }

  /** The rows that were delivered as this one: itself, or all the segments of a whole. */
  bundleOf(sequence: number): readonly number[] {
    return this.groups?.takings.get(sequence)?.sequences ?? [sequence];
  }

  /** A cursor that hears of the messages which come on offer behind it. */
  openCursor(hidden: number): Cursor {
    const cursor = new Cursor(this, hidden);
    this.#cursors.add(cursor);
    return cursor;
  }

  closeCursor(cursor: Cursor): void {
    this.#cursors.delete(cursor);
  }

  add(row: Row): void {
    row.flags &= ~NOT_ON_OFFER;
    this.#index(row, this.table.nextSequence);
    this.#context.store.tables.add(this.table, row);
    if (row.key !== undefined) this.#group(row);
  }

  /** For a row that the table had when the broker started. */
  adopt(row: Row): void {
    row.note &&= JsonNote.of(row.note);
    this.#index(row, row.sequence);
    if (row.has(NOT_ON_OFFER) || row.key !== undefined || row.note !== undefined) this.table.rewrite(row);
    if (row.key !== undefined) this.#group(row);
  }

  hold(row: Row, holder: Holder | undefined): void {
    // In a unit it is blocked too, so that it is not on offer by itself when it comes back.
    row.flags |= row.key === undefined ? RowFlag.held : RowFlag.held | RowFlag.blocked;
    this.table.rewriteFlags(row);
    if (row.key === undefined) return;
    this.units.onHeld(row, holder);
    this.groups?.onHeld(row);
  }

  /** Puts a held row back. `changed` says that it differs from what is stored. */
  release(row: Row, changed: boolean): void {
    row.flags &= ~RowFlag.held;
    this.#conceal(row, row.sequence);
    this.#writeAndOffer(row, changed);
    if (row.key !== undefined) this.units.onReleased(row);
  }

  unpark(row: Row): void {
    row.flags &= ~RowFlag.parked;
    this.parked.delete(row.sequence);
    this.#writeAndOffer(row, true);
  }

  remove(row: Row): void {
    const { store, totals } = this.#context;
    totals.messages--;
    totals.bytes -= row.size;
    store.tables.remove(this.table, row);
    if (row.has(RowFlag.parked)) this.parked.delete(row.sequence);
    if (row.key === undefined) return;
    this.units.onRemoved(row);
    this.groups?.onRemoved(row);
  }

  setInsertionPaused(paused: boolean): void {
    const keptBack = this.#keptBack;
    this.#keptBack = paused ? (keptBack ?? []) : undefined;
    if (!paused) for (const sequence of keptBack ?? []) this.#delay(sequence, 0);
  }

  onUnblocked(row: Row): void {
    this.#writeAndOffer(row, false);
  }

  onReviewed(unit: Unit<Holder>): void {
    this.groups?.onUnitChanged(unit);
  }

  offer(row: Row): void {
    for (const cursor of this.#cursors) cursor.offer(row);
  }

  wake(): void {
    this.#events.onOffer();
  }

  mayFollowUp(unit: Unit<Holder>): boolean {
    return this.#events.mayFollowUp(unit);
  }

  #index(row: Row, sequence: number): void {
    const { totals } = this.#context;
    totals.messages++;
    totals.bytes += row.size;
    this.priorities |= 1 << row.priority;
    this.ends[row.priority] = sequence + 1;
    this.#conceal(row, sequence);
    if (row.key !== undefined) this.units.onAdding(row, sequence);
  }

  #group(row: Row): void {
    if (this.groups !== undefined || factsOf(row).place?.arrivedAt !== undefined) this.indexGroups().onAdded(row);
  }

  #conceal(row: Row, sequence: number): void {
    if (row.has(RowFlag.parked)) {
      this.parked.add(sequence);
    } else if (row.dueAt !== 0 && row.dueAt > this.#context.clock.now()) {
      row.flags |= RowFlag.delayed;
      this.#delay(sequence, row.dueAt);
    } else if (this.#keptBack !== undefined) {
      row.flags |= RowFlag.delayed;
      this.#keptBack.push(sequence);
    }
  }

  #delay(sequence: number, dueAt: number): void {
    this.#schedule ??= new Schedule(this.#context.clock, this.table, (ready) => this.#onDue(ready));
    this.#schedule.add(sequence, dueAt);
  }

  #onDue(sequence: number): void {
    if (this.table.dropped || !this.table.find(sequence, due) || due.has(RowFlag.held)) return;
    due.flags &= ~RowFlag.delayed;
    this.#conceal(due, sequence);
    this.#writeAndOffer(due, false);
  }

  #writeAndOffer(row: Row, changed: boolean): void {
    if (changed) this.#context.store.tables.update(this.table, row);
    else this.table.rewrite(row);
    this.offer(row);
    if (row.key !== undefined) this.groups?.onChanged(row);
    this.wake();
  }
}
