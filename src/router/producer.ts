// One sender's way in: checks each message against every limit, stores it, and confirms it when it is safe.

import { WaybillError } from "../base/errors.ts";
import { LONGEST_NAME } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { Envelope } from "../message/envelope.ts";
import { duplicateIdOf } from "../message/jms-fields.ts";
import type { SyncWaiter } from "../store/journal.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import { summarise, withOverrides } from "./arrival.ts";
import type { Catalogue } from "./catalogue.ts";
import type { RouterContext } from "./context.ts";
import type { Destination } from "./destination.ts";
import { type Duplicates, duplicateKey } from "./duplicates.ts";
import type { Queue } from "./queue.ts";
import type { Series } from "./series.ts";
import { type Address, type ClientDetails, type ProducerListener, type ShardProducer, UNCONFIRMED } from "./shard.ts";
import type { Transaction } from "./transactions.ts";

/** The descriptor and size that precede a body. */
const BODY_FRAMING = 8;

export interface ProducerHost extends RouterContext {
  readonly catalogue: Catalogue;
  readonly duplicates: Duplicates;
  readonly limits: { readonly maxMessages?: number | undefined; readonly maxSize?: number | undefined };
  readonly waitingForRelief: Set<ProducerListener>;
}

export interface ProducerOptions {
  readonly client: ClientDetails;
  readonly destination: Destination | undefined;
  readonly defaultUnit: string | undefined;
  readonly series: Series | undefined;
  readonly listener: ProducerListener;
}

const row = new Row();

export class Producer implements ShardProducer, SyncWaiter {
  readonly #host: ProducerHost;
  readonly #client: ClientDetails;
  readonly #own: Destination | undefined;
  readonly #defaultUnit: string | undefined;
  readonly #series: Series | undefined;
  readonly #listener: ProducerListener;
  /** Without a destination of its own: those that it has sent to since it was last allowed more. */
  readonly #recent = new Set<Destination>();
  /** The best guess at the size of its next message. */
  #lastSize = Number.POSITIVE_INFINITY;
  #pieces: Table | undefined;
  #piecesArePersistent = false;
  /** Why a piece of the present message was not stored. */
  #pieceRefusal: WaybillError | undefined;

  constructor(host: ProducerHost, { client, destination, defaultUnit, series, listener }: ProducerOptions) {
    this.#host = host;
    this.#client = client;
    this.#own = destination;
    this.#defaultUnit = defaultUnit;
    this.#series = series;
    this.#listener = listener;
    destination?.producers.add(listener);
  }

