// The reports that are due. An event puts its message here in its own atomic change, and the report replaces it.
// Nearly always that happens before the batch is sealed. What is left by then is journaled, and made later.

import type { Task } from "../../base/clock.ts";
import { Slice } from "../../base/slice.ts";
import {
  dataWanted,
  Feedback,
  KNOWN_OPTIONS,
  Reason,
  type ReportKind,
  ReportLevels,
} from "../../message/mq/constants.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import type { ReportDesk } from "../context.ts";
import type { FoundTables } from "../definitions.ts";
import { type Due, factsOf, JsonNote, wants } from "../facts.ts";
import { ReportMaker } from "./report-maker.ts";
import type { ReportsHost } from "./report-post.ts";

const OTHER_THAN_DELIVERY = ReportLevels.arrival[0] | ReportLevels.expiry[0] | ReportLevels.exception[0];

const copy = new Row();
const row = new Row();
const first = new Row();

export class Reports implements ReportDesk {
  readonly #host: ReportsHost;
  readonly #maker: ReportMaker;
  /** All that is in `#stored` is older than what is in `#fresh`. */
  readonly #stored: Table;
  readonly #fresh: Table;
  /** Messages that share their facts can share the note of what is due, too. */
  readonly #latest = new Map<ReportKind, JsonNote<Due>>();
  /** How many have been raised since the last round of work. */
  #raised = 0;
  /** The options that have an effect, or of which the log has been told that they have none. */
  #knownOptions = KNOWN_OPTIONS;
  #hasChore = false;
  #willBeStored = false;

  constructor(host: ReportsHost, found: FoundTables) {
    const { tables } = host.store;
    this.#host = host;
    this.#maker = new ReportMaker(host);
    this.#stored = found.sole("reports-due", tables);
    this.#fresh = tables.createPieces();
    if (this.#stored.count > 0) this.#addChore();
  }

  checkOptions(options: number): void {
    const ignored = options & ~this.#knownOptions;
    if (ignored === 0) return;
    this.#knownOptions |= ignored;
    const text = "A message has report options that mean nothing here, and they are ignored. Leave them out.";
    this.#host.logger.warn(
      { event: "message.options-ignored", options: ignored, reason: Reason.unknownReportOption },
      text,
    );
  }

  raise(message: Row, kind: ReportKind, feedback: number, comment?: string): void {
    const facts = factsOf(message);
    let note = this.#latest.get(kind);
    if (note?.value.facts !== facts || note.value.feedback !== feedback || note.value.comment !== comment) {
      if (!wants(message, kind)) return;
      note = new JsonNote({ facts, kind, feedback, comment });
      this.#latest.set(kind, note);
    }
    this.#add(message, note);
  }

  raiseForWhole(table: Table, sequences: readonly number[]): boolean {
    table.find(sequences[0]!, row);
    const { wish } = factsOf(row);
    const isPersistent = row.has(RowFlag.persistent);
    const agrees = (sequence: number): boolean => {
      const own = table.find(sequence, row) ? factsOf(row).wish : undefined;
      if (own === undefined || own.options & OTHER_THAN_DELIVERY || dataWanted(own.options, "delivery") === undefined)
        return false;
      return own.replyTo.name === wish?.replyTo.name && row.has(RowFlag.persistent) === isPersistent;
    };
    if (!sequences.every(agrees)) return false;
    for (const sequence of sequences) {
      table.find(sequence, row);
      const due: Due = { facts: factsOf(row), kind: "delivery", feedback: Feedback.delivery, rows: sequences.length };
      this.#add(row, new JsonNote(due));
    }
    return true;
  }

  #add(message: Row, due: JsonNote<Due>): void {
    const { store } = this.#host;
    copy.pointLike(message).note = due;
    store.tables.add(this.#fresh, copy);
    this.#raised++;
    if (!this.#hasChore) this.#addChore();
    if (this.#willBeStored || !message.has(RowFlag.persistent)) return;
    this.#willBeStored = true;
    store.beforeSealing(this.#store);
  }

  readonly #store = (): void => {
    const { tables } = this.#host.store;
    this.#willBeStored = false;
    while (readFirst(this.#fresh, row)) {
      const { sequence } = row;
      tables.add(this.#stored, row);
      row.sequence = sequence;
      tables.remove(this.#fresh, row);
    }
  };

  /** Returns how many rows that took. If none, it calls back when it is worth another try. */
  #makeFirst(resume: Task): number {
    const table = this.#stored.count > 0 ? this.#stored : this.#fresh;
    readFirst(table, first);
    const made = this.#maker.make(table, first, resume);
    for (let i = 0; i < made && (i === 0 || readFirst(table, first)); i++) this.#host.store.tables.remove(table, first);
    return made;
  }

  /** A chore makes only the reports that were due when it began, so that those behind it get their turn. */
  #addChore(): void {
    const { chores, clock, store } = this.#host;
    let left: number | undefined;
    this.#hasChore = true;
    chores.add((resume: Task) => {
      const slice = new Slice(clock);
      left ??= this.#stored.count + this.#fresh.count;
      // It keeps pace with the events of this turn, whatever that takes.
      let owed = this.#raised;
      this.#raised = 0;
      while (left > 0 && (owed-- > 0 || slice.step())) {
        if (store.congested) {
          store.whenLessCongested(resume);
          return false;
        }
        const made = this.#makeFirst(resume);
        if (made === 0) return false;
        left -= made;
      }
      if (left > 0) {
        clock.nextTurn(resume);
        return false;
      }
      this.#hasChore = false;
      if (this.#stored.count + this.#fresh.count > 0) this.#addChore();
      return true;
    });
  }
}

/** Rows leave in order. Only a restart leaves gaps, and only in a table that is stored. */
function readFirst(table: Table, into: Row): boolean {
  return table.seek(table.durable ? 0 : table.nextSequence - table.count, into);
}
