// The figures of a destination or a subscription at this moment. None of them reads a message.

import { Row, RowFlag } from "../../store/row.ts";
import type { Destination } from "../destination.ts";
import type { Queue } from "../queue.ts";

export interface Holdings {
  /** Waiting, unsettled and uncommitted. */
  messages: number;
  bytes: number;
  /** Out with consumers. */
  unsettled: number;
  parked: number;
  /** Browsers included. */
  consumers: number;
  activeConsumers: number;
  backupConsumers: number;
  /** Since when the oldest message that is due has waited. Undefined if there is none. */
  oldestSince: number | undefined;
}

const row = new Row();

/** For a topic, summed over the subscriptions that name it. */
export function figuresOf(destination: Destination): Holdings & { readonly producers: number } {
  return Object.assign(holdingsOf(destination.queues), { producers: destination.producers.size });
}

export function holdingsOf(queues: readonly Queue[]): Holdings {
  const sum: Holdings = {
    messages: 0,
    bytes: 0,
    unsettled: 0,
    parked: 0,
    consumers: 0,
    activeConsumers: 0,
    backupConsumers: 0,
    oldestSince: undefined,
  };
  for (const queue of queues) {
    const { consumers } = queue.roster;
    const active = Math.min(consumers.size, queue.policy.maxActiveConsumers);
    sum.messages += queue.messages;
    sum.bytes += queue.bytes;
    sum.parked += queue.parkedCount;
    sum.consumers += queue.consumerCount;
    sum.activeConsumers += active;
    sum.backupConsumers += consumers.size - active;
    for (const consumer of consumers) sum.unsettled += consumer.unsettled;
    const since = oldestSinceOf(queue);
    if (since !== undefined) sum.oldestSince = Math.min(since, sum.oldestSince ?? since);
  }
  return sum;
}

export function oldestSinceOf(queue: Queue): number | undefined {
  if (!queue.table.seekState(0, RowFlag.delayed, 0, row)) return undefined;
  // A retry is due later too, but has been waiting since it came.
  return Math.max(queue.arrivalOf(row.sequence), row.failures === 0 ? row.dueAt : 0);
}