  addFirstPiece(sent: Envelope, to: Address | undefined): void {
    const destination = this.#own ?? this.#host.catalogue.resolve(to!);
    if (destination instanceof WaybillError) {
      this.#pieceRefusal = destination;
      return;
    }
    const { durable, bytes, start, end } = withOverrides(sent, destination, this.#defaultUnit);
    this.#piecesArePersistent = durable;
    this.addPiece(bytes, start, end);
  }

  addPiece(bytes: Buffer, start: number, end: number): void {
    const { tables, pressure } = this.#host.store;
    const refusal = this.#pieceRefusal ?? pressure.refusal;
    if (refusal !== undefined) {
      this.discardPieces();
      this.#pieceRefusal = refusal;
      return;
    }
    this.#pieces ??= tables.createPieces();
    tables.writeBody(row.clear(), this.#piecesArePersistent, bytes, start, end);
    tables.add(this.#pieces, row);
  }

  discardPieces(): void {
    if (this.#pieces !== undefined) this.#host.store.tables.releasePieces(this.#pieces);
    this.#pieces = undefined;
    this.#pieceRefusal = undefined;
  }

  send(message: Envelope, token: number, to: Address | undefined, transaction: Transaction | undefined): void {
    const { store, catalogue } = this.#host;
    const destination = this.#pieceRefusal ?? store.pressure.refusal ?? this.#own ?? catalogue.resolve(to!);
    const result = destination instanceof WaybillError ? destination : this.#put(message, destination, transaction);
    if (this.#pieces !== undefined || this.#pieceRefusal !== undefined) this.discardPieces();

    if (result instanceof WaybillError) {
      transaction?.fail(result);
      this.#listener.onOutcome(token, result);
      return;
    }
    if (transaction === undefined) this.#series?.record(result);
    if (token === UNCONFIRMED) return;
    if (result && transaction === undefined) store.whenSynced(this, token);
    else this.#listener.onOutcome(token, undefined);
  }

  onSynced(token: number): void {
    this.#listener.onOutcome(token, undefined);
  }

  creditLimit(): number {
    let limit = this.#host.store.pressure.credit;
    for (const destination of this.#own === undefined ? this.#recent : [this.#own]) {
      limit = Math.min(limit, destination.roomFor(this.#lastSize));
    }
    if (limit === 0) this.#host.waitingForRelief.add(this.#listener);
    else this.#recent.clear();
    return limit;
  }

  mayContinue(): boolean {
    const { store, waitingForRelief } = this.#host;
    // A store that refuses is not catching up, and the connection's acknowledgements are what it needs.
    if (!store.congested || store.pressure.refusal !== undefined) return true;
    waitingForRelief.add(this.#listener);
    return false;
  }

  close(): void {
    this.discardPieces();
    this.#host.waitingForRelief.delete(this.#listener);
    if (this.#own === undefined) return;
    this.#own.producers.delete(this.#listener);
    this.#own.used = true;
  }

  /** Returns whether its confirm must wait for the journal. */
  #put(sent: Envelope, destination: Destination, transaction: Transaction | undefined): boolean | WaybillError {
    const { clock, duplicates } = this.#host;
    const { address, policy } = destination;
    const message = withOverrides(sent, destination, this.#defaultUnit);
    const id = duplicateIdOf(message, policy.detectDuplicatesById);
    const key = id === undefined ? undefined : duplicateKey(this.#client.user.name, address, id);
    if (key !== undefined && (duplicates.has(key) || transaction?.hasId(key))) {
      this.#host.countDiscards("duplicate", 1);
      if (transaction !== undefined) transaction.mustFlush = true;
      return true;
    }

    const size = this.#pieces?.bytes ?? message.end - message.start;
    const queues = destination.route(message, this.#client.clientId);
    if (this.#own === undefined) this.#recent.add(destination);
    this.#lastSize = size;
    summarise(message, policy, clock, row);
    const bodySize = size - (message.bodyStart - message.start);
    const refusal =
      this.#refusalOf(destination, bodySize) ?? this.#lackOfRoom(queues, size) ?? transaction?.refusalOf(size);
    if (refusal !== undefined) return refusal;

    if (queues.length === 0) this.#host.countDiscards("no-subscriber", 1);
    else this.#storeBody(message, queues);
    const persistent = row.has(RowFlag.persistent);
    if (transaction !== undefined) {
      transaction.send(queues, row, key);
    } else {
      if (key !== undefined) duplicates.remember(key, persistent);
      for (let i = 0; i < queues.length; i++) queues[i]!.add(row);
    }
    return persistent;
  }

  #refusalOf({ address, paused, policy }: Destination, bodySize: number): WaybillError | undefined {
    if (paused.size > 0 && (paused.has("production") || paused.has("insertion"))) {
      return new WaybillError(
        "PAUSED",
        `${quote(address)} is paused, and takes no messages. Try again once it is resumed.`,
      );
    }
    if (bodySize > policy.maxMessageSize + BODY_FRAMING) {
      const message = `The message is over the maxMessageSize of ${quote(address)}, ${policy.maxMessageSize} bytes. Split it, or raise that.`;
      return new WaybillError("LIMIT_EXCEEDED", message);
    }
    if (row.key === undefined || row.key.name.length <= LONGEST_NAME) return undefined;
    return new WaybillError(
      "LIMIT_EXCEEDED",
      `The name of a unit of order or group may have ${LONGEST_NAME} characters. Shorten it.`,
    );
  }

  #lackOfRoom(queues: readonly Queue[], size: number): WaybillError | undefined {
    const { totals, limits } = this.#host;
    const { maxMessages = Number.POSITIVE_INFINITY, maxSize = Number.POSITIVE_INFINITY } = limits;
    const tooMany = totals.messages + queues.length > maxMessages;
    if (queues.length > 0 && (tooMany || totals.bytes + queues.length * size > maxSize)) {
      const limit = tooMany ? `limits.maxMessages of ${maxMessages}` : `limits.maxSize of ${maxSize} bytes`;
      return new WaybillError("LIMIT_EXCEEDED", `The broker is at its ${limit}. Consume messages, or raise that.`);
    }
    for (let i = 0; i < queues.length; i++) {
      const refusal = queues[i]!.refusalOf(size);
      if (refusal !== undefined) return refusal;
    }
    return undefined;
  }

  #storeBody(message: Envelope, queues: readonly Queue[]): void {
    const pieces = this.#pieces;
    if (pieces === undefined) {
      // A queue that ends with its connection has no use for a message after a restart.
      const persistent = message.durable && queues.some(outlastsRestart);
      this.#host.store.tables.writeBody(row, persistent, message.bytes, message.start, message.end);
    } else {
      row.flags |= RowFlag.pieces | (this.#piecesArePersistent ? RowFlag.persistent : 0);
      row.segment = pieces.id;
      row.size = pieces.bytes;
    }
    if (queues.length > 1) row.flags |= RowFlag.shared;
  }
}

function outlastsRestart({ table }: Queue): boolean {
  return table.durable;
}
