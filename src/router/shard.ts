// All that a session may ask of the router. Answers come by callback, because a shard may be on another node.

import type { Value } from "../amqp/values.ts";
import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type { Envelope } from "../message/envelope.ts";

export type DestinationKind = "queue" | "topic";

export interface Address {
  readonly name: string;
  /** Without it, the destination that exists is meant, and otherwise a new queue. */
  readonly kind: DestinationKind | undefined;
  /** The shard of one member of a distributed destination; `.` is that of the client's node. */
  readonly member?: string | undefined;
  /** The kinds of destination by this name that the client may not use. */
  readonly barred?: { readonly [Kind in DestinationKind]?: Bar | undefined };
}

export interface Bar {
  readonly explanation: string;
  /** All that the client lacks is the right to have the destination created automatically. */
  readonly unlessDeclared: boolean;
}

export interface User {
  readonly name: string;
  readonly admin: boolean;
}

export type Reply<T> = (result: T | WaybillError) => void;

/** In place of a token, for a send that is only to be answered if it fails. */
export const UNCONFIRMED = -1;

export interface ProducerListener {
  /** With no error, the message is as safe as it asked to be. */
  onOutcome(token: number, error: WaybillError | undefined): void;
  /** Follows a zero from `creditLimit` or a no from `mayContinue`, when it is worth asking again. */
  onRelief(): void;
  /** Its destination is gone. */
  onClosed(error: WaybillError): void;
}

export interface SeriesRequest {
  /** Kept by the sender across connections. */
  readonly name: string;
  readonly next: number;
  /** The name is in use at some broker. Any other must not learn it, or it could later pass for that one. */
  readonly resumes: boolean;
  /** The sender is a broker, which may be cut off for far longer than a client waits. */
  readonly lasting?: boolean | undefined;
  /** Where all its messages go, if that is known. A cluster then need not ask every shard. */
  readonly address?: Address | undefined;
  onReplaced(error: WaybillError): void;
}

/** The highest number that took effect, and the first and last of each run below it that did not. */
export interface History {
  readonly last: number;
  readonly gaps: readonly number[];
  /** Numbers below it went to an earlier run of the shard, which may have delivered what it did not store. */
  readonly doubtfulBelow?: number | undefined;
}

/** Numbers the sends of one producer, or the commits of one client. */
export interface ShardSeries {
  /** Of the earlier series with this name, if the shard knows any. */
  readonly history: History | undefined;
  /** Follows each send or commit, whatever became of it. */
  advance(): void;
  close(forget: boolean): void;
}

/** What a forwarder does with a message whose destination is full or paused. */
export type WhenFarFull = "wait" | "give-up";

export interface ProducerRequest {
  /** Set if the sender is a forwarder. After a refusal that it will try again, all that it sends is refused too. */
  readonly forwarded?: WhenFarFull | undefined;
  /** After any refusal, all that it sends is refused too. */
  readonly haltsAtRefusal?: boolean | undefined;
  /** Without one, each message names its own. */
  readonly address: Address | undefined;
  /** The unit of order for messages that have none. */
  readonly defaultUnit: string | undefined;
  readonly series?: ShardSeries | undefined;
  /** Its messages come exactly once, but from many senders, whose duplicate ids would pass for one user's. */
  readonly isRelaying?: boolean | undefined;
}

export function isRelaying(request: Pick<ProducerRequest, "isRelaying" | "forwarded" | "series">): boolean {
  return request.isRelaying ?? (request.forwarded !== undefined && request.series !== undefined);
}

/** The addresses in a message, as far as its sender may use them. */
export interface Routing {
  /** For a producer that has no address of its own. */
  readonly to: Address | undefined;
  /** An error here matters only if the message asks for reports. */
  readonly replyTo: Address | WaybillError | undefined;
  /** In a cluster, another shard has stored a message with its duplicate id. */
  readonly isDuplicate?: boolean | undefined;
}

