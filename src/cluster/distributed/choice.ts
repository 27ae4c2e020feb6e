// The choice of a member for one message or one consumer. It is pure, and allocates nothing.

import { type Pause, refusesSends } from "../../router/policy.ts";

/** One member, as the choosing node sees it. */
export interface Candidate {
  readonly shard: string;
  /** Where it runs now. */
  readonly node: string | undefined;
  readonly weight: number;
  /** "leaving" covers any member that is to get nothing new. One that is moving will be back in a moment. */
  readonly state: "up" | "moving" | "down" | "leaving";
  readonly isLocal: boolean;
  readonly isOnPreferredNode: boolean;
  readonly hasConsumer: boolean;
  /** Its store has room for persistent messages. */
  readonly hasStore: boolean;
  readonly paused: readonly Pause[];
}

export interface Wish {
  /** "receive-locally" is for a consumer that lives and dies with its node, such as a non-durable subscriber. */
  readonly operation: "send" | "send-persistent" | "receive" | "receive-locally";
  readonly serverAffinity: boolean;
  readonly perNode: boolean;
  /** The shard that the address names. This and `route` are never diverted. */
  readonly direct: string | undefined;
  /** That of the message's unit of order. */
  readonly route: string | undefined;
  /** That which its transaction has used for this destination. */
  readonly bound: string | undefined;
  /** That which its producer keeps to. */
  readonly pinned: string | undefined;
  /** The node that its transaction has used for other destinations. */
  readonly near: string | undefined;
  /** A whole number: the next of a count for round-robin, and otherwise a random one. */
  readonly turn: number;
}

export const NO_WISH = {
  perNode: false,
  direct: undefined,
  route: undefined,
  bound: undefined,
  pinned: undefined,
  near: undefined,
  turn: 0,
} as const;

// A rank adds up what speaks against a member. Each objection outweighs all the lesser ones together.
const UNUSABLE = 64;
const PAUSED = 128;
const DOWN = 256;
const LEAVING = 512;

/** Undefined if it must be a certain member, or a local one, and there is none. */
export function chooseMember<DestinationMember extends Candidate>(
  members: readonly DestinationMember[],
  wish: Wish,
): DestinationMember | undefined {
  const demanded = wish.direct ?? wish.route;
  if (demanded !== undefined) return find(members, demanded);
  const kept = keptTo(members, wish.bound) ?? keptTo(members, wish.pinned);
  if (kept !== undefined) return kept;

  let best = Number.POSITIVE_INFINITY;
  let weights = 0;
  for (const member of members) {
    const rank = rankOf(member, members, wish);
    if (rank < best) weights = 0;
    if (rank <= best) weights += member.weight;
    best = Math.min(best, rank);
  }
  if (best === Number.POSITIVE_INFINITY) return undefined;
  let place = wish.turn % weights;
  for (const member of members) {
    if (rankOf(member, members, wish) !== best) continue;
    place -= member.weight;
    if (place < 0) return member;
  }
  return undefined;
}

function find<DestinationMember extends Candidate>(
  members: readonly DestinationMember[],
  shard: string,
): DestinationMember | undefined {
  for (const member of members) if (member.shard === shard) return member;
  return undefined;
}

function keptTo<DestinationMember extends Candidate>(
  members: readonly DestinationMember[],
  shard: string | undefined,
): DestinationMember | undefined {
  const member = shard === undefined ? undefined : find(members, shard);
  return member !== undefined && (member.state === "up" || member.state === "moving") && !refusesSends(member.paused)
    ? member
    : undefined;
}

function rankOf(member: Candidate, members: readonly Candidate[], wish: Wish): number {
  const { operation, serverAffinity, near } = wish;
  const isSend = operation === "send" || operation === "send-persistent";
  if (operation === "receive-locally" && !member.isLocal) return Number.POSITIVE_INFINITY;
  let rank = member.state === "leaving" ? LEAVING : member.state === "down" ? DOWN : 0;
  if (member.state === "moving" || (member.paused.length > 0 && member.paused.includes("consumption")))
    rank += UNUSABLE;
  const remote = serverAffinity && !member.isLocal ? 1 : 0;
  if (!isSend) return rank + 2 * remote + (member.hasConsumer ? 1 : 0);
  if (refusesSends(member.paused)) rank += PAUSED;
  if (wish.perNode && !speaksForNode(member, members)) rank += 16;
  if (operation === "send-persistent" && !member.hasStore) rank += 8;
  if (!member.hasConsumer) rank += 4;
  return rank + (near !== undefined && member.node !== near ? 2 : 0) + remote;
}

/** Of the members on one node, that is the one at home there, and among equals the one whose name sorts last. */
function speaksForNode(member: Candidate, members: readonly Candidate[]): boolean {
  for (const other of members) {
    if (other.node !== member.node || other.state !== "up" || refusesSends(other.paused)) continue;
    const isEqual = other.isOnPreferredNode === member.isOnPreferredNode;
    if (isEqual ? other.shard > member.shard : other.isOnPreferredNode) return false;
  }
  return true;
}
