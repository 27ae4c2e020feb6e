// Who has taken each subscription that an operator made for nobody in particular. It is kept in the journal.

import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { Tables } from "../store/tables.ts";
import { define, type FoundTables } from "./definitions.ts";
import { JsonNote } from "./facts.ts";

const row = new Row();

export class Owners {
  readonly #tables: Tables;
  #table: Table | undefined;
  readonly #bySerial = new Map<string, { readonly user: string; readonly sequence: number }>();

  constructor(tables: Tables, found: FoundTables) {
    this.#tables = tables;
    this.#table = found.ofType("owners")[0]?.[0];
    for (let next = 0; this.#table?.seek(next, row); next = row.sequence + 1) {
      this.#bySerial.set(row.key!.name, { user: JsonNote.of<string>(row.note!).value, sequence: row.sequence });
    }
  }

  of(serial: string): string | undefined {
    return this.#bySerial.get(serial)?.user;
  }

  claim(serial: string, user: string): void {
    this.#table ??= this.#tables.create(define({ type: "owners" }), true);
    row.clear().flags = RowFlag.persistent;
    row.key = { name: serial };
    row.note = new JsonNote(user);
    this.#tables.add(this.#table, row);
    this.#bySerial.set(serial, { user, sequence: row.sequence });
  }

  forget(serial: string): void {
    const known = this.#bySerial.get(serial);
    if (known !== undefined && this.#table!.find(known.sequence, row)) this.#tables.remove(this.#table!, row);
    this.#bySerial.delete(serial);
  }
}