/** The bytes are only borrowed. */
export interface ShardProducer {
  /** Of its own destination, if it has one. */
  readonly kind: DestinationKind | undefined;
  /** Its messages may leave for another site, so that any reply-to must be in their routing. */
  readonly wantsReplyTo?: boolean | undefined;
  /** A large message is given piece by piece, and then sent by its head. */
  addFirstPiece(message: Envelope, routing: Routing | undefined): void;
  addPiece(bytes: Buffer, start: number, end: number): void;
  discardPieces(): void;
  send(message: Envelope, token: number, routing: Routing | undefined, transaction: ShardTransaction | undefined): void;
  /** The most messages that the sender should be allowed now. */
  creditLimit(): number;
  /** Whether to go on reading what the sender has already been allowed. A no lasts only until the disk catches up. */
  mayContinue(): boolean;
  /**
   * Only where a refusal can come later than the send: whether one still may. `onRelief` follows a yes. Ahead of
   * another send of a producer that halts at a refusal, it is no as long as that send could not overtake.
   */
  mayYetRefuse?(isAheadOfSend: boolean): boolean;
  close(): void;
}

/** One piece of a delivery; all but large messages have just one. Both it and its bytes are only borrowed. */
export interface Piece {
  /** Names the delivery when it is settled. */
  readonly tag: number;
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
  readonly isLast: boolean;
  /** The size of the whole message. */
  readonly messageBytes: number;
  /** It was published to other subscriptions too. */
  readonly isShared?: boolean;
}

export interface ConsumerSink {
  /** Whether a piece can be taken now. After a no, the sink calls `ShardConsumer.resume` when it can. */
  canTake(): boolean;
  /** How many more messages it wants, socket aside. Another node sends so many ahead, or without this one at a time. */
  room?(): number;
  take(piece: Piece): void;
  /** The broker has taken back a delivery that was overdue. */
  onLapsed?(tag: number): void;
  /** Ends a drain: nothing more is available for now. */
  onEmpty(): void;
  /** Its destination is gone. */
  onClosed(error: WaybillError): void;
}

export interface SubscriptionName {
  readonly name: string;
  /** The client id is no part of its identity. */
  readonly global: boolean;
}

export type GetOption = "complete" | "all-segments" | "all-messages" | "logical-order";

export interface GetOptions {
  readonly options: readonly GetOption[];
  readonly truncate: number | undefined;
}

export interface ConsumerRequest {
  /** Without them, the destination's own hold. */
  readonly get?: GetOptions | undefined;
  /** A topic's name may be a pattern. */
  readonly address: Address;
  /** What to create, if the address has no kind and names nothing yet. */
  readonly newKind: DestinationKind | undefined;
  readonly selector: string | undefined;
  /** How long a message that it fails waits, unless the destination has a delay of its own. */
  readonly redeliveryDelayMs?: number | undefined;
  /** For a queue. */
  readonly browse: boolean;
  /** It gets only what the other consumers that ask for the same cannot take. */
  readonly standsBy?: boolean | undefined;
  // For a topic.
  /** In a cluster, what every shard is to know a new subscription by, and the earlier ones that it succeeds. */
  readonly serials?: { readonly own: string; readonly ended: readonly string[] } | undefined;
  /** In a cluster, the own shard of the subscriber's node. */
  readonly home?: string | undefined;
  readonly noLocal: boolean;
  readonly subscription: SubscriptionName & { readonly durable: boolean; readonly shared: boolean };
}

export type Settlement =
  | { readonly kind: "accept" }
  /** Moves the message to the dead message queue. */
  | { readonly kind: "reject"; readonly reason?: string | undefined }
  | {
      readonly kind: "return";
      /** Counts towards the delivery limit. */
      readonly failed: boolean;
      /** Never offer the message to this consumer again. */
      readonly notHere?: boolean | undefined;
      readonly annotations?: ReadonlyMap<string, Value> | undefined;
    };

/** What becomes of the deliveries that a consumer leaves unsettled: unchanged, marked redelivered, or failed. */
export type Abandon = "release" | "mark" | "fail";

export interface ShardConsumer {
  readonly kind: DestinationKind;
  resume(): void;
  /** A draining consumer wants what is available now, and then `onEmpty`. */
  setDraining(draining: boolean): void;
  /** False if the consumer no longer held the message. */
  settle(tag: number, how: Settlement): boolean;
  /** Takes effect at the commit. A rollback fails the message or, with `keep`, leaves it with the consumer. */
  settleIn(transaction: ShardTransaction, tag: number, how: Settlement, keep: boolean): void;
  close(unsettled: Abandon): void;
}

