// What a sender may learn of one shard's destinations. Asking creates none of them, and keeps none alive.

import { isPattern } from "../base/name-pattern.ts";
import type { Catalogue } from "./catalogue.ts";
import type { Destination } from "./destination.ts";
import type { Address, Survey } from "./shard.ts";

export function surveyOf(catalogue: Catalogue): Survey {
  return {
    findTopics: (pattern, reply) => reply(catalogue.topics.topicsMatching(pattern).map(({ name }) => name)),
    haveConsumers: (addresses, reply) => reply(addresses.map((address) => hasConsumers(catalogue, address))),
  };
}

/** Whether anybody is there to take what is sent to it. */
export function hasConsumers(catalogue: Catalogue, address: Address): boolean {
  const { name, kind } = address;
  if (isPattern(name)) return catalogue.topics.topicsMatching(name).some(isAttended);
  const found = catalogue.find(address);
  if (found !== undefined || kind !== "topic") return found !== undefined && isAttended(found);
  return catalogue.topics.patternsMatching(name).some(isAttended);
}

function isAttended({ feeds }: Destination): boolean {
  for (const { queue } of feeds) if (queue.roster.consumers.size > 0) return true;
  return false;
}
