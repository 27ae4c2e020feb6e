// One opening of a shard, on this node or another, as the code that follows the shard needs it.
// Invariant: once a tenure has ended, nothing that belongs to it calls back.

import type { Task } from "../../base/clock.ts";
import type { EarlierTemporary } from "../../router/client.ts";
import type { Hold, TransactionHold } from "../../router/holds.ts";
import type { HeldSeriesRequest } from "../../router/series.ts";
import type {
  ClientDetails,
  ConsumerRequest,
  ConsumerSink,
  DestinationKind,
  Lifetime,
  Reply,
  Shard,
  ShardClient,
  ShardConsumer,
  ShardSeries,
  ShardTransaction,
  Temporary,
} from "../../router/shard.ts";

export interface TenureSeries extends ShardSeries {
  /** Of the next send or commit. */
  number: number;
}

/** Where a consumer was, under the tenure before. */
export interface Resumption {
  readonly nextTag: number;
  readonly hold: Hold | undefined;
}

export interface Resumed<Consumer = ShardConsumer> {
  readonly consumer: Consumer;
  /** The tags in the hold whose messages did not outlast the move. Undefined if it holds nothing from before. */
  readonly gone: readonly number[] | undefined;
}

export interface TenureClient extends Omit<ShardClient, "openSeries" | "openConsumer" | "createTemporary"> {
  openSeries(request: HeldSeriesRequest, reply: Reply<TenureSeries | undefined>): void;
  openConsumer(request: ConsumerRequest, from: Resumption, sink: ConsumerSink, reply: Reply<Resumed>): void;
  createTemporary(kind: DestinationKind, lifetime: Lifetime, reply: Reply<Temporary>, earlier?: EarlierTemporary): void;
  /** Closes the consumer, and keeps its unsettled messages for it under the next tenure. */
  putOnHold(consumer: ShardConsumer, reply: Reply<Hold | undefined>): void;
  /** Ends the transaction, and keeps its work for the next tenure. That comes before its consumers' turn. */
  putWorkOnHold(transaction: ShardTransaction, reply: Reply<TransactionHold | undefined>): void;
  /** Once its consumers are open again. Gives none if the work is lost. */
  takeWorkOffHold(hold: TransactionHold, reply: Reply<ShardTransaction | undefined>): void;
}

export interface ShardTenure extends Omit<Shard, "connect"> {
  readonly epoch: number;
  admit(details: ClientDetails): TenureClient;
}

/** Whoever uses a tenure. */
export interface Tenant {
  /** The shard is about to move. Call `done` once nothing more will be sent to it. */
  pause(done: Task): void;
  /** Follows once all have paused. Call `done` once nothing more will be asked of it. */
  leave(done: Task): void;
  onEnded(): void;
}
