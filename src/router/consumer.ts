// One consumer of a queue: the messages that it holds, and their passage to it piece by piece.

import { Writer } from "../amqp/writer.ts";
import { EMPTY } from "../base/bytes.ts";
import { SlidingMap } from "../base/sliding-map.ts";
import { writeForDelivery } from "../message/edit.ts";
import { Envelope } from "../message/envelope.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import type { Abandon, ConsumerSink, DestinationKind, Return, ShardConsumer } from "./shard.ts";

/** Bounds what a consumer that never settles can cost. */
export const MAX_UNSETTLED = 250_000;

/** The queue, as its consumers see it. */
export interface ConsumerHost {
  onReady(consumer: Consumer): void;
  onDraining(consumer: Consumer): void;
  accept(sequence: number): void;
  reject(sequence: number, reason: string | undefined): void;
  giveBack(consumer: Consumer, sequence: number, how: Return): void;
  detach(consumer: Consumer, unsettled: readonly number[], how: Abandon): void;
}

const piece = { tag: 0, bytes: EMPTY, start: 0, end: 0, isFirst: true, isLast: true, messageBytes: 0 };
const envelope = new Envelope();
const rewritten = new Writer();

export class Consumer implements ShardConsumer {
  readonly kind: DestinationKind;
  readonly sink: ConsumerSink;
  /** Whether it stands in line for a message. */
  inLine = false;
  closed = false;
  readonly #context: RouterContext;
  readonly #host: ConsumerHost;
  readonly #held = new SlidingMap<ConsumerHost>();
  #nextTag = 0;
  /** The large message that is on its way out, and the sequence of its next piece. */
  #stream: { readonly pieces: Table; readonly tag: number; next: number; fetching: boolean } | undefined;

  constructor(context: RouterContext, host: ConsumerHost, kind: DestinationKind, sink: ConsumerSink) {
    this.#context = context;
    this.#host = host;
    this.kind = kind;
    this.sink = sink;
  }

  get isStreaming(): boolean {
    return this.#stream !== undefined;
  }

  canTake(): boolean {
    return this.#stream === undefined && this.#held.size < MAX_UNSETTLED && this.sink.canTake();
  }

  /** The row is held, and the store has just located its body or its first piece. */
  deliver(row: Row): void {
    const { bodies, tables } = this.#context.store;
    const tag = this.#nextTag;
    this.#nextTag = (tag + 1) >>> 0;
    this.#held.add(tag, this.#host, row.sequence);

    const pieces = row.has(RowFlag.pieces) ? tables.piecesOf(row) : undefined;
    const isLast = pieces === undefined || pieces.count === 1;
    if (!isLast) {
      pieces.references++;
      this.#stream = { pieces, tag, next: 1, fetching: false };
    }
    const count = deliveryCount(row);
    if (count === 0 && row.has(RowFlag.verbatim)) {
      this.#pass(tag, bodies.bytes, bodies.start, bodies.end, true, isLast, row.size);
    } else {
      envelope.read(bodies.bytes, bodies.start, bodies.end);
      writeForDelivery(rewritten, envelope, count, row.expiresAt - this.#context.clock.now());
      const size = row.size + rewritten.length - (bodies.end - bodies.start);
      this.#pass(tag, rewritten.bytes, 0, rewritten.length, true, isLast, size);
      rewritten.release();
    }
    if (!isLast) this.#context.clock.defer(this.#continueStream);
  }

  resume(): void {
    if (this.#stream !== undefined) this.#context.clock.defer(this.#continueStream);
    else if (!this.closed) this.#host.onReady(this);
  }

  drain(): void {
    if (!this.closed) this.#host.onDraining(this);
  }

  accept(tag: number): void {
    this.#settle(tag)?.accept(this.#held.value);
  }

  reject(tag: number, reason: string | undefined): void {
    this.#settle(tag)?.reject(this.#held.value, reason);
  }

  giveBack(tag: number, how: Return): void {
    this.#settle(tag)?.giveBack(this, this.#held.value, how);
  }

  close(unsettled: Abandon): void {
    if (this.closed) return;
    this.closed = true;
    this.#endStream();
    const held = this.#held;
    const sequences = held.keys(this.#nextTag).map((tag) => (held.take(tag) ? held.value : -1));
    this.#host.detach(this, sequences, unsettled);
  }

  #settle(tag: number): ConsumerHost | undefined {
    if (this.#held.size === MAX_UNSETTLED) this.resume();
    return this.#held.take(tag);
  }

  readonly #continueStream = (): void => {
    const stream = this.#stream;
    if (stream === undefined || stream.fetching || !this.sink.canTake()) return;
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
    this.#pass(tag, bodies.bytes, bodies.start, bodies.end, false, isLast, pieces.bytes);
    if (isLast) this.#endStream();
    this.#context.clock.nextTurn(() => this.resume());
  };

  #endStream(): void {
    if (this.#stream !== undefined) this.#context.store.tables.releasePieces(this.#stream.pieces);
    this.#stream = undefined;
  }

  #pass(tag: number, bytes: Buffer, start: number, end: number, isFirst: boolean, isLast: boolean, size: number): void {
    piece.tag = tag;
    piece.bytes = bytes;
    piece.start = start;
    piece.end = end;
    piece.isFirst = isFirst;
    piece.isLast = isLast;
    piece.messageBytes = size;
    this.sink.take(piece);
  }
}

/** How many deliveries came before this one. */
export function deliveryCount(row: Row): number {
  return row.failures + (row.has(RowFlag.redelivered) ? 1 : 0);
}
