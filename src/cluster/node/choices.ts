// Who is to have a shard, and who is to stand down. Every node works these out for itself from the same records.
// Where two disagree for a moment, the database lets only one of them take the shard.

import { type Census, holderOf, type ReportingNode, type Shard } from "./records.ts";

/** A node whose lease is older has missed a renewal, and may be frozen. */
const FRESH_MS = 2000;

function isFresh({ lease }: ReportingNode): boolean {
  return lease !== undefined && lease.ageMs < FRESH_MS;
}

/** Why the node cannot have the shard, if it cannot. */
export function objection(node: ReportingNode, { placement }: Shard): string | undefined {
  const { report } = node;
  if (node.lease === undefined) return "it is down";
  if (placement.log === "local") {
    return node.name === placement.preferred ? undefined : "the shard is on another node's own disk";
  }
  if (node.isDraining) return "it is draining";
  if (report.isCutOff) return "it is cut off from its peers";
  if (!report.isReady) return "it is starting or stopping";
  return placement.log === "shared" && !report.hasSharedFiles ? "it has no cluster.sharedDirectory" : undefined;
}

export function isCandidate(node: ReportingNode, shard: Shard): boolean {
  return objection(node, shard) === undefined && !shard.placement.failedOn.includes(node.incarnation);
}

/**
 * The target of its move, else its preferred node, else the one with the fewest shards. Earlier shards that also
 * need an owner, for lack of one or because theirs is `leaving`, are counted where they will go.
 */
export function chooseOwner(wanted: Shard, census: Census, leaving?: string): string | undefined {
  const homes = census.shards.map((shard) => shard.placement.target ?? holderOf(shard, census)?.name);
  const loadOf = (node: string): number => homes.filter((home) => home === node).length;
  for (const [i, shard] of census.shards.entries()) {
    if (shard.name !== wanted.name && homes[i] !== undefined && homes[i] !== leaving) continue;
    const { target, preferred, isStuck } = shard.placement;
    const candidates = census.nodes
      .filter((node) => !isStuck && node.name !== leaving && isCandidate(node, shard) && isFresh(node))
      .map(({ name }) => name);
    const named = [target, preferred].find((name) => candidates.includes(name!));
    homes[i] = named ?? candidates.sort((a, b) => loadOf(a) - loadOf(b))[0];
    if (shard.name === wanted.name) return homes[i];
  }
  return undefined;
}

/** The nodes that must stand down so that all the others reach each other: first whoever reaches the fewest. */
export function chooseCutOff({ nodes }: Census): Set<string> {
  const isApart = (a: ReportingNode, b: ReportingNode): boolean =>
    a.report.unreachable.includes(b.name) || b.report.unreachable.includes(a.name);
  const cutOff = new Set<string>();
  // One that is frozen or dead is unreachable too, but that is for its lease to settle.
  let left = nodes.filter(isFresh);
  for (;;) {
    // Among equals, one that takes no clients anyway, then one that has stood down already, then the last by name.
    const scoreOf = (node: ReportingNode): number => {
      const missing = left.filter((other) => other !== node && isApart(node, other)).length;
      const isIdle = node.isDraining || !node.report.isReady;
      return missing === 0 ? 0 : 4 * missing + (isIdle ? 1000 : 0) + (node.report.isCutOff ? 1 : 0);
    };
    const worst = left.reduce<ReportingNode | undefined>(
      (most, node) => (scoreOf(node) > 0 && (most === undefined || scoreOf(node) >= scoreOf(most)) ? node : most),
      undefined,
    );
    if (worst === undefined) return cutOff;
    cutOff.add(worst.name);
    left = left.filter((node) => node !== worst);
  }
}
