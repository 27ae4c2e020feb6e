// The member for a name, by rendezvous hashing: a member that comes or goes moves only its own share of the names.
// Every release must give the same answers, or units of order would part during an upgrade.

import type { DestinationMember } from "./membership.ts";

export function hashedMember(members: readonly DestinationMember[], name: string): string {
  const seed = mix(0x811c9dc5, name);
  let best = members[0]!;
  let bestScore = Number.NEGATIVE_INFINITY;
  for (const member of members) {
    // The choice changes only at the step where all nodes are ready for that.
    if (member.state !== "active" && member.state !== "leaving") continue;
    const score = Math.log((scramble(mix(seed, member.shard)) + 1) / 2 ** 32) / member.weight;
    if (score <= bestScore) continue;
    best = member;
    bestScore = score;
  }
  return best.shard;
}

/** FNV-1a. */
function mix(seed: number, text: string): number {
  let hash = seed;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash;
}

/** MurmurHash3's last step, without which names that differ only at the end would score alike. */
function scramble(hash: number): number {
  const first = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  const second = Math.imul(first ^ (first >>> 13), 0xc2b2ae35);
  return (second ^ (second >>> 16)) >>> 0;
}
