// A wildcard subscription is on every shard, but a local-only topic is only for the subscribers of its own node.

import type { Destination } from "../../router/destination.ts";
import type { Queue } from "../../router/queue.ts";
import type { Subscription } from "../../router/subscriptions.ts";

export function withoutStrangers(shard: string, topic: Destination, queues: readonly Queue[]): readonly Queue[] {
  const kept = new Set(queues);
  for (const feed of topic.feeds) {
    const { topic: wanted, home = shard } = (feed as Subscription).definition;
    if (wanted !== topic.name && home !== shard) kept.delete(feed.queue);
  }
  return [...kept];
}
