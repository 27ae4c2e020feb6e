// One sender's way in: checks each message against every limit, stores it, and confirms it when it is safe.

import type { Task } from "../base/clock.ts";
import { notAllowed, WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { bodyKindOf, dataBytesOf } from "../message/body-data.ts";
import { type Envelope, Property } from "../message/envelope.ts";
import { duplicateIdOf } from "../message/jms-fields.ts";
import { MessageFlag, Reason } from "../message/mq/constants.ts";
import { type MqDescriptor, readDescriptor } from "../message/mq/descriptor.ts";
import type { SyncWaiter } from "../store/journal.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import { noteFacts, summarise, withOverrides } from "./arrival.ts";
import type { Catalogue } from "./catalogue.ts";
import type { Party } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import type { Destination } from "./destination.ts";
import { type Duplicates, duplicateKey } from "./duplicates.ts";
import type { Journey } from "./facts.ts";
import { PLACING_FLAGS } from "./groups/placing.ts";
import { Splitter } from "./groups/splitter.ts";
import { hopsOf, isWorthWaiting, markOutbound, type Outboxes, refusalOfForwarded } from "./outbound.ts";
import { Pieces } from "./pieces.ts";
import { outlastsRestart, type Queue } from "./queue.ts";
import type { Series } from "./series.ts";
import {
  type Address,
  type DestinationKind,
  isRelaying,
  type ProducerListener,
  type Routing,
  type ShardProducer,
  UNCONFIRMED,
  type WhenFarFull,
} from "./shard.ts";
import { NO_CLIENT, Step } from "./trace/history.ts";
import type { Transaction } from "./transactions.ts";

export interface ProducerHost extends RouterContext {
  readonly catalogue: Catalogue;
  readonly duplicates: Duplicates;
  readonly waitingForRelief: Set<ProducerListener>;
  /** In a cluster, leaves out the subscriptions of other nodes from those that a local-only topic would feed. */
  readonly keepLocal: ((topic: Destination, queues: readonly Queue[]) => readonly Queue[]) | undefined;
}

export interface ProducerOptions {
  readonly client: Party;
  /** For messages that are only being moved, and so are never dropped, as duplicates or as unwanted. */
  readonly isMoving?: boolean;
  /** For messages that come exactly once, but from many senders, whose duplicate ids would pass for one user's. */
  readonly isRelaying?: boolean | undefined;
  readonly destination: Destination | undefined;
  /** By which its destination was asked for. */
  readonly address?: Address | undefined;
  readonly forwarded?: WhenFarFull | undefined;
  readonly haltsAtRefusal?: boolean | undefined;
  readonly defaultUnit: string | undefined;
  readonly series: Series | undefined;
  readonly listener: ProducerListener;
}

/** Sites are far apart, so that much more must be on its way to keep the link busy. */
const FORWARDERS_CREDIT_FACTOR = 10;

const row = new Row();

export class Producer implements ShardProducer, SyncWaiter {
  readonly #host: ProducerHost;
  readonly #client: Party;
  readonly #isMoving: boolean;
  readonly #mayRepeat: boolean;
  readonly #own: Destination | undefined;
  readonly #address: Address | undefined;
  readonly #forwarded: WhenFarFull | undefined;
  readonly #haltsAtRefusal: boolean;
  readonly #defaultUnit: string | undefined;
  readonly #series: Series | undefined;
  readonly #listener: ProducerListener;
  /** Without a destination of its own: those that it has sent to since it was last allowed more. */
  readonly #recent = new Set<Destination>();
  /** The best guess at the size of its next message. */
  #lastSize = Number.POSITIVE_INFINITY;
  /** What has been stored of a message that does not go into one row. */
  #intake: Pieces | Splitter | undefined;
  /** Why a piece of the present message was not stored. */
  #pieceRefusal: WaybillError | undefined;
  /** Why a message was refused that none may overtake, such as one that its forwarder will send again. */
  #halt: WaybillError | undefined;

  constructor(host: ProducerHost, options: ProducerOptions) {
    const { client, isMoving = false, destination, address, forwarded, defaultUnit, series, listener } = options;
    this.#host = host;
    this.#client = client;
    this.#isMoving = isMoving;
    this.#mayRepeat = !isMoving && !isRelaying(options);
    this.#own = destination;
    this.#address = address;
    this.#forwarded = forwarded;
    this.#haltsAtRefusal = options.haltsAtRefusal === true;
    this.#defaultUnit = defaultUnit;
    this.#series = series;
    this.#listener = listener;
    destination?.producers.add(listener);
  }

  get kind(): DestinationKind | undefined {
    return this.#own?.kind;
  }

  get wantsReplyTo(): boolean {
    const own = this.#own;
    return own === undefined ? this.#host.catalogue.outboxes.some(isInUse) : own.policy.outbound !== undefined;
  }

  addFirstPiece(sent: Envelope, routing: Routing | undefined): void {
    this.#storePiece(() => {
      const destination = this.#own ?? this.#host.catalogue.resolve(routing!.to!);
      if (destination instanceof WaybillError) throw destination;
      const descriptor = readDescriptor(sent);
      const message = withOverrides(sent, destination, this.#defaultUnit, descriptor);
      // More data sections may follow those that have been announced.
      const bodyBytes = bodyKindOf(message) === "text" ? dataBytesOf(message) : Number.POSITIVE_INFINITY;
      if (!this.#split(message, destination, descriptor, routing, bodyBytes))
        this.#intake = new Pieces(this.#host, message, descriptor);
    });
  }

  addPiece(bytes: Buffer, start: number, end: number): void {
    this.#storePiece(() => this.#intake!.add(bytes, start, end));
  }

  discardPieces(): void {
    this.#intake?.discard();
    this.#intake = undefined;
    this.#pieceRefusal = undefined;
  }

  send(message: Envelope, token: number, routing: Routing | undefined, transaction: Transaction | undefined): void {
    const { store, catalogue, history } = this.#host;
    history.identify(message, this.#isMoving ? NO_CLIENT : this.#client.number);
    const refusal = this.#halt ?? this.#pieceRefusal ?? store.pressure.refusal ?? this.#series?.refusal;
    const destination = refusal ?? this.#own ?? catalogue.resolve(routing!.to!);
    let result: boolean | WaybillError;
    try {
      result =
        destination instanceof WaybillError ? destination : this.#put(message, destination, routing, transaction);
    } catch (error) {
      result = asRefusal(error);
    }
    if (this.#intake !== undefined || this.#pieceRefusal !== undefined) this.discardPieces();

    if (result instanceof WaybillError) {
      if (!this.#isMoving) history.noteLoss(Step.refused, result.message);
      if (this.#haltsAtRefusal || (this.#forwarded !== undefined && isWorthWaiting(result, this.#forwarded)))
        this.#halt = result;
      transaction?.fail(result);
      this.#listener.onOutcome(token, result);
      return;
    }
    if (transaction === undefined) this.#series?.record(result);
    if (token === UNCONFIRMED) return;
    if (result && transaction === undefined) store.answerWhenSynced(this, token);
    else this.#listener.onOutcome(token, undefined);
  }

  onSynced(token: number): void {
    this.#listener.onOutcome(token, undefined);
  }

  creditLimit(): number {
    const { pressure } = this.#host.store;
    let limit = this.#client.isPaused ? 0 : pressure.credit;
    if (this.#forwarded !== undefined && pressure.state === "green") limit *= FORWARDERS_CREDIT_FACTOR;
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

  #storePiece(store: Task): void {
    let refusal = this.#halt ?? this.#pieceRefusal ?? this.#host.store.pressure.refusal;
    try {
      if (refusal === undefined) store();
    } catch (error) {
      refusal = asRefusal(error);
    }
    if (refusal !== undefined) this.discardPieces();
    this.#pieceRefusal = refusal;
  }

  /** Whether reports may go to a reply-to can depend on what that name stands for now. */
  #checked(routing: Routing | undefined): Routing | undefined {
    const replyTo = routing?.replyTo;
    const refusal = replyTo && !(replyTo instanceof WaybillError) ? this.#host.catalogue.refusalOf(replyTo) : undefined;
    return refusal === undefined ? routing : { ...routing!, replyTo: refusal };
  }

  /** Begins to split the message, if it allows that and may need it. */
  #split(
    message: Envelope,
    destination: Destination,
    descriptor: MqDescriptor | undefined,
    routing: Routing | undefined,
    bodyBytes: number,
  ): boolean {
    if (!descriptor?.has(MessageFlag.maySplit) || descriptor.isReport) return false;
    if (destination.kind !== "queue" || bodyBytes <= destination.policy.maxMessageSize) return false;
    this.#intake = new Splitter(this.#host, destination, message, descriptor, this.#checked(routing));
    this.#intake.add(message.bytes, message.bodyStart, message.end);
    return true;
  }

  /** Returns whether its confirm must wait for the journal. */
  #put(
    sent: Envelope,
    destination: Destination,
    routing: Routing | undefined,
    transaction: Transaction | undefined,
  ): boolean | WaybillError {
    const { clock, duplicates } = this.#host;
    const { address, policy } = destination;
    if (this.#forwarded !== undefined && !policy.acceptForwarded) return refusalOfForwarded(address);
    const journey = policy.outbound && this.#journeyOf(sent, destination, routing);
    const descriptor = readDescriptor(sent);
    if (descriptor !== undefined) this.#host.reports.checkOptions(descriptor.report);
    const message = withOverrides(
      sent,
      destination,
      this.#defaultUnit,
      this.#intake === undefined ? descriptor : undefined,
    );
    const id = this.#mayRepeat ? duplicateIdOf(sent, policy.detectDuplicatesById, descriptor?.offset) : undefined;
    const key = id === undefined ? undefined : duplicateKey(this.#client.details.user.name, address, id);
    if (key !== undefined && (duplicates.has(key) || transaction?.hasId(key) || routing?.isDuplicate)) {
      this.#host.countDiscards("duplicate", 1);
      this.#host.history.noteLoss(Step.dropped, "It was a duplicate.");
      if (transaction !== undefined) transaction.mustFlush = true;
      return true;
    }
    if (this.#own === undefined && this.#isWorthWatching(destination)) this.#recent.add(destination);
    let queues = destination.route(message, this.#client.details.clientId);
    if (destination.wildcards > 0 && policy.localOnly) queues = this.#host.keepLocal?.(destination, queues) ?? queues;
    if (descriptor !== undefined) {
      if (destination.kind === "topic" && descriptor.has(PLACING_FLAGS)) return notOnTopics(address);
      if (this.#intake === undefined)
        this.#split(message, destination, descriptor, routing, message.end - message.bodyStart);
    }
    const intake = this.#intake;
    if (intake instanceof Splitter)
      return this.#putSegments(intake.finish(), destination, queues, key, journey, transaction);

    const size = intake?.table.bytes ?? message.end - message.start;
    summarise(message, policy, clock, row);
    if (descriptor !== undefined || intake !== undefined || row.key !== undefined) {
      noteFacts(message, descriptor, intake?.measure, this.#checked(routing), clock, row);
    }
    const refusal =
      destination.refusalOf(size - (message.bodyStart - message.start)) ??
      this.#lackOfRoom(queues, 1, size, transaction);
    if (refusal !== undefined) return refusal;
    if (destination.kind === "topic") {
      if (queues.length === 0 && this.#isMoving) return unwanted(address);
      this.#countPublication(destination, size, queues.length);
    }
    if (journey !== undefined) markOutbound(row, policy.outbound!, journey, clock.now());
    if (queues.length > 0) this.#storeBody(message, queues, intake);
    if (transaction !== undefined) transaction.hasPersistentSend ||= sent.durable;
    else if (this.#series !== undefined && !row.has(RowFlag.persistent)) {
      const isMarked = sent.deliveryCount > 0 && this.#forwarded === undefined;
      if (isMarked || this.#series.isRepeat) row.flags |= RowFlag.redelivered;
    }
    this.#add(queues, key, transaction);
    return row.has(RowFlag.persistent);
  }

  /** To remember a temporary destination is to keep its owner's whole connection in memory, long after that has ended. */
  #isWorthWatching(destination: Destination): boolean {
    return destination.tenancy === undefined || destination.roomFor(this.#lastSize) < Number.POSITIVE_INFINITY;
  }

  /** Replies from another site come back with the rights of this sender. Throws if it lacks them. */
  #journeyOf(message: Envelope, { name }: Destination, routing: Routing | undefined): Journey {
    const to = this.#address ?? routing?.to;
    const replyTo = message.has(Property.replyTo) ? this.#checked(routing)?.replyTo : undefined;
    if (replyTo instanceof WaybillError && replyTo.code === "NOT_ALLOWED") {
      throw notAllowed(`Replies from another site come back with the sender's rights. ${replyTo.message}`);
    }
    return {
      to: to?.name === name ? undefined : to,
      replyTo: replyTo instanceof WaybillError ? undefined : replyTo,
      hops: this.#forwarded && hopsOf(message),
    };
  }

  #countPublication({ traffic }: Destination, size: number, copies: number): void {
    traffic.countIn(size);
    this.#host.traffic.countIn(size);
    if (copies > 0) return;
    this.#host.countDiscards("no-subscriber", 1);
    this.#host.history.noteLoss(Step.dropped, "No subscription of its topic wanted it.");
  }

  #putSegments(
    segments: Table,
    destination: Destination,
    queues: readonly Queue[],
    key: string | undefined,
    journey: Journey | undefined,
    transaction: Transaction | undefined,
  ): boolean | WaybillError {
    const refusal = destination.refusalOf(0) ?? this.#lackOfRoom(queues, segments.count, segments.bytes, transaction);
    if (refusal !== undefined) return refusal;
    for (let next = 0; segments.find(next, row); next++) {
      if (journey !== undefined) markOutbound(row, destination.policy.outbound!, journey, this.#host.clock.now());
      this.#add(queues, key, transaction);
    }
    return row.has(RowFlag.persistent);
  }

  #add(queues: readonly Queue[], key: string | undefined, transaction: Transaction | undefined): void {
    if (transaction !== undefined) {
      transaction.send(queues, row, key);
      return;
    }
    const { duplicates, history } = this.#host;
    if (key !== undefined && !duplicates.has(key)) duplicates.remember(key, row.has(RowFlag.persistent));
    // Noted first, since adding it may push out another message, whose id then takes its place.
    for (let i = 0; i < queues.length; i++) history.noteArrival(Step.arrived, queues[i]!.table);
    for (let i = 0; i < queues.length; i++) queues[i]!.add(row);
  }

  /** For `count` messages, of this size in all. */
  #lackOfRoom(
    queues: readonly Queue[],
    count: number,
    size: number,
    transaction: Transaction | undefined,
  ): WaybillError | undefined {
    const { totals, limits } = this.#host;
    const { maxMessages = Number.POSITIVE_INFINITY, maxSize = Number.POSITIVE_INFINITY } = limits;
    const tooMany = totals.messages + count * queues.length > maxMessages;
    this.#lastSize = size;
    if (queues.length > 0 && (tooMany || totals.bytes + queues.length * size > maxSize)) {
      const limit = tooMany ? `limits.maxMessages of ${maxMessages}` : `limits.maxSize of ${maxSize} bytes`;
      return new WaybillError("LIMIT_EXCEEDED", `The broker is at its ${limit}. Consume messages, or raise that.`);
    }
    for (let i = 0; i < queues.length; i++) {
      const refusal = queues[i]!.refusalOf(count, size);
      if (refusal !== undefined) return refusal;
    }
    return transaction?.refusalOf(count, size);
  }

  #storeBody(message: Envelope, queues: readonly Queue[], pieces: Pieces | undefined): void {
    const { tables } = this.#host.store;
    if (pieces === undefined) {
      // A queue that ends with its connection has no use for a message after a restart.
      tables.writeBody(row, message.durable && queues.some(outlastsRestart), message.bytes, message.start, message.end);
    } else {
      tables.pointAtPieces(row, pieces.persistent, pieces.table);
    }
    if (queues.length > 1) row.flags |= RowFlag.shared;
  }
}

function isInUse(outboxes: Outboxes): boolean {
  return outboxes.isInUse;
}

function asRefusal(error: unknown): WaybillError {
  if (error instanceof WaybillError) return error;
  throw error;
}

function unwanted(address: string): WaybillError {
  const message = `No subscription of ${quote(address)} wants the message, so it would be lost. Move it to a queue.`;
  return new WaybillError("REFUSED", message);
}

function notOnTopics(address: string): WaybillError {
  const message = `Groups and segments cannot be published to ${quote(address)}. Send them to a queue.`;
  return new WaybillError("MESSAGE_INVALID", message, { reason: Reason.notOnTopics });
}
