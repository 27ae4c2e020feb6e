// Passes stored messages to one consumer's sink: with the header brought up to date, joined or cut short if it has
// asked for that, and a large one piece by piece.

import { Writer } from "../amqp/writer.ts";
import { EMPTY } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import { writeForDelivery } from "../message/edit.ts";
import { Envelope } from "../message/envelope.ts";
import { type Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import { factsOf } from "./facts.ts";
import { JoinedData } from "./groups/joined-data.ts";
import { type Parcel, parcelOf, type Truncation, writeParcelHead } from "./groups/parcel.ts";
import { PieceReader } from "./piece-reader.ts";
import type { ConsumerSink } from "./shard.ts";

export interface Reshaping extends Truncation {
  readonly table: Table;
  /** Set if the row is the first of several that are joined. */
  readonly joined: Parcel | undefined;
}

const piece = { tag: 0, bytes: EMPTY, start: 0, end: 0, isLast: true, messageBytes: 0, isShared: false };
const envelope = new Envelope();
const out = new Writer();

export class Outflow {
  readonly #context: RouterContext;
  readonly #sink: ConsumerSink;
  readonly #onProgress: Task;
  /** What is left of the large message that is on its way out. */
  #rest: PieceReader | JoinedData | undefined;
  #tag = 0;
  #messageBytes = 0;
  #isShared = false;

  constructor(context: RouterContext, sink: ConsumerSink, onProgress: Task) {
    this.#context = context;
    this.#sink = sink;
    this.#onProgress = onProgress;
  }

  get isStreaming(): boolean {
    return this.#rest !== undefined;
  }

  /** The store has just located the row's body, or its first piece. */
  send(tag: number, row: Row): void {
    const { store, clock } = this.#context;
    const { bodies } = store;
    this.#tag = tag;
    this.#messageBytes = row.size;
    this.#isShared = row.has(RowFlag.shared);
    if (row.has(RowFlag.pieces)) this.#stream(new PieceReader(store, store.tables.piecesOf(row), 1));
    const count = deliveryCount(row);
    if (count === 0 && row.has(RowFlag.verbatim)) {
      this.#pass(bodies.bytes, bodies.start, bodies.end);
      return;
    }
    writeForDelivery(out, envelope.read(bodies.bytes, bodies.start, bodies.end), count, row.expiresAt - clock.now());
    this.#messageBytes += out.length - (bodies.end - bodies.start);
    this.#passWritten();
  }

  /** As `send`, for the first row of a parcel, or for a consumer that may want less than all. */
  sendReshaped(tag: number, row: Row, reshaping: Reshaping): void {
    const { table, joined, limit } = reshaping;
    const { store, clock } = this.#context;
    const first = envelope.read(store.bodies.bytes, store.bodies.start, store.bodies.end);
    const parcel = joined ?? parcelOf(row.sequence, first, factsOf(row).dataBytes);
    if (joined === undefined && parcel.dataBytes <= limit) {
      this.send(tag, row);
      return;
    }
    const delivery = { deliveryCount: deliveryCount(row), ttlLeft: row.expiresAt - clock.now() };
    const dataBytes = writeParcelHead(out, first, parcel, reshaping, delivery);
    const data = new JoinedData(store, table, parcel.sources, dataBytes);
    this.#tag = tag;
    this.#messageBytes = out.length + dataBytes;
    data.fill(out, this.resume);
    this.#stream(data);
    this.#passWritten();
  }

  readonly resume = (): void => {
    this.#context.clock.defer(() => this.#sendNextPiece());
  };

  stop(): void {
    this.#rest?.close();
    this.#rest = undefined;
  }

  #stream(rest: PieceReader | JoinedData): void {
    this.#rest = rest;
    if (rest.isDone) this.stop();
    else this.resume();
  }

  #sendNextPiece(): void {
    const { store, clock } = this.#context;
    const rest = this.#rest;
    if (rest === undefined || !this.#sink.canTake()) return;
    if (rest instanceof JoinedData) {
      if (!rest.fill(out, this.resume) && out.length === 0) return;
      if (rest.isDone) this.stop();
      this.#passWritten();
    } else {
      if (!rest.read(this.resume)) return;
      // The piece stays located even once its table is gone.
      if (rest.isDone) this.stop();
      this.#pass(store.bodies.bytes, store.bodies.start, store.bodies.end);
    }
    clock.nextTurn(this.#onProgress);
  }

  #passWritten(): void {
    this.#pass(out.bytes, 0, out.length);
    out.release();
  }

  #pass(bytes: Buffer, start: number, end: number): void {
    piece.tag = this.#tag;
    piece.bytes = bytes;
    piece.start = start;
    piece.end = end;
    piece.isLast = this.#rest === undefined;
    piece.messageBytes = this.#messageBytes;
    piece.isShared = this.#isShared;
    this.#sink.take(piece);
  }
}

/** How many deliveries came before this one. */
export function deliveryCount(row: Row): number {
  return row.failures + (row.has(RowFlag.redelivered) ? 1 : 0);
}
