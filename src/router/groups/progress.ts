// Keeps a group's place in logical order while the queue holds nothing of it, and through a restart.

import type { Table } from "../../store/table.ts";
import { JsonNote } from "../facts.ts";
import type { Entry, Ledger } from "../ledger.ts";
import { Frontier } from "./frontier.ts";
import { Group } from "./group.ts";

export class Progress {
  readonly #ledger: Ledger;
  readonly #table: Table;

  constructor(ledger: Ledger, table: Table) {
    this.#ledger = ledger;
    this.#table = table;
  }

  /** It stands at its start, unless an earlier part of it has been consumed. */
  restore(groupId: string): Group {
    const entry = this.#find(groupId);
    if (entry === undefined) return new Group(groupId);
    const [number, offset, newest] = JsonNote.of<[number, number, number]>(entry.note).value;
    return new Group(groupId, new Frontier(number, offset), newest);
  }

  save({ id, consumed, newest }: Group, isPersistent: boolean): void {
    const ledger = this.#ledger;
    const name = this.#nameOf(id);
    const note = new JsonNote([consumed.number, consumed.offset, newest]);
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
