// The records that batches and checkpoints are made of: how each is written, and what replaying it does.
// Replay is idempotent, because a checkpoint may already show the effect of the records that follow it.
//
// A record is its type, its table's id, and:
//   1 create a table   its definition, as JSON
//   2 drop it          nothing
//   3 put a row        sequence, the body's segment, offset and size, state, expiry
//   6 put a long row   as 3, then its due time and its key, such as a unit of order
//   7 put a noted row  as 6, then JSON for what would otherwise be read from the body, or for a row that has none
//   4 remove a row     its sequence
//   5 move the "possibly delivered" mark to a sequence

import { ByteBuffer } from "../base/byte-buffer.ts";
import { readU32, readU48, writeU32, writeU48 } from "../base/bytes.ts";
import { Row, RowFlag, UNSTORED_FLAGS } from "./row.ts";
import { Table } from "./table.ts";

const CREATE_TABLE = 1;
const DROP_TABLE = 2;
const PUT_ROW = 3;
const REMOVE_ROW = 4;
const DELIVERED_MARK = 5;
/** A row followed by its due time and its key, which is empty if there is none. */
const PUT_LONG_ROW = 6;
/** A long row followed by its note. */
const PUT_NOTED_ROW = 7;

/** Every record starts with its type and its table. */
const PREFIX = 5;
const SEQUENCE = 6;
export const PUT_ROW_BYTES = PREFIX + SEQUENCE + 22;

export class RecordWriter extends ByteBuffer {
  createTable(table: Table): void {
    this.#begin(CREATE_TABLE, table, PREFIX);
    this.#text(table.definition);
  }

  dropTable(table: Table): void {
    this.#begin(DROP_TABLE, table, PREFIX);
  }

  /** Adds the row, or replaces the one with its sequence. */
  putRow(table: Table, row: Row): void {
    const { dueAt, key, note } = row;
    const type = note !== undefined ? PUT_NOTED_ROW : dueAt !== 0 || key !== undefined ? PUT_LONG_ROW : PUT_ROW;
    let at = this.#begin(type, table, type === PUT_ROW ? PUT_ROW_BYTES : PUT_ROW_BYTES + 6);
    const { bytes } = this;
    at = writeU48(bytes, at, row.sequence);
    at = writeU32(bytes, at, row.segment);
    at = writeU32(bytes, at, row.offset);
    at = writeU32(bytes, at, row.size);
    at = writeU32(bytes, at, row.state & ~UNSTORED_FLAGS);
    at = writeU48(bytes, at, row.expiresAt);
    if (type === PUT_ROW) return;
    writeU48(bytes, at, dueAt);
    this.#text(key?.name ?? "");
    if (note !== undefined) this.#text(note.text);
  }

  removeRow(table: Table, sequence: number): void {
    const at = this.#begin(REMOVE_ROW, table, PREFIX + SEQUENCE);
    writeU48(this.bytes, at, sequence);
  }

  deliveredMark(table: Table): void {
    const at = this.#begin(DELIVERED_MARK, table, PREFIX + SEQUENCE);
    writeU48(this.bytes, at, table.deliveredMark);
  }

  #text(text: string): void {
    // No character takes more than three bytes, which spares a pass to measure them.
    const bytes = this.reserve(4 + 3 * text.length);
    const size = text === "" ? 0 : bytes.write(text, this.length + 4);
    this.length = writeU32(bytes, this.length, size) + size;
  }

  #begin(type: number, table: Table, size: number): number {
    const start = this.length;
    const bytes = this.reserve(size);
    bytes[start] = type;
    this.length += size;
    return writeU32(bytes, start + 1, table.id);
  }
}

/** What replay needs of a map of tables by id. */
export interface TableSet {
  get(id: number): Table | undefined;
  set(id: number, table: Table): unknown;
  delete(id: number): unknown;
}

const row = new Row();

/** Applies records whose checksum has been verified. False if they make no sense all the same. */
export function replayRecords(records: Buffer, tables: TableSet): boolean {
  let at = 0;
  let table: Table | undefined;
  while (at < records.length) {
    const type = records[at];
    const id = readU32(records, at + 1);
    at += PREFIX;
    if (type === CREATE_TABLE) {
      const end = at + 4 + readU32(records, at);
      table = new Table(id, records.toString("utf8", at + 4, end), true);
      table.declared = true;
      tables.set(id, table);
      table = undefined;
      at = end;
      continue;
    }
    if (table?.id !== id) table = tables.get(id);
    if (table === undefined) return false;
    switch (type) {
      case PUT_ROW:
      case PUT_LONG_ROW:
      case PUT_NOTED_ROW:
        at = readRow(records, at, type);
        if (!isStorable(row)) return false;
        if (row.sequence >= table.nextSequence) table.append(row);
        else table.rewrite(row);
        break;
      case REMOVE_ROW:
        table.delete(readU48(records, at));
        at += SEQUENCE;
        break;
      case DELIVERED_MARK:
        table.deliveredMark = readU48(records, at);
        at += SEQUENCE;
        break;
      case DROP_TABLE:
        tables.delete(id);
        table = undefined;
        break;
      default:
        return false;
    }
  }
  return at === records.length;
}

function isStorable({ flags, segment, offset, size }: Row): boolean {
  // A table keeps these in signed words, and nothing that the broker writes comes near the sign.
  if ((segment | offset | size) < 0) return false;
  if (segment === 0 && (flags & RowFlag.pieces) !== 0) return false;
  return (flags & (RowFlag.persistent | UNSTORED_FLAGS)) === RowFlag.persistent;
}

/** Returns where the record ends. */
function readRow(records: Buffer, at: number, type: number): number {
  const isLong = type !== PUT_ROW;
  row.sequence = readU48(records, at);
  row.segment = readU32(records, at + 6);
  row.offset = readU32(records, at + 10);
  row.size = readU32(records, at + 14);
  row.state = readU32(records, at + 18);
  row.expiresAt = readU48(records, at + 22);
  row.dueAt = isLong ? readU48(records, at + 28) : 0;
  const end = isLong ? at + 38 + readU32(records, at + 34) : at + 28;
  row.key = end > at + 38 ? { name: records.toString("utf8", at + 38, end) } : undefined;
  row.note = undefined;
  if (type !== PUT_NOTED_ROW) return end;
  const noteEnd = end + 4 + readU32(records, end);
  row.note = { text: records.toString("utf8", end + 4, noteEnd) };
  return noteEnd;
}
