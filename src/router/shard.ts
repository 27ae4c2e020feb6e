// All that a session may ask of the router. Answers come by callback, because a shard may be on another node.

import type { Value } from "../amqp/values.ts";
import type { Task } from "../base/clock.ts";
import type { WaybillError } from "../base/errors.ts";
import type { Envelope } from "../message/envelope.ts";

export type DestinationKind = "queue" | "topic";

export interface Address {
  readonly name: string;
  /** Without it, the destination that exists is meant, and otherwise a new queue. */
  readonly kind: DestinationKind | undefined;
}

export type Reply<T> = (result: T | WaybillError) => void;

/** In place of a token, for a send that is only to be answered if it fails. */
export const UNCONFIRMED = -1;

export interface ProducerListener {
  /** With no error, the message is as safe as it asked to be. */
  onOutcome(token: number, error: WaybillError | undefined): void;
  /** Follows a no from `mayGrant` or `mayContinue`, when it is worth asking again. */
  onRelief(): void;
}

export interface ShardProducer {
  /** A large message is given piece by piece, and then sent by its head. The bytes are only borrowed. */
  addPiece(durable: boolean, bytes: Buffer, start: number, end: number): void;
  discardPieces(): void;
  /** `to` is for a producer that has no address of its own. */
  send(message: Envelope, token: number, to: Address | undefined): void;
  /** Whether the sender may be given more credit. */
  mayGrant(): boolean;
  /** Whether to go on reading what the sender has already been allowed. A no lasts only until the disk catches up. */
  mayContinue(): boolean;
  close(): void;
}

/** One piece of a delivery; all but large messages have just one. Both it and its bytes are only borrowed. */
export interface Piece {
  /** Names the delivery when it is settled. */
  readonly tag: number;
  readonly bytes: Buffer;
  readonly start: number;
  readonly end: number;
  readonly isFirst: boolean;
  readonly isLast: boolean;
  /** The size of the whole message. */
  readonly messageBytes: number;
}

export interface ConsumerSink {
  /** Whether a piece can be taken now. After a no, the sink calls `ShardConsumer.resume` when it can. */
  canTake(): boolean;
  take(piece: Piece): void;
  /** Answers `drain`: nothing more is available for now. */
  onEmpty(): void;
}

export interface Return {
  /** Counts towards the delivery limit. */
  readonly failed: boolean;
  /** Never offer the message to this consumer again. */
  readonly notHere: boolean;
  readonly annotations: ReadonlyMap<string, Value> | undefined;
}

/** What becomes of the deliveries that a consumer leaves unsettled: unchanged, marked redelivered, or failed. */
export type Abandon = "release" | "mark" | "fail";

export interface ShardConsumer {
  readonly kind: DestinationKind;
  resume(): void;
  drain(): void;
  accept(tag: number): void;
  /** Moves the message to the dead message queue. */
  reject(tag: number, reason: string | undefined): void;
  giveBack(tag: number, how: Return): void;
  close(unsettled: Abandon): void;
}

export interface Shard {
  openProducer(address: Address | undefined, listener: ProducerListener, reply: Reply<ShardProducer>): void;
  openConsumer(address: Address, sink: ConsumerSink, reply: Reply<ShardConsumer>): void;
  /** Calls back once everything asked so far has taken effect and is durable, after the outcomes of those sends. */
  flush(done: Task): void;
}
