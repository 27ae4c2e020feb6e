// One sender's way in: stores each message, adds it to its destination, and confirms it when it is safe.

import { WaybillError } from "../base/errors.ts";
import { type Envelope, Property } from "../message/envelope.ts";
import type { SyncWaiter } from "../store/journal.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { RouterContext } from "./context.ts";
import { Queue } from "./queue.ts";
import { type Address, type ProducerListener, type ShardProducer, UNCONFIRMED } from "./shard.ts";
import type { Topic } from "./topic.ts";

const HIGHEST_PRIORITY = 9;
/** The latest time that a row can hold. */
const END_OF_TIME = 2 ** 48 - 1;

export interface ProducerHost {
  resolve(address: Address): Queue | Topic | WaybillError;
  /** Those to be told when the store's pressure changes. */
  readonly waitingForRelief: Set<ProducerListener>;
}

const row = new Row();

export class Producer implements ShardProducer, SyncWaiter {
  readonly #context: RouterContext;
  readonly #host: ProducerHost;
  readonly #destination: Queue | Topic | undefined;
  readonly #listener: ProducerListener;
  #pieces: Table | undefined;
  /** Why a piece of the present message was not stored. */
  #pieceRefusal: WaybillError | undefined;

  constructor(
    context: RouterContext,
    host: ProducerHost,
    destination: Queue | Topic | undefined,
    listener: ProducerListener,
  ) {
    this.#context = context;
    this.#host = host;
    this.#destination = destination;
    this.#listener = listener;
  }

  addPiece(durable: boolean, bytes: Buffer, start: number, end: number): void {
    const { tables, pressure } = this.#context.store;
    const refusal = this.#pieceRefusal ?? pressure.refusal;
    if (refusal !== undefined) {
      this.discardPieces();
      this.#pieceRefusal = refusal;
      return;
    }
    this.#pieces ??= tables.createPieces();
    row.state = 0;
    row.expiresAt = 0;
    tables.writeBody(row, durable, bytes, start, end);
    tables.add(this.#pieces, row);
  }

  discardPieces(): void {
    if (this.#pieces !== undefined) this.#context.store.tables.releasePieces(this.#pieces);
    this.#pieces = undefined;
    this.#pieceRefusal = undefined;
  }

  send(message: Envelope, token: number, to: Address | undefined): void {
    const { store } = this.#context;
    const destination = this.#pieceRefusal ?? store.pressure.refusal ?? this.#destination ?? this.#host.resolve(to!);
    if (destination instanceof WaybillError) {
      this.discardPieces();
      this.#listener.onOutcome(token, destination);
      return;
    }
    const isQueue = destination instanceof Queue;
    // A subscription that ends with its consumer has no use for a message after a restart.
    const persistent = message.durable && isQueue;
    if (isQueue || destination.hasSubscribers) destination.add(this.#store(message, persistent));
    else this.#context.countDiscards("no-subscriber", 1);
    if (this.#pieces !== undefined) this.discardPieces();

    if (token === UNCONFIRMED) return;
    if (persistent) store.whenSynced(this, token);
    else this.#listener.onOutcome(token, undefined);
  }

  onSynced(token: number): void {
    this.#listener.onOutcome(token, undefined);
  }

  mayGrant(): boolean {
    return !this.#context.store.pressure.withholding || this.#awaitRelief();
  }

  mayContinue(): boolean {
    const { store } = this.#context;
    // A store that refuses is not catching up, and the connection's acknowledgements are what it needs.
    return !store.congested || store.pressure.refusal !== undefined || this.#awaitRelief();
  }

  close(): void {
    this.discardPieces();
  }

  #awaitRelief(): false {
    this.#host.waitingForRelief.add(this.#listener);
    return false;
  }

  #store(message: Envelope, persistent: boolean): Row {
    row.flags = message.verbatim ? RowFlag.verbatim : 0;
    row.failures = 0;
    row.priority = Math.min(HIGHEST_PRIORITY, message.priority);
    const expires = message.ttl > 0 || message.has(Property.absoluteExpiryTime);
    row.expiresAt = expires ? Math.min(END_OF_TIME, Math.floor(message.expiresAt(this.#context.clock.now())) || 0) : 0;
    const pieces = this.#pieces;
    if (pieces === undefined) {
      this.#context.store.tables.writeBody(row, persistent, message.bytes, message.start, message.end);
    } else {
      row.flags |= RowFlag.pieces | (message.durable ? RowFlag.persistent : 0);
      row.segment = pieces.id;
      row.offset = 0;
      row.size = pieces.bytes;
    }
    return row;
  }
}
