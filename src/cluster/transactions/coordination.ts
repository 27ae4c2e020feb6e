// What the front asks of transactions that may span shards.

import type { WaybillError } from "../../base/errors.ts";
import type { ClientDetails, Reply, Shard, ShardClient, ShardSeries, ShardTransaction } from "../../router/shard.ts";

/** One connection, across the shards. */
export interface Participant {
  readonly details: Pick<ClientDetails, "user">;
  /** Its client of `Reach.shard(shard)`, made at first use. */
  clientOn(shard: string): ShardClient;
  /** Ends the connection, in place of an answer that nobody knows. */
  drop(error: WaybillError): void;
}

/** One numbering, kept as a series of the same name on each shard that it has needed. */
export interface SpreadSeries extends ShardSeries {
  /** Of the next send or commit. */
  readonly number: number;
  /** Its part on that shard, which `advance` moves too. One that has to be opened starts at the present number. */
  on(shard: string, reply: Reply<ShardSeries>): void;
}

export interface SpanningTransaction extends ShardTransaction {
  /** What to give to a producer or consumer of that shard. */
  on(shard: string): ShardTransaction;
  commit(reply: Reply<undefined>, series?: SpreadSeries): void;
}

export interface Coordination extends Pick<Shard, "recover" | "decide"> {
  begin(participant: Participant): SpanningTransaction;
}
