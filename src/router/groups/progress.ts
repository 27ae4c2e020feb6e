// Keeps a group's place in logical order while the queue holds nothing of it, and through a restart.

import type { Table } from "../../store/table.ts";
import type { Ledger } from "../ledger.ts";
import { Frontier, type Group } from "./group.ts";

export class Progress {
  readonly #ledger: Ledger;
  readonly #table: Table;

  constructor(ledger: Ledger, table: Table) {
    this.#ledger = ledger;
    this.#table = table;
  }

  /** The start of the group, unless an earlier part of it has been consumed. */
  restore(groupId: string): Frontier {
    const frontier = new Frontier();
    const entry = this.#ledger.isEmpty ? undefined : this.#ledger.find(this.#nameOf(groupId));
    if (entry === undefined || (entry.note instanceof Frontier && entry.note.isInUse)) return frontier;
    [frontier.number, frontier.offset] = JSON.parse(entry.note.text);
    frontier.text = entry.note.text;
    entry.note = frontier;
    return frontier;
  }

  save({ id, frontier }: Group, isPersistent: boolean): void {
    const ledger = this.#ledger;
    const name = this.#nameOf(id);
    frontier.text = JSON.stringify([frontier.number, frontier.offset]);
    const entry = ledger.take(name) ?? ledger.add(name, frontier);
    entry.note = frontier;
    if (isPersistent && this.#table.durable) ledger.save(entry);
    ledger.letGo(entry);
  }

  erase({ id, frontier }: Group): void {
    const entry = this.#ledger.isEmpty ? undefined : this.#ledger.find(this.#nameOf(id));
    if (entry?.note === frontier) this.#ledger.erase(entry);
  }

  #nameOf(groupId: string): string {
    const { durable, definition, id } = this.#table;
    return JSON.stringify([durable ? 0 : id, definition, groupId]);
  }
}
