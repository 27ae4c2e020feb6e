// The loads that the brokers are put under, each with what Waybill aims to reach on it.

import type { LoadOptions } from "../test/support/tools/amqp-load.ts";
import type { BrokerId } from "./brokers.ts";

/** The figures that brokers are compared by. A higher rate is better; so is a lower latency. */
export type Metric = "rate" | "p50_us" | "p99_us";

export interface Load {
  id: string;
  title: string;
  options: Partial<LoadOptions>;
  /** The service whose port it uses, if not `amqp`. */
  service?: "amqps" | "stomp" | "web";
  /**
   * How many times better than RabbitMQ Waybill aims to be. The first metric is the one that the chart shows.
   * Without it RabbitMQ does not run the load, and the metric is the rate.
   */
  timesRabbitMq?: Partial<Record<Metric, number>>;
  /** Each producer and its consumer have a queue of their own. */
  queuePerProducer?: true;
  /** The disk probe does this load's writes, so its figures belong beside the brokers'. */
  diskFloor?: true;
  /** Each message waits for a sync of its own, so the disk sets the pace for every broker. */
  diskBound?: true;
}

/** The aim against Artemis. `judge` says where it is only never to be behind. */
export const TIMES_ARTEMIS = 2;

const DURABLE_1_KIB = { durable: true, size: 1024 };

export const LOADS: readonly Load[] = [
  { id: "L1", title: "Transient, 100 B", options: {}, timesRabbitMq: { rate: 12 } },
  { id: "L2", title: "Durable, 1 KiB", options: DURABLE_1_KIB, timesRabbitMq: { rate: 10 } },
  {
    id: "L3",
    title: "Durable, one send at a time",
    options: { ...DURABLE_1_KIB, window: 1 },
    timesRabbitMq: { rate: 2.7 },
    diskBound: true,
  },
  {
    id: "L4",
    title: "Durable, 50 waiting senders",
    options: { ...DURABLE_1_KIB, window: 1, producers: 50, consumers: 5 },
    timesRabbitMq: { rate: 4 },
  },
  { id: "L5", title: "Topic, 10 subscribers", options: { topic: true, consumers: 10 }, timesRabbitMq: { rate: 20 } },
  {
    id: "L6",
    title: "Durable, 64 KiB",
    options: { durable: true, size: 65536, window: 100, credit: 100 },
    timesRabbitMq: { rate: 3.5 },
    diskFloor: true,
  },
  {
    id: "L7",
    title: "Durable, latency at 5,000/s",
    options: { ...DURABLE_1_KIB, rate: 5000 },
    timesRabbitMq: { p50_us: 3, p99_us: 2 },
    diskBound: true,
    diskFloor: true,
  },
  { id: "L8", title: "Transactions of 10 sends", options: { ...DURABLE_1_KIB, transaction: 10, producers: 10 } },
  {
    id: "L9",
    title: "Topic, 100 selectors",
    options: { topic: true, shards: true, consumers: 100, connections: 10 },
  },
  { id: "L10", title: "10,000 units of order", options: { units: 10_000, consumers: 10 } },
  {
    id: "L11",
    title: "Durable, 1,000 busy queues",
    options: { ...DURABLE_1_KIB, producers: 1000, consumers: 1000, connections: 4 },
    queuePerProducer: true,
  },
];

export function runsOn(load: Load, broker: BrokerId): boolean {
  return broker !== "rabbitmq" || load.timesRabbitMq !== undefined;
}

export function metricsOf(load: Load): Metric[] {
  return load.timesRabbitMq ? (Object.keys(load.timesRabbitMq) as Metric[]) : ["rate"];
}
