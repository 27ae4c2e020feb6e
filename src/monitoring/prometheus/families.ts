// The metrics that Prometheus is given: the name, meaning and source of each.

import type { Front } from "../../cluster/front/front.ts";
import type { ClusterView } from "../../cluster/node/view.ts";
import { Bridges } from "../../forwarding/bridges/bridges.ts";
import { Forwarding } from "../../forwarding/forwarding.ts";
import type { Status } from "../../forwarding/status.ts";
import { type ServiceCounts, totalOf } from "../../protocols/counts.ts";
import { DISCARD_REASONS } from "../../router/context.ts";
import type { Destination } from "../../router/destination.ts";
import type { figuresOf } from "../../router/operator/figures.ts";
import { memoryLimitBytes, memoryShare } from "../memory.ts";
import type { Sources } from "../topics/samples.ts";

export interface ScrapeSources extends Pick<Sources, "router"> {
  readonly version: string;
  readonly cluster?: { readonly view: ClusterView; readonly front: Front } | undefined;
  readonly services: readonly {
    readonly name: string;
    readonly counts: ServiceCounts;
    readonly listener: { readonly connections: number; readonly maxConnections: number };
  }[];
}

export type Labels = Readonly<Record<string, string>>;

/** A name that ends in `_total` is a counter, and any other a gauge. */
type Family<Read> = readonly [name: string, help: string, read: Read];

const STATES = ["green", "yellow", "orange", "red"];

type Read = (sources: ScrapeSources) => number | (readonly [Labels, number])[];

function byService(read: (service: ScrapeSources["services"][number]) => number): Read {
  return ({ services }) => services.map((service) => [{ service: service.name }, read(service)]);
}

export const processFamilies: readonly Family<Read>[] = [
  [
    "waybill_info",
    "The broker's name and version.",
    ({ router, version }) => [[{ broker: router.brokerName, version }, 1]],
  ],
  [
    "waybill_clients",
    "Connections that have logged in.",
    ({ router, cluster }) => (cluster?.front.connections ?? router.clients).size,
  ],
  ["waybill_service_connections", "Open sockets of a service.", byService(({ listener }) => listener.connections)],
  [
    "waybill_service_max_connections",
    "The most sockets that a service allows.",
    byService(({ listener }) => listener.maxConnections),
  ],
  [
    "waybill_service_received_messages_total",
    "Sent by a service's clients, refused ones too.",
    byService(({ counts }) => counts.messages.messagesIn),
  ],
  [
    "waybill_service_received_bytes_total",
    "The size of those messages.",
    byService(({ counts }) => counts.messages.bytesIn),
  ],
  [
    "waybill_service_delivered_messages_total",
    "Sent to a service's consumers and browsers, each time.",
    byService(({ counts }) => counts.messages.messagesOut),
  ],
  [
    "waybill_service_delivered_bytes_total",
    "The size of those messages.",
    byService(({ counts }) => counts.messages.bytesOut),
  ],
  ["waybill_network_received_bytes_total", "Of AMQP, STOMP and Open MQ.", byService(({ counts }) => counts.bytesIn)],
  ["waybill_network_sent_bytes_total", "Of AMQP, STOMP and Open MQ.", byService(({ counts }) => counts.bytesOut)],
  [
    "waybill_unanswered_refusals_total",
    "Refused sends of Open MQ clients that asked for no answer.",
    ({ services }) =>
      totalOf(
        services.map(({ counts }) => counts),
        "unansweredRefusals",
      ),
  ],
  ["waybill_memory_used_ratio", "How much of its memory the broker uses. Senders are slowed from 0.8.", memoryShare],
  ["waybill_memory_limit_bytes", "The memory of the machine, or of the container.", memoryLimitBytes],
  [
    "waybill_busy_seconds_total",
    "Time that the event loop has worked. At a rate near 1 the broker has no more to give.",
    () => performance.eventLoopUtilization().active / 1000,
  ],
  [
    "process_cpu_seconds_total",
    "User and system time.",
    () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6,
  ],
  ["process_resident_memory_bytes", "Resident size.", () => process.memoryUsage.rss()],
  ["process_start_time_seconds", "When the process started, since the epoch.", () => performance.timeOrigin / 1000],
];

