// The cluster's shared facts: JSON values by space and key, each with a version that no other write has had.
// A node's calls on one key take effect in the order made, and the calls of one turn share a trip to the database.
// While the database is away a call waits. After a bound it answers CLUSTER_UNAVAILABLE: a write may then have
// taken effect or not.

import type { Task } from "../../base/clock.ts";
import type { Reply } from "../../router/shard.ts";

/** Every node keeps a copy of these. Their writes take turns across the cluster, so they are for what seldom changes. */
export const MIRRORED_SPACES = ["cluster", "placements", "demand", "destinations", "subscriptions", "files"] as const;

export type MirroredSpaceName = (typeof MIRRORED_SPACES)[number];
export type SpaceName = MirroredSpaceName | "client-ids" | "routes" | "decisions" | "xids" | "xid-shards";

export interface Fact<Value> {
  readonly key: string;
  readonly value: Value;
  readonly version: number;
  /** The node that it is tied to, if any. */
  readonly holder: string | undefined;
}

export interface Written<Value> {
  /** False if another write had come first. */
  readonly isDone: boolean;
  /** What stands now. */
  readonly fact: Fact<Value> | undefined;
}

export interface Claimed<Value> extends Written<Value> {
  readonly fact: Fact<Value>;
}

/** Ties a fact to this node: it is deleted when the node stops, or is found to have failed. */
export interface Tie {
  /** A node that was taken for failed claims its facts again. This one had gone to another meanwhile. */
  onLost(): void;
}

export interface Space<Value> {
  /** Inserts the value unless the key has one. */
  claim(key: string, value: Value, reply: Reply<Claimed<Value>>, tie?: Tie): void;
  /** Replaces the fact, or without a value deletes it, if it still has this version. */
  replace(key: string, version: number, value: Value | undefined, reply: Reply<Written<Value>>, tie?: Tie): void;
  /** Deletes the fact if it is tied to this node. It outlasts any outage, and so needs no answer. */
  release(key: string): void;
  /** From the database, never from a copy. */
  read(key: string, reply: Reply<Fact<Value> | undefined>): void;
  /** From the database: up to `limit` facts whose keys start with `prefix` and follow `after`, in order of their keys. */
  list(range: KeyRange, reply: Reply<Fact<Value>[]>): void;
}

export interface KeyRange {
  readonly prefix?: string | undefined;
  readonly after?: string | undefined;
  readonly limit: number;
}

/** `fact` is undefined if the key was deleted. Changes that follow each other closely may be told as one. */
export type FactWatcher<Value> = (key: string, fact: Fact<Value> | undefined, before: Fact<Value> | undefined) => void;

/** The copy is whole before the node serves, and holds whatever a call has answered by the time it answers. */
export interface MirroredSpace<Value> extends Space<Value> {
  peek(key: string): Fact<Value> | undefined;
  entries(): IterableIterator<Fact<Value>>;
  /** Tells of later changes, this node's own too. Returns what ends that. */
  watch(watcher: FactWatcher<Value>): Task;
}

export interface Registry {
  /** The copies hold all that any node had written by this time, on the clock's `elapsed`. */
  readonly readAt: number;
  space<Value>(name: MirroredSpaceName): MirroredSpace<Value>;
  space<Value>(name: SpaceName): Space<Value>;
  /** Answers once the copies hold all that any node had written before this call. */
  catchUp(reply: Reply<undefined>): void;
}
