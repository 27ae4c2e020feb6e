// What each of the `mq.metrics` topics says, under the names that Open MQ gives the same figures.

import { getHeapStatistics } from "node:v8";
import { map, scalar, type Value } from "../../amqp/values.ts";
import { METRICS_PREFIX, RESERVED_PREFIX, subjectOfMetrics } from "../../base/name-pattern.ts";
import { type CountsByService, totalOf } from "../../protocols/counts.ts";
import type { Destination } from "../../router/destination.ts";
import { figuresOf } from "../../router/operator/figures.ts";
import type { Router } from "../../router/router.ts";
import type { Traffic } from "../../router/traffic.ts";

export interface Sources {
  readonly router: Router;
  readonly counts: CountsByService;
}

type Entry = readonly [string, Value];

/** Yields the entries of one message's map. It gives nothing while what it describes does not exist. */
export type Sampler = (sources: Sources) => Iterable<Entry> | undefined;

export const TOPIC_NAMES = ["broker", "jvm", "destination_list", "destination.queue.NAME", "destination.topic.NAME"]
  .map((name) => METRICS_PREFIX + name)
  .join(", ");

export function samplerOf(topic: string): Sampler | undefined {
  const rest = topic.slice(METRICS_PREFIX.length);
  if (rest === "broker") return (sources) => longs(brokerFigures(sources));
  if (rest === "jvm") return () => longs(heapFigures());
  if (rest === "destination_list") return destinationList;
  const subject = subjectOfMetrics(topic);
  if (subject === undefined) return undefined;
  return ({ router }) => {
    const destination = router.catalogue.find(subject);
    return destination && destinationSample(destination, router);
  };
}

export function brokerFigures({ router, counts }: Sources): Record<string, number> {
  return {
    numConnections: router.clients.size,
    numDestinations: router.catalogue.size,
    numMsgs: router.totals.messages,
    totalMsgBytes: router.totals.bytes,
    ...flowOf(router.traffic),
    numPktsIn: totalOf(counts.values(), "framesIn"),
    numPktsOut: totalOf(counts.values(), "framesOut"),
    pktBytesIn: totalOf(counts.values(), "bytesIn"),
    pktBytesOut: totalOf(counts.values(), "bytesOut"),
  };
}

export function heapFigures(): Record<string, number> {
  const { total_heap_size: totalMemory, used_heap_size: used, heap_size_limit: maxMemory } = getHeapStatistics();
  return { freeMemory: Math.max(0, totalMemory - used), totalMemory, maxMemory };
}

function* destinationList({ router }: Sources): Generator<Entry> {
  for (const destination of router.catalogue.destinations()) {
    const { name, kind, tenancy } = destination;
    if (name.startsWith(RESERVED_PREFIX) || router.catalogue.find(destination) !== destination) continue;
    const facts = map(Object.entries({ name, type: kind, isTemporary: tenancy !== undefined }));
    yield [`${METRICS_PREFIX}destination.${kind}.${name}`, facts];
  }
}

function destinationSample(destination: Destination, router: Router): Entry[] {
  const { diskUtilizationRatio, ...figures } = destinationFigures(destination, router);
  return [...longs(figures), ["diskUtilizationRatio", scalar("int", diskUtilizationRatio)]];
}

export function destinationFigures(destination: Destination, { store }: Router) {
  const { traffic, queues } = destination;
  const { activeConsumers, backupConsumers } = figuresOf(destination);
  // A message that a topic holds for several subscriptions is one message.
  const numMsgs = queues.reduce((most, { table }) => Math.max(most, table.count), 0);
  const totalMsgBytes = queues.reduce((most, { table }) => Math.max(most, table.bytes), 0);
  // All destinations share one journal, and so its free space.
  const { usedBytes, liveBytes } = store.usage();
  const utilisation = liveBytes === 0 ? 1 : Math.min(1, liveBytes / usedBytes);
  return {
    numActiveConsumers: activeConsumers,
    avgNumActiveConsumers: traffic.activeConsumers.average ?? 0,
    peakNumActiveConsumers: Math.max(activeConsumers, traffic.activeConsumers.peak),
    numBackupConsumers: backupConsumers,
    avgNumBackupConsumers: traffic.backupConsumers.average ?? 0,
    peakNumBackupConsumers: Math.max(backupConsumers, traffic.backupConsumers.peak),
    ...flowOf(traffic),
    numMsgs,
    avgNumMsgs: traffic.heldMessages.average ?? numMsgs,
    peakNumMsgs: Math.max(numMsgs, traffic.heldMessages.peak),
    totalMsgBytes,
    avgTotalMsgBytes: traffic.heldBytes.average ?? totalMsgBytes,
    peakTotalMsgBytes: Math.max(totalMsgBytes, traffic.heldBytes.peak),
    peakMsgBytes: traffic.largestMessageBytes,
    diskReserved: Math.round(totalMsgBytes / utilisation),
    diskUsed: totalMsgBytes,
    diskUtilizationRatio: Math.round(100 * utilisation),
  };
}

function flowOf({ messagesIn, messagesOut, bytesIn, bytesOut }: Traffic) {
  return { numMsgsIn: messagesIn, numMsgsOut: messagesOut, msgBytesIn: bytesIn, msgBytesOut: bytesOut };
}

export function long(value: number): Value {
  return scalar("long", BigInt(Math.round(value)));
}

function longs(figures: Record<string, number>): Entry[] {
  return Object.entries(figures).map(([name, value]) => [name, long(value)]);
}
