// Tables for a replay that has holes in it: a row may come out of order, or for a table that was never created.

import type { TableSet } from "../records.ts";
import { Row } from "../row.ts";
import { Table } from "../table.ts";

/** In place of a definition that is lost. */
export const UNKNOWN = "?";

class LooseTable extends Table {
  /** Rows that came after others with a higher sequence, as those do that compaction has moved. */
  readonly #latecomers = new Map<number, Row>();

  put(row: Row): void {
    if (row.sequence >= this.nextSequence) this.append(row);
    else this.rewrite(row);
  }

  override rewrite(row: Row): void {
    if (this.has(row.sequence)) super.rewrite(row);
    else this.#latecomers.set(row.sequence, Object.assign(new Row(), row));
  }

  override delete(sequence: number): void {
    if (!this.#latecomers.delete(sequence)) super.delete(sequence);
  }

  /** In order of sequence. Each is only borrowed. */
  *rows(): Generator<Row> {
    const late = [...this.#latecomers.values()].sort((a, b) => b.sequence - a.sequence);
    const row = new Row();
    for (let next = 0; this.seek(next, row); next = row.sequence + 1) {
      while (late.length > 0 && late.at(-1)!.sequence < row.sequence) yield late.pop()!;
      yield row;
    }
    yield* late.reverse();
  }
}

export class LooseTables implements TableSet {
  /** In the order in which they were first heard of. */
  readonly #byId = new Map<number, LooseTable>();
  readonly #cutShort = new Set<number>();
  #latest = 0;

  get(id: number): LooseTable {
    this.#latest = id;
    return this.#byId.get(id) ?? this.set(id, { definition: UNKNOWN });
  }

  set(id: number, { definition }: { readonly definition: string }): LooseTable {
    const table = new LooseTable(id, definition, true);
    this.#byId.delete(id);
    this.#byId.set(id, table);
    return table;
  }

  delete(id: number): void {
    this.#byId.delete(id);
  }

  /** A checkpoint restates one table after another, so a hole in it may have taken the end of the latest. */
  onHole(): void {
    this.#cutShort.add(this.#latest);
  }

  /** Takes from older knowledge what the holes may have held. */
  fillHolesFrom(older: LooseTables): void {
    if (this.#cutShort.size === 0) return;
    for (const [id, old] of older.#byId) {
      const own = this.#byId.get(id);
      if (own !== undefined && own.definition !== UNKNOWN && !this.#cutShort.has(id)) continue;
      const merged = this.set(id, own === undefined || own.definition === UNKNOWN ? old : own);
      for (const row of old.rows()) merged.put(row);
      for (const row of own?.rows() ?? []) merged.put(row);
    }
  }

  settle(): Map<number, Table> {
    const tables = new Map<number, Table>();
    for (const [id, loose] of this.#byId) {
      const table = tableOf(id, loose.definition, loose.rows());
      // A prepared transaction may name a row that is lost, and must not find a later message in its place.
      table.nextSequence = Math.max(loose.nextSequence, loose.deliveredMark);
      tables.set(id, table);
    }
    return tables;
  }
}

export function tableOf(id: number, definition: string, rows: Iterable<Row>): Table {
  const table = new Table(id, definition, true);
  table.declared = true;
  for (const row of rows) table.append(row);
  return table;
}