export interface ShardTransaction {
  /** Some of its work was refused, so it must not commit. */
  fail(error: WaybillError): void;
  /** Replies once it is durable. On an error it has been rolled back. */
  commit(reply: Reply<undefined>, series?: ShardSeries): void;
  /** "mark" is for a rollback that is no fault of the client's. */
  rollBack(claimed: "fail" | "mark"): void;
  /** Stores the work without applying it, until `Shard.decide` is called with the same id. */
  prepare(xid: string, reply: Reply<undefined>, series?: ShardSeries): void;
}

/** When a temporary destination ends, once its maker has let go: at once, or when it has none of these. */
export type Lifetime = "close" | "no-links" | "no-messages" | "no-links-or-messages";

export interface Temporary {
  readonly name: string;
  letGo(): void;
}

export interface SubscriptionDetails {
  readonly topic: string;
  readonly shared: boolean;
}

/** How a client's producers and consumers choose among the members of a distributed destination. */
export interface Balancing {
  readonly serverAffinity: boolean;
  readonly loadBalancing: boolean;
  readonly producerBalancing: "per-member" | "per-node";
}

export interface ClientDetails {
  readonly user: User;
  readonly clientId: string;
  /** For operators: the service that it came in by, and its address. */
  readonly service?: string | undefined;
  readonly peer?: string | undefined;
  /** In a cluster, the node that it is connected to. */
  readonly node?: string | undefined;
  /** In a cluster, what operators call it on every shard. */
  readonly connection?: number | undefined;
  /** What to do about another connection with the same id. */
  readonly rivals: "allow" | "refuse-this" | "replace-them";
  /** Stands outside that contest, and has subscriptions of its own. */
  readonly unrestricted: boolean;
  /** Shares any subscription with like subscribers that have its client id. */
  readonly sharable: boolean;
  readonly balancing?: Balancing | undefined;
  /** In a cluster, where its close waits behind its last sends. */
  hasEnded?(): boolean;
  /** Ends the connection. That is also how a client is spared an answer that nobody knows. */
  onReplaced(error: WaybillError): void;
}

/** Ends a connection: no answer that it is still waiting for will come, and none may be made up. */
export class InDoubt extends WaybillError {
  constructor(cause: string) {
    super("CONNECTION_LOST", `${cause} Connect again.`);
  }
}

export interface ShardClient {
  /** Replaces any open series of this user's with the same name. Gives none if it is to resume an unknown one. */
  openSeries(request: SeriesRequest, reply: Reply<ShardSeries | undefined>): void;
  openProducer(request: ProducerRequest, listener: ProducerListener, reply: Reply<ShardProducer>): void;
  openConsumer(request: ConsumerRequest, sink: ConsumerSink, reply: Reply<ShardConsumer>): void;
  /** Says whether the address is barred, without creating anything. */
  checkBars(address: Address, reply: Reply<undefined>): void;
  createTemporary(kind: DestinationKind, lifetime: Lifetime, reply: Reply<Temporary>): void;
  findSubscription(name: SubscriptionName, reply: Reply<SubscriptionDetails>): void;
  unsubscribe(name: SubscriptionName, reply: Reply<undefined>): void;
  begin(): ShardTransaction;
  /** As `Shard.flush`, for this client's work. If some of that is in doubt, `onReplaced` is called instead. */
  flush(done: Task): void;
  /** Its producers, consumers and transactions have ended before this. */
  close(): void;
}

export interface Shard {
  connect(details: ClientDetails, reply: Reply<ShardClient>): void;
  /** Calls back once everything asked so far has taken effect and is durable, after the outcomes of those sends. */
  flush(done: Task): void;
  /** Lists the prepared transactions that the user may decide, or looks for `only` that one. */
  recover(user: User, reply: Reply<string[]>, only?: string): void;
  decide(xid: string, commit: boolean, user: User, reply: Reply<undefined>): void;
}

/** What a sender may learn of destinations without using them. */
export interface Survey {
  /** The names of those that exist now. */
  findTopics(pattern: string, reply: Reply<string[]>): void;
  /** For each, whether anybody is there to take what is sent to it. */
  haveConsumers(addresses: readonly Address[], reply: (answers: boolean[]) => void): void;
}

/** One that stands for the whole broker, as a session's does. */
export interface WholeShard extends Shard {
  readonly survey: Survey;
}
