// Every change to a table: in memory, in the count of what each segment is needed for, and in the journal.

import type { Clock, Task } from "../base/clock.ts";
import type { Area } from "./area.ts";
import { BODY_PREFIX_BYTES } from "./batch-format.ts";
import type { Journal } from "./journal.ts";
import { Row, RowFlag } from "./row.ts";
import { Table } from "./table.ts";

const LAST_TABLE_ID = 2 ** 30;
const ROWS_PER_SLICE = 4000;

export class Tables {
  rowCount = 0;
  readonly byId: Map<number, Table>;
  readonly #journal: Journal;
  readonly #spill: Area;
  readonly #clock: Clock;
  readonly #old = new Row();
  #lastId = 0;

  constructor(recovered: Map<number, Table>, journal: Journal, spill: Area, clock: Clock) {
    this.byId = recovered;
    this.#journal = journal;
    this.#spill = spill;
    this.#clock = clock;
    for (const table of recovered.values()) this.rowCount += table.count;
    for (const table of recovered.values()) if (table.definition === "" && table.references === 0) this.drop(table);
  }

  areaOf(row: Row): Area {
    return row.has(RowFlag.persistent) ? this.#journal : this.#spill;
  }

  /** The journal hears of a durable table with its first persistent row, or through `declare`. */
  create(definition: string, durable: boolean): Table {
    do this.#lastId = (this.#lastId % LAST_TABLE_ID) + 1;
    while (this.byId.has(this.#lastId));
    const table = new Table(this.#lastId, definition, durable);
    this.byId.set(table.id, table);
    return table;
  }

  /** A table for the pieces of one message. The caller holds the first reference. */
  createPieces(): Table {
    const pieces = this.create("", false);
    pieces.references = 1;
    return pieces;
  }

  /** The row whose body holds the message's head. `spare` is used for a first piece. */
  headOf(row: Row, spare: Row): Row {
    return row.has(RowFlag.pieces) && this.piecesOf(row).find(0, spare) ? spare : row;
  }

  piecesOf(row: Row): Table {
    return this.byId.get(row.segment)!;
  }

  releasePieces(pieces: Table): void {
    if (--pieces.references === 0) this.drop(pieces);
  }

  /** Makes the table durable, with the persistent rows that it already has. */
  declare(table: Table): void {
    if (table.declared) return;
    table.declared = true;
    table.durable = true;
    this.#journal.records.createTable(table);
    const row = new Row();
    for (let next = 0; table.seek(next, row); next = row.sequence + 1) this.#record(table, row);
  }

  /** It keeps its rows, but the journal forgets it. */
  undeclare(table: Table): void {
    if (table.declared) this.#journal.records.dropTable(table);
    table.declared = false;
    table.durable = false;
  }

  drop(table: Table): void {
    table.dropped = true;
    this.byId.delete(table.id);
    this.undeclare(table);
    this.#empty(table);
  }

  /** Stores a body and points the row at it. The row must be added or updated in the same turn. */
  writeBody(row: Row, persistent: boolean, bytes: Uint8Array, start: number, end: number): void {
    row.flags &= ~(RowFlag.persistent | RowFlag.pieces | RowFlag.shared);
    if (persistent) row.flags |= RowFlag.persistent;
    this.areaOf(row).writeBody(bytes, start, end, row);
  }

  /** As `writeBody`, for a message that may go on with the pieces of `rest` from `from`. `use` must store the row. */
  writeMessage(
    row: Row,
    persistent: boolean,
    bytes: Uint8Array,
    rest: Table | undefined,
    from: number,
    use: Task,
  ): void {
    if (rest === undefined) {
      this.writeBody(row, persistent, bytes, 0, bytes.length);
      use();
      return;
    }
    const pieces = this.createPieces();
    const piece = new Row();
    this.writeBody(piece, persistent, bytes, 0, bytes.length);
    do this.add(pieces, piece);
    while (rest.find(from + pieces.count - 1, piece));
    this.pointAtPieces(row, persistent, pieces);
    use();
    this.releasePieces(pieces);
  }

  pointAtPieces(row: Row, persistent: boolean, pieces: Table): void {
    row.flags = (row.flags & ~RowFlag.persistent) | RowFlag.pieces | (persistent ? RowFlag.persistent : 0);
    row.segment = pieces.id;
    row.size = pieces.bytes;
  }

  addPiece(pieces: Table, persistent: boolean, bytes: Uint8Array, start: number, end: number): void {
    this.writeBody(this.#old.clear(), persistent, bytes, start, end);
    this.add(pieces, this.#old);
  }

  /** Adds the row at the end, and gives it its sequence. */
  add(table: Table, row: Row): void {
    row.sequence = table.nextSequence;
    this.#record(table, row);
    table.append(row);
    this.#retain(table, row);
  }

  /** Replaces the row that has this one's sequence. */
  update(table: Table, row: Row): void {
    const old = this.#old;
    if (!table.find(row.sequence, old)) throw new Error("A row that is not there cannot be updated.");
    table.rewrite(row);
    this.#record(table, row);
    this.#retain(table, row);
    this.#release(table, old);
  }

  /** `row` is as it was just read from the table. */
  remove(table: Table, row: Row): void {
    table.delete(row.sequence);
    if (table.declared && row.has(RowFlag.persistent)) this.#journal.records.removeRow(table, row.sequence);
    this.#release(table, row);
  }

  setDeliveredMark(table: Table, mark: number): void {
    table.deliveredMark = mark;
    if (table.declared) this.#journal.records.deliveredMark(table);
  }

  #record(table: Table, row: Row): void {
    if (!table.durable || !row.has(RowFlag.persistent)) return;
    if (!table.declared) this.#declareEmpty(table);
    if (row.has(RowFlag.pieces)) this.declare(this.piecesOf(row));
    this.#journal.records.putRow(table, row);
  }

  /** For a durable table's first persistent row, when there are no others to look for. */
  #declareEmpty(table: Table): void {
    table.declared = true;
    this.#journal.records.createTable(table);
  }

  #retain(table: Table, row: Row): void {
    this.rowCount++;
    table.bytes += row.size;
    if (row.has(RowFlag.pieces)) {
      this.piecesOf(row).references++;
    } else if (row.segment !== 0) {
      const segment = this.areaOf(row).segment(row.segment);
      segment.liveRows++;
      segment.liveBytes += BODY_PREFIX_BYTES + row.size;
    }
  }

  #release(table: Table, row: Row): void {
    this.rowCount--;
    table.bytes -= row.size;
    if (row.has(RowFlag.pieces)) {
      this.releasePieces(this.piecesOf(row));
    } else if (row.segment !== 0) {
      const segment = this.areaOf(row).segment(row.segment);
      segment.liveRows--;
      segment.liveBytes -= BODY_PREFIX_BYTES + row.size;
    }
  }

  #empty(table: Table): void {
    const row = new Row();
    for (let i = 0; i < ROWS_PER_SLICE && table.seek(row.sequence, row); i++) this.remove(table, row);
    if (table.count > 0) this.#clock.nextTurn(() => this.#empty(table));
  }
}
