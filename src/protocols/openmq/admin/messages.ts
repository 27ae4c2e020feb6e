// The messages that `imqcmd` exchanges with a broker: their types, and the classes in their bodies.

import type { Properties, PropertyValues } from "../wire/properties.ts";
import { HASH_MAP, type JavaType } from "./graph-writer.ts";

export const ADMIN_QUEUE = "__JMQAdmin";

export interface AdminRequest {
  readonly properties: Properties;
  readonly body: Buffer;
}

export interface AdminReply {
  readonly properties: PropertyValues;
  readonly body: Buffer;
}

/** The values of `JMQMessageType`. A reply's is one more. */
export const AdminType = {
  createDestination: 10,
  destroyDestination: 12,
  destroyDurable: 14,
  getConnections: 16,
  getDestinations: 20,
  getDurables: 22,
  getServices: 26,
  hello: 28,
  pause: 30,
  purgeDestination: 32,
  resume: 36,
  shutdown: 38,
  updateDestination: 40,
  updateService: 46,
  getMetrics: 52,
  getBrokerProperties: 54,
  updateBrokerProperties: 56,
  reloadCluster: 58,
  getTransactions: 60,
  commitTransaction: 62,
  rollbackTransaction: 64,
  purgeDurable: 66,
  compactDestination: 68,
  destroyConnection: 70,
  debug: 72,
  quiesce: 74,
  getCluster: 78,
  unquiesce: 82,
  getMessages: 86,
  deleteMessage: 88,
} as const;

/** The bits of a destination's `fulltype`, beyond those of `JMQDestType`. */
export const DestinationTrait = { automatic: 0x20, internal: 0x40, admin: 0x80, deadMessages: 0x1000 } as const;
/** The bits of `destState`. */
export const Paused = { consumption: 1, production: 2 } as const;
export const TransactionState = { open: 1, failed: 2, prepared: 5 } as const;

const STRING = "Ljava/lang/String;";
const all = (code: string, names: string) => Object.fromEntries(names.split(" ").map((name) => [name, code]));
const adminClass = (name: string, uid: bigint, fields: JavaType["fields"]): JavaType => ({
  name: `com.sun.messaging.jmq.util.admin.${name}`,
  uid,
  fields,
  parent: {
    name: "com.sun.messaging.jmq.util.admin.AdminInfo",
    uid: 6731577042303829252n,
    fields: { updateMask: "I" },
  },
});

export const DESTINATION_INFO = adminClass("DestinationInfo", 7043096792121903858n, {
  ...all("I", "type fulltype destState destScope destCDP destLimitBehavior"),
  ...all("I", "nMessages nUnackMessages nInDelayMessages nTxnMessages nConsumers naConsumers nfConsumers nProducers"),
  ...all("I", "maxMessages maxPrefetch maxActiveConsumers maxFailoverConsumers maxProducers"),
  ...all("J", "nMessageBytes maxMessageBytes maxMessageSize"),
  ...all("Z", "autocreated useDMQ"),
  name: STRING,
});

export const CONSUMER_INFO = adminClass("ConsumerInfo", -3322006453099714245n, {
  type: "I",
  ...all(STRING, "destination selector"),
});

export const DURABLE_INFO = adminClass("DurableInfo", 2435222814345146809n, {
  ...all("I", "nMessages activeCount"),
  ...all("Z", "isActive isDurable isShared isJMSShared"),
  ...all(STRING, "name clientID uidString"),
  consumer: "Lcom/sun/messaging/jmq/util/admin/ConsumerInfo;",
});

export const SERVICE_INFO = adminClass("ServiceInfo", -8845478839645199012n, {
  ...all("I", "type state port nConnections"),
  ...all(STRING, "name protocol"),
});

export const METRIC_COUNTERS: JavaType = {
  name: "com.sun.messaging.jmq.util.MetricCounters",
  uid: -6326807264269230289n,
  fields: {
    ...all("J", "messagesIn messagesOut messageBytesIn messageBytesOut packetsIn packetsOut"),
    ...all("J", "packetBytesIn packetBytesOut totalMemory freeMemory timeStamp"),
    nConnections: "I",
  },
};

export const DESTINATION_METRICS: JavaType = {
  name: "com.sun.messaging.jmq.util.DestMetricsCounters",
  uid: 8342915311065017568n,
  fields: { timeStamp: "J" },
  parent: HASH_MAP,
};
