// What a sender may learn of one shard's destinations. Asking creates none of them, and keeps none alive.

import { isPattern, matchesPattern } from "../base/name-pattern.ts";
import type { Catalogue } from "./catalogue.ts";
import type { Destination } from "./destination.ts";
import type { Address, Survey } from "./shard.ts";

export function surveyOf(catalogue: Catalogue): Survey {
  return {
    findTopics: (pattern, reply) => reply(topicsMatching(catalogue, pattern).map(({ name }) => name)),
    haveConsumers: (addresses, reply) => reply(addresses.map((address) => hasConsumers(catalogue, address))),
  };
}

export function topicsMatching(catalogue: Catalogue, pattern: string): Destination[] {
  const stem = pattern.slice(0, pattern.search(/[*>]/));
  return [...catalogue.destinations("topic")].filter(
    ({ name }) => name.startsWith(stem) && !isPattern(name) && matchesPattern(pattern, name),
  );
}

/** Whether anybody is there to take what is sent to it. */
export function hasConsumers(catalogue: Catalogue, address: Address): boolean {
  const { name, kind } = address;
  if (isPattern(name)) return topicsMatching(catalogue, name).some(isAttended);
  const found = catalogue.find(address);
  if (found !== undefined || kind !== "topic") return found !== undefined && isAttended(found);
  return [...catalogue.patterns].some((pattern) => matchesPattern(pattern.name, name) && isAttended(pattern));
}

function isAttended({ feeds }: Destination): boolean {
  for (const { queue } of feeds) if (queue.roster.consumers.size > 0) return true;
  return false;
}
