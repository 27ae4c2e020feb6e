// Passes stored messages to one consumer's sink: with the header brought up to date, and a large one piece by piece.

import { Writer } from "../amqp/writer.ts";
import { EMPTY } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import { writeForDelivery } from "../message/edit.ts";
import { Envelope } from "../message/envelope.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import type { ConsumerSink } from "./shard.ts";

const piece = { tag: 0, bytes: EMPTY, start: 0, end: 0, isLast: true, messageBytes: 0 };
const envelope = new Envelope();
const rewritten = new Writer();

export class Outflow {
  readonly #context: RouterContext;
  readonly #sink: ConsumerSink;
  readonly #onProgress: Task;
  /** The large message that is on its way out, and the sequence of its next piece. */
  #stream: { readonly pieces: Table; readonly tag: number; next: number; fetching: boolean } | undefined;

  constructor(context: RouterContext, sink: ConsumerSink, onProgress: Task) {
    this.#context = context;
    this.#sink = sink;
    this.#onProgress = onProgress;
  }

  get isStreaming(): boolean {
    return this.#stream !== undefined;
  }

  /** The store has just located the row's body, or its first piece. */
  send(tag: number, row: Row): void {
    const { bodies, tables } = this.#context.store;
    const pieces = row.has(RowFlag.pieces) ? tables.piecesOf(row) : undefined;
    const isLast = pieces === undefined || pieces.count === 1;
    if (!isLast) {
      pieces.references++;
      this.#stream = { pieces, tag, next: 1, fetching: false };
      this.resume();
    }
    const count = deliveryCount(row);
    if (count === 0 && row.has(RowFlag.verbatim)) {
      this.#pass(tag, bodies.bytes, bodies.start, bodies.end, isLast, row.size);
      return;
    }
    envelope.read(bodies.bytes, bodies.start, bodies.end);
    writeForDelivery(rewritten, envelope, count, row.expiresAt - this.#context.clock.now());
    this.#pass(
      tag,
      rewritten.bytes,
      0,
      rewritten.length,
      isLast,
      row.size + rewritten.length - (bodies.end - bodies.start),
    );
    rewritten.release();
  }

  resume(): void {
    this.#context.clock.defer(() => this.#sendNextPiece());
  }

  stop(): void {
    if (this.#stream !== undefined) this.#context.store.tables.releasePieces(this.#stream.pieces);
    this.#stream = undefined;
  }

  #sendNextPiece(): void {
    const stream = this.#stream;
    if (stream === undefined || stream.fetching || !this.#sink.canTake()) return;
    const { bodies } = this.#context.store;
    const { pieces, tag } = stream;
    const row = new Row();
    pieces.find(stream.next, row);
    if (!bodies.locate(row)) {
      stream.fetching = true;
      bodies.fetch(pieces, stream.next, () => {
        stream.fetching = false;
        this.resume();
      });
      return;
    }
    const isLast = ++stream.next === pieces.count;
    this.#pass(tag, bodies.bytes, bodies.start, bodies.end, isLast, pieces.bytes);
    if (isLast) this.stop();
    this.#context.clock.nextTurn(this.#onProgress);
  }

  #pass(tag: number, bytes: Buffer, start: number, end: number, isLast: boolean, messageBytes: number): void {
    piece.tag = tag;
    piece.bytes = bytes;
    piece.start = start;
    piece.end = end;
    piece.isLast = isLast;
    piece.messageBytes = messageBytes;
    this.#sink.take(piece);
  }
}

/** How many deliveries came before this one. */
export function deliveryCount(row: Row): number {
  return row.failures + (row.has(RowFlag.redelivered) ? 1 : 0);
}