/** Only a node of a cluster has these. */
export const clusterFamilies: readonly Family<(view: ClusterView) => ReturnType<Read>>[] = [
  ["waybill_node_serving", "1 while this node takes clients.", ({ isServing }) => Number(isServing)],
  [
    "waybill_cluster_node_up",
    "1 for a node that is live or draining, as this one sees it.",
    ({ nodes }) =>
      Array.from(nodes, ([node, { state }]) => [{ node }, Number(state === "live" || state === "draining")]),
  ],
  [
    "waybill_cluster_shard_up",
    "1 for a shard that is being served, as this node sees it.",
    ({ shards }) => Array.from(shards, ([shard, { state }]) => [{ shard }, Number(state === "serving")]),
  ],
];

/** A node of a cluster has these for each shard that it runs, labelled with its name. */
export const shardFamilies: readonly Family<(shard: Pick<Sources, "router">) => ReturnType<Read>>[] = [
  ["waybill_messages", "Messages in all queues and subscriptions.", ({ router }) => router.totals.messages],
  ["waybill_message_bytes", "The size of all messages that are held.", ({ router }) => router.totals.bytes],
  [
    "waybill_received_messages_total",
    "Messages that have been sent to the broker.",
    ({ router }) => router.traffic.messagesIn,
  ],
  [
    "waybill_received_bytes_total",
    "The size of the messages that have been sent to the broker.",
    ({ router }) => router.traffic.bytesIn,
  ],
  [
    "waybill_acknowledged_messages_total",
    "Messages that consumers have acknowledged.",
    ({ router }) => router.traffic.messagesOut,
  ],
  [
    "waybill_acknowledged_bytes_total",
    "The size of the messages that have been acknowledged.",
    ({ router }) => router.traffic.bytesOut,
  ],
  [
    "waybill_discarded_messages_total",
    "Messages that have been dropped, by reason.",
    ({ router }) => DISCARD_REASONS.map((reason) => [{ reason }, router.discards.get(reason) ?? 0]),
  ],
  ["waybill_dead_messages", "Messages in mq.sys.dmq.", ({ router }) => router.catalogue.deadMessages.messages],
  ["waybill_destinations", "Queues and topics.", ({ router }) => router.catalogue.size],
  [
    "waybill_over_threshold",
    "1 for a destination that is over its threshold. The others are left out.",
    ({ router }) =>
      [...router.catalogue.destinations()]
        .filter(({ isOverThreshold, tenancy }) => isOverThreshold && tenancy === undefined)
        .map(({ kind, name }) => [{ kind, name }, 1]),
  ],
  [
    "waybill_open_transactions",
    "Transactions that have done work and are undecided.",
    ({ router }) => router.transactions.open.size,
  ],
  [
    "waybill_prepared_transactions",
    "Transactions that wait for their manager's decision.",
    ({ router }) => router.transactions.prepared.size,
  ],
  [
    "waybill_oldest_prepared_transaction_age_seconds",
    "How long the oldest prepared transaction has waited in this run of the broker; 0 if there is none.",
    ({ router: { clock, transactions } }) => ageOf(transactions.prepared.values().next().value?.since, clock.now()),
  ],
  ...forwardingFamilies("remote", "a remote destination", (router) =>
    Array.from(Forwarding.of(router)?.remotes ?? [], ([name, { forwarder, status }]) => ({
      name,
      status,
      messages: forwarder.queue.messages,
      isUp: forwarder.isForwarding,
    })),
  ),
  ...forwardingFamilies("bridge", "a bridge", (router) =>
    Array.from(Bridges.of(router)?.byName ?? [], ([name, { queue, status, isUp }]) => ({
      name,
      status,
      messages: queue?.messages ?? 0,
      isUp,
    })),
  ),
  [
    "waybill_pressure",
    "0 is green, 1 yellow, 2 orange and 3 red. Senders are slowed from 1, and stopped at 3.",
    ({ router }) => STATES.indexOf(router.store.pressure.state),
  ],
  [
    "waybill_store_size_bytes",
    "The size of the journal and the spill.",
    ({ router }) => router.store.usage().usedBytes,
  ],
  ["waybill_store_live_bytes", "How much of the store holds messages.", ({ router }) => router.store.usage().liveBytes],
  [
    "waybill_store_free_bytes",
    "What is left on the store's disk.",
    ({ router }) => Math.max(0, router.store.pressure.freeBytes),
  ],
  [
    "waybill_store_available",
    "0 while the store waits for its database.",
    ({ router }) => Number(router.store.health().outage === undefined),
  ],
];

