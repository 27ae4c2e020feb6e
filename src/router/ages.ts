// Keeps in the journal when each queue's waiting messages came, so that a restart does not make an old backlog look new.
// It is written once a minute and at a clean stop. What came since then counts from the next start.

import { inSlices } from "../base/slice.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import type { FoundTables } from "./definitions.ts";
import { JsonNote } from "./facts.ts";
import type { Queue } from "./queue.ts";
import type { Mark } from "./timeline.ts";

/** Its shape is part of the store's format. */
interface Saved {
  readonly marks: readonly Mark[];
  /** They speak of the sequences below this. */
  readonly end: number;
}

const EVERY_MS = 60_000;

const row = new Row();

export class Ages {
  readonly #context: RouterContext;
  readonly #table: Table;
  readonly #kept = new Map<Table, { readonly sequence: number; readonly end: number }>();
  #dueAt: number;

  constructor(context: RouterContext, found: FoundTables) {
    this.#context = context;
    this.#table = found.sole("ages", context.store.tables);
    this.#dueAt = context.clock.elapsed() + EVERY_MS;
  }

  restore(queues: readonly Queue[]): void {
    const byDefinition = new Map(queues.map((queue) => [queue.table.definition, queue]));
    const bound = this.#table.nextSequence;
    for (let next = 0; this.#table.seek(next, row) && row.sequence < bound; ) {
      next = row.sequence + 1;
      const queue = byDefinition.get(row.key!.name);
      const saved = JsonNote.of<Saved>(row.note!).value;
      if (queue === undefined) {
        this.#context.store.tables.remove(this.#table, row);
        continue;
      }
      const end = Math.min(saved.end, queue.table.nextSequence);
      this.#kept.set(queue.table, { sequence: row.sequence, end: saved.end });
      queue.arrivals.restore(saved.marks, end, this.#context.clock.now());
      // Sequences that were not stored are about to be used again.
      if (end < saved.end) this.save(queue);
    }
  }

  /** Called about once a second. */
  sweep(queues: () => readonly Queue[]): void {
    const { clock } = this.#context;
    if (clock.elapsed() < this.#dueAt) return;
    this.#dueAt = clock.elapsed() + EVERY_MS;
    void inSlices(clock, queues(), (queue) => this.save(queue));
  }

  save({ table, arrivals }: Queue): void {
    const end = table.nextSequence;
    if (table.count > 0 && this.#kept.get(table)?.end === end) return;
    this.forget(table);
    if (!table.declared || !table.seek(0, row)) return;
    const note = new JsonNote<Saved>({ marks: arrivals.marksFrom(row.sequence), end });
    row.clear().flags = RowFlag.persistent;
    row.key = { name: table.definition };
    row.note = note;
    this.#context.store.tables.add(this.#table, row);
    this.#kept.set(table, { sequence: row.sequence, end });
  }

  forget(table: Table): void {
    const kept = this.#kept.get(table);
    this.#kept.delete(table);
    if (kept !== undefined && this.#table.find(kept.sequence, row)) this.#context.store.tables.remove(this.#table, row);
  }
}
