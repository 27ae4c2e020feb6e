// What the parts of one node's front share.

import type { Clock } from "../../base/clock.ts";
import type { Logger } from "../../base/logger.ts";
import type { DestinationEntry } from "../../router/policy.ts";
import type { Registry } from "../database/registry.ts";
import type { Peers, Reach } from "../link/reach.ts";
import type { ClusterView } from "../node/view.ts";
import type { Coordination } from "../transactions/coordination.ts";

export interface FrontOptions {
  readonly view: ClusterView;
  readonly registry: Registry;
  readonly reach: Reach;
  readonly peers: Peers;
  readonly transactions: Coordination;
  readonly clock: Clock;
  readonly logger: Logger;
  /** For while no shard is open here. Otherwise a router's are used, which hold operators' changes too. */
  readonly settings: {
    readonly destinations: readonly DestinationEntry[];
    readonly delivery: { readonly maxAttempts: number };
  };
  /** Text in hexadecimal that nobody can guess, different each time. */
  uniqueName(): string;
}

/** Whether calls on the shard are answered now, or will be in a moment. */
export function isAtHand({ shards }: ClusterView, shard: string): boolean {
  const state = shards.get(shard)?.state;
  return state === "serving" || state === "moving";
}

/** This node's own shard if that can be used, and otherwise the nearest that can. */
export function nearestShard(view: ClusterView): string {
  const inOrder = [view.homeShard, ...view.local.keys(), ...view.shards.keys()];
  return inOrder.find((shard) => isAtHand(view, shard)) ?? view.homeShard;
}

export function runningNodes({ nodes }: ClusterView): string[] {
  return [...nodes.values()].filter(({ state }) => state !== "down").map(({ name }) => name);
}
