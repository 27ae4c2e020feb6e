// What nodes keep in the database of themselves and of each shard, and how that is shown.

import type { NodeRecord, ShardRecord, Survey } from "../database/cluster-database.ts";
import type { NodeDetails, NodeInfo, ShardInfo } from "./view.ts";

export interface Report extends NodeDetails {
  /** False while it starts or stops. */
  readonly isReady: boolean;
  readonly isCutOff: boolean;
  readonly hasSharedFiles: boolean;
  readonly unreachable: readonly string[];
}

export interface ShardAssignment {
  readonly preferred: string;
  readonly log: ShardInfo["log"];
  /** The incarnation that has taken it. */
  readonly holder?: number | undefined;
  /** The node that took it last. */
  readonly owner?: string | undefined;
  /** The node that served it last, and under which epoch. */
  readonly served?: { readonly node: string; readonly epoch: number } | undefined;
  readonly isOpen?: boolean | undefined;
  /** Where a planned move is to take it. */
  readonly target?: string | undefined;
  readonly wasHandedOver?: boolean | undefined;
  /** The incarnations that have given it up. */
  readonly failedOn: readonly number[];
  readonly problem?: string | undefined;
  /** Only an operator may move it (D84). */
  readonly isStuck?: boolean | undefined;
}

export type ReportingNode = NodeRecord<Report>;
export type Shard = ShardRecord<ShardAssignment>;
export type Census = Survey<Report, ShardAssignment>;

/** Undefined if nobody has taken the shard, or whoever did has gone. */
export function holderOf({ placement }: Shard, { nodes }: Census): ReportingNode | undefined {
  return nodes.find(({ incarnation, lease }) => lease !== undefined && incarnation === placement.holder);
}

export function describeNode({ name, incarnation, report, isDraining, lease }: ReportingNode): NodeInfo {
  const { release, protocols, formats, link, urls, unreachable } = report;
  const state = lease === undefined ? "down" : isDraining ? "draining" : report.isCutOff ? "cut-off" : "live";
  return { name, incarnation, state, release, protocols, formats, link, urls, unreachable };
}

export function describeShard(shard: Shard, census: Census): ShardInfo {
  const { preferred, log, problem, target, isOpen, wasHandedOver } = shard.placement;
  const owner = holderOf(shard, census)?.name;
  const isMoving = target !== undefined && (owner !== undefined || wasHandedOver);
  const state = isMoving ? "moving" : owner === undefined ? "down" : isOpen ? "serving" : "opening";
  return {
    name: shard.name,
    owner,
    epoch: shard.epoch,
    preferred,
    state,
    log,
    problem: state === "serving" ? undefined : problem,
  };
}
