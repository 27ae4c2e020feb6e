// Small named records that change with the messages they speak of, and in the same atomic change.
// One that changes many times in a batch is written once, as the batch is sealed.

import type { Clock } from "../base/clock.ts";
import { Slice } from "../base/slice.ts";
import { type Note, Row, RowFlag } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Table } from "../store/table.ts";
import type { FoundTables, SoleTable } from "./definitions.ts";

const IDLE_MS = 24 * 60 * 60 * 1000;
const MOST_IDLE = 100_000;

interface LedgerHost {
  readonly store: Store;
  readonly clock: Clock;
}

const row = new Row();

export class Entry {
  readonly name: string;
  /** Its text is read when it is written, so it may be changed in place. */
  note: Note;
  sequence: number | undefined;
  isDirty = false;

  constructor(name: string, note: Note, sequence?: number) {
    this.name = name;
    this.note = note;
    this.sequence = sequence;
  }
}

export class Ledger {
  readonly #context: LedgerHost;
  readonly #table: Table;
  readonly #entries = new Map<string, Entry>();
  /** When each of those that nobody is using is forgotten, soonest first. */
  readonly #idle = new Map<Entry, number>();
  readonly #idleMs: number;

  constructor(context: LedgerHost, type: SoleTable, found: FoundTables, idleMs = IDLE_MS) {
    this.#idleMs = idleMs;
    this.#context = context;
    this.#table = found.sole(type, context.store.tables);
    for (let next = 0; this.#table.seek(next, row); next = row.sequence + 1) {
      const entry = new Entry(row.key!.name, row.note!, row.sequence);
      this.#entries.set(entry.name, entry);
      this.letGo(entry);
    }
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  find(name: string): Entry | undefined {
    return this.#entries.get(name);
  }

  /** What it finds is kept until `letGo`. */
  take(name: string): Entry | undefined {
    const entry = this.#entries.get(name);
    if (entry !== undefined) this.#idle.delete(entry);
    return entry;
  }

  takeAll(): Entry[] {
    this.#idle.clear();
    return [...this.#entries.values()];
  }

  /** It is in memory only until it is saved. */
  add(name: string, note: Note): Entry {
    const entry = new Entry(name, note);
    this.#entries.set(name, entry);
    return entry;
  }

  save(entry: Entry): void {
    if (entry.isDirty) return;
    entry.isDirty = true;
    this.#context.store.beforeSealing(() => this.#write(entry));
  }

  letGo(entry: Entry): void {
    this.#idle.set(entry, this.#context.clock.elapsed() + this.#idleMs);
    if (this.#idle.size > MOST_IDLE) this.erase(this.#idle.keys().next().value!);
  }

  erase(entry: Entry): void {
    entry.isDirty = false;
    this.#entries.delete(entry.name);
    this.#idle.delete(entry);
    if (entry.sequence !== undefined && this.#table.find(entry.sequence, row)) {
      this.#context.store.tables.remove(this.#table, row);
    }
  }

  /** Called about once a second. */
  sweep(): void {
    const { clock } = this.#context;
    const slice = new Slice(clock);
    for (const [entry, forgetAt] of this.#idle) {
      if (forgetAt > clock.elapsed() || !slice.step()) return;
      this.erase(entry);
    }
  }

  #write(entry: Entry): void {
    if (!entry.isDirty) return;
    const { tables } = this.#context.store;
    entry.isDirty = false;
    row.clear().flags = RowFlag.persistent;
    row.key = entry;
    row.note = entry.note;
    if (entry.sequence === undefined) {
      tables.add(this.#table, row);
      entry.sequence = row.sequence;
    } else {
      row.sequence = entry.sequence;
      tables.update(this.#table, row);
    }
  }
}
