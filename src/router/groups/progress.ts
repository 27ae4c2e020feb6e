// Keeps a group's place in logical order while the queue holds nothing of it, and through a restart.

import type { Table } from "../../store/table.ts";
import { JsonNote } from "../facts.ts";
import type { Entry, Ledger } from "../ledger.ts";
import { Frontier, START } from "./frontier.ts";

export class Progress {
  readonly #ledger: Ledger;
  readonly #table: Table;

  constructor(ledger: Ledger, table: Table) {
    this.#ledger = ledger;
    this.#table = table;
  }

  /** The start of the group, unless an earlier part of it has been consumed. */
  restore(groupId: string): Frontier {
    const entry = this.#find(groupId);
    return entry === undefined ? START : new Frontier(...JsonNote.of<[number, number]>(entry.note).value);
  }

  save(groupId: string, { number, offset }: Frontier, isPersistent: boolean): void {
    const ledger = this.#ledger;
    const name = this.#nameOf(groupId);
    const note = new JsonNote([number, offset]);
    const entry = ledger.take(name) ?? ledger.add(name, note);
    entry.note = note;
    if (isPersistent && this.#table.durable) ledger.save(entry);
    ledger.letGo(entry);
  }

  erase(groupId: string): void {
    const entry = this.#find(groupId);
    if (entry !== undefined) this.#ledger.erase(entry);
  }

  #find(groupId: string): Entry | undefined {
    return this.#ledger.isEmpty ? undefined : this.#ledger.find(this.#nameOf(groupId));
  }

  #nameOf(groupId: string): string {
    const { durable, definition, id } = this.#table;
    return JSON.stringify([durable ? 0 : id, definition, groupId]);
  }
}
