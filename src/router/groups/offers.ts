// Tells the lines that have get options of the rows which have come to suit them behind their cursors.
// A cursor must not be offered anything while it is being read, so offers wait for `flush`.

import { type Clock, coalesce, type Task } from "../../base/clock.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import { isLoose } from "../facts.ts";
import type { Unit } from "../units.ts";
import type { GetMode } from "./get-mode.ts";
import type { SegmentMember } from "./group.ts";
import type { Parts } from "./parts.ts";
import { UnitLanes } from "./unit-lanes.ts";

export interface OfferEvents {
  /** The row may now suit a line that has passed it. */
  offer(row: Row): void;
  wake(): void;
}

export interface Judge {
  allows(sequence: number, mode: GetMode): boolean;
}

const row = new Row();

export class Offers {
  readonly #table: Table;
  readonly #events: OfferEvents;
  readonly #judge: Judge;
  readonly #flushSoon: Task;
  /** For the modes that some line has. While there is none, nothing is noted: a new line looks at every row. */
  readonly #lanes = new Map<GetMode, UnitLanes>();
  readonly #changedUnits = new Set<Unit<unknown>>();
  readonly #changedMessages = new Set<Parts<SegmentMember>>();
  /** A selector may pick these out of their unit's order. */
  readonly #looseRows: number[] = [];

  constructor(clock: Clock, table: Table, events: OfferEvents, judge: Judge) {
    this.#table = table;
    this.#events = events;
    this.#judge = judge;
    this.#flushSoon = coalesce(clock, () => {
      this.flush();
      events.wake();
    });
  }

  get modes(): Iterable<GetMode> {
    return this.#lanes.keys();
  }

  addLine(mode: GetMode): void {
    const suits = (sequence: number) => this.#readIfFree(sequence) && this.#judge.allows(sequence, mode);
    const lanes = this.#lanes.get(mode) ?? new UnitLanes(suits);
    this.#lanes.set(mode, lanes);
    lanes.users++;
  }

  removeLine(mode: GetMode): void {
    if (--this.#lanes.get(mode)!.users === 0) this.#lanes.delete(mode);
  }

  /** The unit's first free row that the mode allows. */
  firstOf(unit: Unit<unknown>, mode: GetMode): number | undefined {
    return this.#lanes.get(mode)!.first(unit);
  }

  /** The row may have become ready for some mode. */
  promote(sequence: number): void {
    if (this.#lanes.size === 0 || !this.#readIfFree(sequence)) return;
    const unit = row.key as Unit<unknown>;
    for (const lanes of this.#lanes.values()) lanes.offer(unit, sequence);
    if (isLoose(row)) this.#looseRows.push(sequence);
    this.onUnitChanged(unit);
  }

  onMessageChanged(parts: Parts<SegmentMember>): void {
    if (this.#lanes.size === 0) return;
    this.#changedMessages.add(parts);
    this.#flushSoon();
  }

  onUnitChanged(unit: Unit<unknown>): void {
    if (this.#lanes.size === 0) return;
    if (unit.size === 0) for (const lanes of this.#lanes.values()) lanes.forget(unit);
    else this.#changedUnits.add(unit);
    this.#flushSoon();
  }

  flush(): void {
    if (this.#changedMessages.size + this.#changedUnits.size === 0) return;
    for (const parts of this.#changedMessages) if (parts.isJoinable) this.promote(parts.leader.sequence);
    this.#changedMessages.clear();
    for (const sequence of this.#looseRows) this.#offer(sequence);
    this.#looseRows.length = 0;
    for (const unit of this.#changedUnits) for (const lanes of this.#lanes.values()) this.#offer(lanes.first(unit));
    this.#changedUnits.clear();
  }

  #offer(sequence: number | undefined): void {
    if (sequence !== undefined && this.#readIfFree(sequence)) this.#events.offer(row);
  }

  #readIfFree(sequence: number): boolean {
    return this.#table.find(sequence, row) && !row.has(RowFlag.held);
  }
}
