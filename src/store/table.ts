// An ordered set of stored messages: a queue, or the pieces of one large message.

import { RowIndex } from "./row-index.ts";

export class Table extends RowIndex {
  readonly id: number;
  /** What the table is, in its owner's words. Empty for pieces, which belong to the rows that point at them. */
  readonly definition: string;
  /** Whether its persistent rows are to outlive the process. */
  durable: boolean;
  /** Whether the journal knows of it yet. */
  declared = false;
  dropped = false;
  /** Rows below this sequence may have been delivered. */
  deliveredMark = 0;
  /** For a table that others own, such as pieces: how many need it. */
  references = 0;
  /** The size of all its rows' bodies. */
  bytes = 0;

  constructor(id: number, definition: string, durable: boolean) {
    super();
    this.id = id;
    this.definition = definition;
    this.durable = durable;
  }
}
