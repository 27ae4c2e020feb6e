// The data of a parcel, made from its stored messages a piece at a time. It outlives their rows.

import type { ByteBuffer } from "../../base/byte-buffer.ts";
import type { Task } from "../../base/clock.ts";
import { PIECE_BYTES } from "../../message/assembler.ts";
import { DataWalker } from "../../message/body-data.ts";
import { Envelope } from "../../message/envelope.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Store } from "../../store/store.ts";
import type { Table } from "../../store/table.ts";
import { PieceReader } from "../piece-reader.ts";
import type { Source } from "./parcel.ts";

const row = new Row();
const envelope = new Envelope();

export class JoinedData {
  readonly #store: Store;
  readonly #reader: PieceReader;
  /** By the sequence of the piece with which each begins. */
  readonly #sources = new Map<number, Source>();
  readonly #dataBytes: number;
  #written = 0;
  #walker!: DataWalker;
  /** Where in the result the next stored byte belongs. One that falls before `#written` is left out. */
  #position = 0;

  constructor(store: Store, table: Table, sources: readonly Source[], dataBytes: number) {
    const { tables } = store;
    const pieces = tables.createPieces();
    for (const source of sources) {
      if (source.at >= dataBytes) break;
      this.#sources.set(pieces.count, source);
      table.find(source.sequence, row);
      const own = row.has(RowFlag.pieces) ? tables.piecesOf(row) : undefined;
      if (own === undefined) tables.add(pieces, row);
      else for (let next = 0; own.find(next, row); next++) tables.add(pieces, row);
    }
    this.#store = store;
    this.#reader = new PieceReader(store, pieces, 0);
    this.#dataBytes = dataBytes;
    tables.releasePieces(pieces);
  }

  get isDone(): boolean {
    return this.#written === this.#dataBytes;
  }

  /** Adds about a piece's worth. Returns false if it stopped short for a read, and then calls back later. */
  fill(out: ByteBuffer, onFetched: Task): boolean {
    const { bodies } = this.#store;
    const append = (bytes: Buffer, start: number, end: number): void => {
      const from = start + Math.max(0, this.#written - this.#position);
      const to = Math.min(end, from + this.#dataBytes - this.#written);
      this.#position += end - start;
      if (from >= to) return;
      out.append(bytes, from, to);
      this.#written += to - from;
    };
    while (!this.isDone && out.length < PIECE_BYTES) {
      const source = this.#sources.get(this.#reader.next);
      if (source !== undefined && source.at > this.#written) {
        const zeros = Math.min(PIECE_BYTES, source.at - this.#written);
        out.reserve(zeros).fill(0, out.length, out.length + zeros);
        out.length += zeros;
        this.#written += zeros;
        continue;
      }
      if (!this.#reader.read(onFetched)) return false;
      let { start } = bodies;
      if (source !== undefined) {
        this.#walker = new DataWalker(envelope.read(bodies.bytes, start, bodies.end));
        this.#position = source.at - source.skip;
        start = envelope.bodyStart;
      }
      this.#walker.walk(bodies.bytes, start, bodies.end, append);
    }
    return true;
  }

  close(): void {
    this.#reader.close();
  }
}
