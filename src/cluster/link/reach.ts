// How the rest of a node gets at the shards and at the other nodes, wherever they are.

import type { Task } from "../../base/clock.ts";
import type { Reply, Shard } from "../../router/shard.ts";

export interface Reach {
  /**
   * The same object for as long as the node runs. It follows the shard from owner to owner, and calls wait while it
   * has none. Its `connect` answers at once and claims no client id.
   */
  shard(name: string): Shard;
  /** Calls back once no earlier send from this node is still on its way to the shard, or waiting for it to be back. */
  whenArrived(shard: string, done: Task): void;
}

/** Requests and answers are JSON. A WaybillError may take the place of an answer. */
export interface Peers {
  /** This node may be asked too. CLUSTER_UNAVAILABLE means that the request may have been carried out or not. */
  ask<Answer>(node: string, kind: string, request: unknown, reply: Reply<Answer>): void;
  answer<Request>(kind: string, handler: (request: Request, reply: Reply<unknown>, from: string) => void): void;
}
