// Reads the pieces of a table in turn, from memory or from the log, and keeps them stored until it is closed.

import type { Task } from "../base/clock.ts";
import { Row } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Table } from "../store/table.ts";

const row = new Row();

export class PieceReader {
  /** The sequence of the next piece. */
  next: number;
  readonly #store: Store;
  readonly #pieces: Table;
  #isFetching = false;

  constructor(store: Store, pieces: Table, first: number) {
    this.#store = store;
    this.#pieces = pieces;
    this.next = first;
    pieces.references++;
  }

  get isDone(): boolean {
    return this.next === this.#pieces.count;
  }

  /** Leaves the next piece in `store.bodies`. If that must be fetched first, returns false and calls back later. */
  read(onFetched: Task): boolean {
    const { bodies } = this.#store;
    if (this.#isFetching) return false;
    this.#pieces.find(this.next, row);
    if (bodies.locate(row)) {
      this.next++;
      return true;
    }
    this.#isFetching = true;
    bodies.fetch(this.#pieces, this.next, () => {
      this.#isFetching = false;
      onFetched();
    });
    return false;
  }

  close(): void {
    this.#store.tables.releasePieces(this.#pieces);
  }
}
