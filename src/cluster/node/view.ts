// The cluster as one node sees it: the nodes, the shards and who owns them, and the routers that run here.
// It may lag behind the database by a fraction of a second. Only a shard's epoch settles who may write.

import type { Task } from "../../base/clock.ts";
import type { Router } from "../../router/router.ts";
import type { Reply } from "../../router/shard.ts";

export interface LinkAddress {
  readonly host: string;
  readonly port: number;
  readonly tls?: boolean | undefined;
}

/** The oldest and the newest that a release can use. */
export interface VersionRange {
  readonly oldest: number;
  readonly newest: number;
}

/** What a node says of itself. */
export interface NodeDetails {
  readonly release: string;
  readonly protocols: VersionRange;
  readonly formats: VersionRange;
  /** Where other nodes reach it. */
  readonly link: LinkAddress;
  /** Where clients reach it, by the name of each service. Empty until those are open. */
  readonly urls: Readonly<Record<string, string>>;
}

export interface NodeInfo extends NodeDetails {
  readonly name: string;
  /** New each time that it joins, and never used by another node. */
  readonly incarnation: number;
  /** One that is draining or cut off from its peers still answers links, but gives up its shards and clients. */
  readonly state: "live" | "draining" | "cut-off" | "down";
  /** The nodes that it has no link to. */
  readonly unreachable: readonly string[];
}

export interface ShardInfo {
  readonly name: string;
  /** Undefined while it is down, and between the two halves of a move. */
  readonly owner: string | undefined;
  /** Rises each time that a node opens it. */
  readonly epoch: number;
  readonly preferred: string;
  /** "moving" lasts from the request for a planned move until the new owner serves. */
  readonly state: "serving" | "moving" | "opening" | "down";
  /** Only one on the database or on shared files fails over. */
  readonly log: "database" | "local" | "shared";
  /** Why it last failed, until it serves again. */
  readonly problem: string | undefined;
}

/** One opening of a shard on this node. */
export interface LocalShard {
  readonly name: string;
  readonly epoch: number;
  readonly router: Router;
  /** Its last owner closed it cleanly, so nothing that was unanswered there is in doubt. */
  readonly wasHandedOver: boolean;
}

export interface ClusterWatcher {
  /** `nodes`, `shards` or `isServing` has changed. It follows each of the calls below too. */
  onChange?(): void;
  /** Before the shard is shown as serving. */
  onShardOpened?(shard: LocalShard): void;
  /**
   * Before a planned move or stop, while the router still runs: hold new sends, let those in flight finish, close
   * its clients, and call `done`. After a bound the move goes on regardless.
   */
  beforeMove?(shard: LocalShard, done: Task): void;
  /** The router has stopped and answers nothing more. Unless `wasPlanned`, what it left unanswered is in doubt. */
  onShardClosed?(shard: LocalShard, wasPlanned: boolean): void;
}

export type Refusal = "starting" | "stopping" | "draining" | "cut off from its peers" | "cut off from the database";

export interface ClusterView {
  /** This node's name. */
  readonly self: string;
  /** Every node that has joined and has not been removed, this one included. */
  readonly nodes: ReadonlyMap<string, NodeInfo>;
  readonly shards: ReadonlyMap<string, ShardInfo>;
  /** The shards that are open here. */
  readonly local: ReadonlyMap<string, LocalShard>;
  /** Where a destination goes that is first used here: the shard named after this node. It may be open elsewhere. */
  readonly homeShard: string;
  /** Whether this node takes clients. */
  readonly isServing: boolean;
  /** If it does not, what it is instead. */
  readonly refusal: Refusal | undefined;
  /** Whether the others cannot yet have taken it for failed. One whose shard is on its own disk serves without. */
  readonly hasLease: boolean;
  /** The version of the stored formats that the operator has chosen. */
  readonly format: number;
  /** Returns what ends the calls. */
  watch(watcher: ClusterWatcher): Task;
  /** Asks the database now, as when a peer's answer shows that the view is out of date. */
  refresh(): void;
  /** Says that the link to a node works, or has broken or gone silent. A node that its peers cannot reach stands down. */
  reportLink(node: string, isUp: boolean): void;
}

/** What an operator can ask through any node. Each answers once it has come about, or says why it has not. */
export interface ClusterControl {
  /** Moves the shard, and makes that node its preferred one. */
  migrate(shard: string, node: string, reply: Reply<undefined>): void;
  /** Moves the node's shards and clients away, until it is resumed or started again. */
  drain(node: string, reply: Reply<undefined>): void;
  resume(node: string, reply: Reply<undefined>): void;
  /** Forgets a node that is down. Its shards stay with the nodes that have them. */
  remove(node: string, reply: Reply<undefined>): void;
  /** Has every node write this format from now on, after which releases that lack it cannot join. */
  upgradeFormat(format: number, reply: Reply<undefined>): void;
}

/** 0 until the node has joined. */
export function ownIncarnation({ nodes, self }: Pick<ClusterView, "nodes" | "self">): number {
  return nodes.get(self)?.incarnation ?? 0;
}
