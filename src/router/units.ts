// The units of order in one queue.
// Invariant: a unit has at most one unblocked message, its first that is not held. While any is held, that one
// is for the holder alone.

import { type Key, Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";

/** How many empty units are remembered, so that each goes back to the consumer that had it. */
const REMEMBERED_UNITS = 20_000;
const NONE = -1;

export class Unit<Holder> implements Key {
  readonly name: string;
  /** The sequence of its one message, unless it has had a second since it was last empty. Most units never do. */
  sole = NONE;
  /** Otherwise, the sequences in order of arrival. Those before `first` are gone, and later ones may be. */
  several: number[] = [];
  first = 0;
  /** Every member before this is held or gone. */
  firstFree = 0;
  /** The sequence of the unblocked one. */
  offered = NONE;
  size = 0;
  held = 0;
  /** How many of the held ones are acknowledged in a transaction. */
  enlisted = 0;
  /** None of its messages asked for more than a message group. */
  isPlainGroup = true;
  /** Who has it now, or had it last. */
  holder: Holder | undefined;

  constructor(name: string) {
    this.name = name;
  }

  /** Some may be gone. */
  get sequences(): readonly number[] {
    return this.sole === NONE ? this.several : [this.sole];
  }
}

export interface UnitEvents<Holder> {
  /** The row has been unblocked, and is to be written back and offered. */
  onUnblocked(row: Row): void;
  onReviewed(unit: Unit<Holder>): void;
  /** Whether the holder of part of the unit may have more of it. */
  mayFollowUp(unit: Unit<Holder>): boolean;
}

const member = new Row();
const withdrawn = new Row();

/** Each `on` method but `onAdding` is called once the table shows the change. */
export class Units<Holder> {
  readonly #table: Table;
  readonly #events: UnitEvents<Holder>;
  readonly #byName = new Map<string, Unit<Holder>>();
  #busy = 0;

  constructor(table: Table, events: UnitEvents<Holder>) {
    this.#table = table;
    this.#events = events;
  }

  get any(): boolean {
    return this.#busy > 0;
  }

  of(row: Row): Unit<Holder> {
    return row.key as Unit<Holder>;
  }

  sizeOf(name: string): number {
    return this.#byName.get(name)?.size ?? 0;
  }

  /** Of those that have messages. */
  names(): string[] {
    return [...this.#byName.values()].filter(({ size }) => size > 0).map(({ name }) => name);
  }

  /** Blocks the row unless it is next. The caller then stores it. */
  onAdding(row: Row, sequence: number): void {
    const { name } = row.key!;
    const unit = this.#byName.get(name) ?? this.#create(name);
    row.key = unit;
    if (unit.size > 0 && unit.sole !== NONE) unit.several.push(unit.sole);
    if (unit.size > 0) unit.several.push(sequence);
    unit.sole = unit.size === 0 ? sequence : NONE;
    unit.isPlainGroup = row.has(RowFlag.group) && (unit.isPlainGroup || unit.size === 0);
    if (unit.size === unit.held && this.#isOpen(unit)) unit.offered = sequence;
    else row.flags |= RowFlag.blocked;
    if (unit.size++ === 0) this.#busy++;
  }

  onHeld(row: Row, holder: Holder | undefined): void {
    const unit = this.of(row);
    unit.held++;
    unit.holder = holder ?? unit.holder;
    if (unit.offered === row.sequence) unit.offered = NONE;
    this.review(unit);
  }

  onEnlisted(row: Row, change: 1 | -1): void {
    this.of(row).enlisted += change;
    if (change > 0) this.review(this.of(row));
  }

  onReleased(row: Row): void {
    const unit = this.of(row);
    unit.held--;
    unit.firstFree = unit.first;
    this.review(unit);
  }

  onRemoved(row: Row): void {
    const unit = this.of(row);
    if (row.has(RowFlag.held)) unit.held--;
    if (unit.offered === row.sequence) unit.offered = NONE;
    if (--unit.size === 0) {
      this.#busy--;
      if (unit.sole === NONE) unit.several = [];
      unit.sole = NONE;
      unit.first = 0;
      unit.firstFree = 0;
      return;
    }
    while (!this.#table.has(unit.several[unit.first]!)) unit.first++;
    if (unit.several.length > 2 * unit.size + 16) {
      unit.several = unit.several.slice(unit.first).filter((sequence) => this.#table.has(sequence));
      unit.first = 0;
      unit.firstFree = 0;
    }
    this.review(unit);
  }

  /** Unblocks the message that is next, if any may be, and blocks one that no longer is. */
  review(unit: Unit<Holder>): void {
    this.#events.onReviewed(unit);
    const next = unit.size > unit.held && this.#isOpen(unit) ? this.#findFree(unit) : NONE;
    // One that was for the holder alone has been passed by other cursors, so it is offered again once it is free.
    if (next === unit.offered && (next === NONE || unit.held > 0)) return;
    if (next !== unit.offered) this.withdraw(unit);
    if (next === NONE) return;
    unit.offered = next;
    member.flags &= ~RowFlag.blocked;
    this.#events.onUnblocked(member);
  }

  /** Blocks the whole unit until its next review. */
  withdraw(unit: Unit<Holder>): void {
    if (unit.offered !== NONE && this.#table.find(unit.offered, withdrawn)) {
      withdrawn.flags |= RowFlag.blocked;
      this.#table.rewriteFlags(withdrawn);
    }
    unit.offered = NONE;
  }

  #isOpen(unit: Unit<Holder>): boolean {
    return unit.held === 0 || this.#events.mayFollowUp(unit);
  }

  /** Reads the first message that is not held into `member`. There is one. */
  #findFree(unit: Unit<Holder>): number {
    if (unit.sole !== NONE && this.#table.find(unit.sole, member)) return unit.sole;
    unit.firstFree = Math.max(unit.first, unit.firstFree);
    while (!this.#table.find(unit.several[unit.firstFree]!, member) || member.has(RowFlag.held)) unit.firstFree++;
    return member.sequence;
  }

  #create(name: string): Unit<Holder> {
    if (this.#byName.size - this.#busy > Math.max(REMEMBERED_UNITS, this.#busy)) {
      for (const unit of this.#byName.values()) if (unit.size === 0) this.#byName.delete(unit.name);
    }
    const unit = new Unit<Holder>(name);
    this.#byName.set(name, unit);
    return unit;
  }
}
