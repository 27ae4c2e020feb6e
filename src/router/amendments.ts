// The destinations that operators have made or changed while the broker ran. They are kept in the journal.

import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { Tables } from "../store/tables.ts";
import type { FoundTables } from "./definitions.ts";
import { JsonNote } from "./facts.ts";
import { addressOf, type PolicyChanges } from "./policy.ts";
import type { DestinationKind } from "./shard.ts";

/** Its shape is part of the store's format. */
export interface Amendment {
  readonly kind: DestinationKind;
  readonly name: string;
  /** Made by an operator, and so kept even with no settings of its own. */
  readonly created: boolean;
  readonly settings: PolicyChanges;
}

const row = new Row();

export class Amendments {
  readonly #tables: Tables;
  readonly #table: Table;
  readonly #byAddress = new Map<string, { readonly amendment: Amendment; readonly sequence: number }>();

  constructor(tables: Tables, found: FoundTables) {
    this.#tables = tables;
    this.#table = found.sole("amendments", tables);
    for (let next = 0; this.#table.seek(next, row); next = row.sequence + 1) {
      this.#byAddress.set(row.key!.name, {
        amendment: JsonNote.of<Amendment>(row.note!).value,
        sequence: row.sequence,
      });
    }
  }

  get all(): Amendment[] {
    return Array.from(this.#byAddress.values(), ({ amendment }) => amendment);
  }

  find(address: string): Amendment | undefined {
    return this.#byAddress.get(address)?.amendment;
  }

  /** One that says nothing is erased. */
  save(amendment: Amendment): void {
    const address = addressOf(amendment.kind, amendment.name);
    this.erase(address);
    if (!amendment.created && Object.keys(amendment.settings).length === 0) return;
    row.clear().flags = RowFlag.persistent;
    row.key = { name: address };
    row.note = new JsonNote(amendment);
    this.#tables.add(this.#table, row);
    this.#byAddress.set(address, { amendment, sequence: row.sequence });
  }

  erase(address: string): void {
    const known = this.#byAddress.get(address);
    if (known === undefined || !this.#table.find(known.sequence, row)) return;
    this.#tables.remove(this.#table, row);
    this.#byAddress.delete(address);
  }
}
