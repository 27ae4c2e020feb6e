// The units of order in one queue.
// Invariant: a unit's only unblocked message is its first, and that only while none of it is held.

import { type Key, Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";

/** How many empty units are remembered, so that each goes back to the consumer that had it. */
const REMEMBERED_UNITS = 20_000;

export class Unit<Holder> implements Key {
  readonly name: string;
  /** Sequences in order of arrival. Those before `first` are gone, and later ones may be. */
  members: number[] = [];
  first = 0;
  /** Every member before this is held or gone. */
  firstFree = 0;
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
}

export interface UnitEvents<Holder> {
  /** The row has been unblocked, and is to be written back and offered. */
  onUnblocked(row: Row): void;
  /** The unit is still partly held, and its holder may be able to have more of it. */
  onMoreForHolder(unit: Unit<Holder>): void;
}

const member = new Row();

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

  /** Blocks the row unless it is the unit's first. The caller then stores it. */
  onAdding(row: Row, sequence: number): void {
    const { name } = row.key!;
    const unit = this.#byName.get(name) ?? this.#create(name);
    row.key = unit;
    unit.members.push(sequence);
    unit.isPlainGroup = row.has(RowFlag.group) && (unit.isPlainGroup || unit.size === 0);
    if (unit.size++ === 0) this.#busy++;
    else row.flags |= RowFlag.blocked;
    if (unit.held > 0) this.#events.onMoreForHolder(unit);
  }

  /** Blocks the row, so that it is not on offer by itself when it comes back. */
  onHolding(row: Row, holder: Holder | undefined): void {
    const unit = this.of(row);
    row.flags |= RowFlag.blocked;
    unit.held++;
    unit.holder = holder ?? unit.holder;
    if (unit.size > unit.held) this.#events.onMoreForHolder(unit);
  }

  onEnlisted(row: Row, change: 1 | -1): void {
    const unit = this.of(row);
    unit.enlisted += change;
    if (change > 0) this.#events.onMoreForHolder(unit);
  }

  onReleased(row: Row): void {
    const unit = this.of(row);
    unit.held--;
    unit.firstFree = unit.first;
    this.#moveOn(unit);
  }

  onRemoved(row: Row): void {
    const unit = this.of(row);
    if (row.has(RowFlag.held)) unit.held--;
    if (--unit.size > 0) {
      this.#moveOn(unit);
      return;
    }
    this.#busy--;
    unit.members.length = 0;
    unit.first = 0;
    unit.firstFree = 0;
  }

  /** Reads the unit's first message that is not held, if there is one. */
  peekFree(unit: Unit<Holder>, row: Row): boolean {
    const { members } = unit;
    for (unit.firstFree = Math.max(unit.first, unit.firstFree); unit.firstFree < members.length; unit.firstFree++) {
      if (this.#table.find(members[unit.firstFree]!, row) && !row.has(RowFlag.held)) return true;
    }
    return false;
  }

  #moveOn(unit: Unit<Holder>): void {
    while (!this.#table.find(unit.members[unit.first]!, member)) unit.first++;
    if (unit.first > 16 && unit.first > unit.members.length / 2) {
      unit.members = unit.members.slice(unit.first);
      unit.firstFree -= unit.first;
      unit.first = 0;
    }
    if (unit.held > 0) {
      this.#events.onMoreForHolder(unit);
    } else if (member.has(RowFlag.blocked)) {
      member.flags &= ~RowFlag.blocked;
      this.#events.onUnblocked(member);
    }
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