type Figures = ReturnType<typeof figuresOf>;

/** Each is labelled with the destination's `kind` and `name`. */
export const destinationFamilies: readonly Family<
  (figures: Figures, destination: Destination, now: number) => number
>[] = [
  ["waybill_destination_messages", "Waiting, unsettled and uncommitted.", ({ messages }) => messages],
  ["waybill_destination_message_bytes", "The size of its messages.", ({ bytes }) => bytes],
  ["waybill_destination_unsettled_messages", "Out with consumers.", ({ unsettled }) => unsettled],
  [
    "waybill_destination_parked_messages",
    "Out of attempts, and holding up their units of order.",
    ({ parked }) => parked,
  ],
  [
    "waybill_destination_oldest_message_age_seconds",
    "How long the oldest message that is due has waited; 0 if there is none.",
    ({ oldestSince }, _, now) => ageOf(oldestSince, now),
  ],
  [
    "waybill_destination_consumers",
    "Its consumers, without browsers.",
    ({ activeConsumers, backupConsumers }) => activeConsumers + backupConsumers,
  ],
  ["waybill_destination_producers", "Links that name it.", ({ producers }) => producers],
  ["waybill_destination_paused", "1 if anything of it is paused.", (_, { paused }) => Math.min(1, paused.size)],
  [
    "waybill_destination_received_messages_total",
    "Messages that have been sent to it.",
    (_, { traffic }) => traffic.messagesIn,
  ],
  [
    "waybill_destination_acknowledged_messages_total",
    "Messages that its consumers have acknowledged.",
    (_, { traffic }) => traffic.messagesOut,
  ],
];

interface Forwarded {
  readonly name: string;
  readonly status: Omit<Status, "state">;
  readonly messages: number;
  readonly isUp: boolean;
}

function forwardingFamilies(noun: string, title: string, allOf: (router: ScrapeSources["router"]) => Forwarded[]) {
  const families: [string, string, (one: Forwarded) => number][] = [
    ["messages", `The backlog of ${title}.`, ({ messages }) => messages],
    ["in_flight_messages", "Forwarded and not answered.", ({ status }) => status.inFlight],
    ["up", "1 while its link is up.", ({ isUp }) => Number(isUp)],
    ["forwarded_messages_total", "Messages that the far side has taken.", ({ status }) => status.forwarded],
    ["undeliverable_messages_total", "Messages that could not be forwarded.", ({ status }) => status.undeliverable],
    [
      "last_error_timestamp_seconds",
      "When it last failed, since the epoch; 0 if it has not.",
      ({ status }) => (status.lastErrorAt ?? 0) / 1000,
    ],
    [
      "next_retry_timestamp_seconds",
      "When it will try again, since the epoch; 0 if it is not waiting.",
      ({ status }) => (status.nextRetryAt ?? 0) / 1000,
    ],
  ];
  return families.map(
    ([name, help, read]) =>
      [
        `waybill_${noun}_${name}`,
        help,
        ({ router }: Pick<Sources, "router">) => allOf(router).map((one) => [{ name: one.name }, read(one)] as const),
      ] as const,
  );
}

function ageOf(since: number | undefined, now: number): number {
  return Math.max(0, Math.round(now - (since ?? now))) / 1000;
}
