// `imqcmd metrics`. It asks for one sample at a time, and works out the rates itself.

import { heapFigures } from "../../monitoring/topics/samples.ts";
import { Instance, Table } from "../../protocols/openmq/admin/graph-writer.ts";
import { DESTINATION_METRICS, METRIC_COUNTERS } from "../../protocols/openmq/admin/messages.ts";
import { int, long } from "../../protocols/openmq/wire/properties.ts";
import type { OutputOf } from "../table/index.ts";
import { servicesIn } from "./broker.ts";
import { namedIn } from "./destinations.ts";
import type { Verbs } from "./verb.ts";

/** `imqcmd` casts these figures of a destination to Integer, and the others to Long. */
const IS_INT = /NumMsgs$|^numMsgs$|Consumers$|Ratio$/;

/** The fields of MetricCounters, each with the figure of a service that it adds up. */
const SUMS = {
  messagesIn: "messagesIn",
  messagesOut: "messagesOut",
  messageBytesIn: "bytesIn",
  messageBytesOut: "bytesOut",
  packetsIn: "framesIn",
  packetsOut: "framesOut",
  packetBytesIn: "networkBytesIn",
  packetBytesOut: "networkBytesOut",
  nConnections: "connections",
} as const;

export const metricsVerbs: Verbs = {
  async getMetrics(request, manage) {
    if (!request.properties.has("JMQDestination")) return countersOf(await servicesIn(request, manage));
    const { kind, name } = namedIn(request);
    const { figures } = await manage(`${kind}.metrics`, { name });
    const typed = Object.entries(figures).map(([key, value]) => [key, (IS_INT.test(key) ? int : long)(value)]);
    return new Table(Object.fromEntries(typed), new Instance(DESTINATION_METRICS, { timeStamp: Date.now() }));
  },
};

function countersOf(services: readonly OutputOf<"service.show">[]): Instance {
  const sums = Object.entries(SUMS).map(([field, own]) => [field, services.reduce((sum, one) => sum + one[own], 0)]);
  return new Instance(METRIC_COUNTERS, { ...Object.fromEntries(sums), ...heapFigures(), timeStamp: Date.now() });
}
