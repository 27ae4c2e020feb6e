// The `imq.*` properties that become one setting each, and the reason why each of the others has no meaning here.

import { isAbsolute, relative } from "node:path";
import { formatDuration, formatSize } from "../../../base/units.ts";
import type { Plan, Value, Values } from "../plan.ts";
import type { Instance } from "./instance.ts";

/** Gives undefined where Waybill's default says the same, as for "no limit". */
type Reading = (instance: Instance, key: string) => Value | undefined;

export const FLOW_LIMIT_WARNING =
  "consumerFlowLimit now counts what is unacknowledged. Raise it if a consumer acknowledges or commits more at once.";

const positive = (value: number | undefined) => (value !== undefined && value > 0 ? value : undefined);
const text: Reading = (instance, key) => instance.get(key);
const flag: Reading = (instance, key) => instance.flag(key);
const count: Reading = (instance, key) => positive(instance.number(key));
const size: Reading = (instance, key) => {
  const bytes = positive(instance.size(key));
  return bytes && formatSize(bytes);
};
const seconds: Reading = (instance, key) => formatDuration(1000 * Math.max(0, instance.number(key)!));
const words =
  (from: RegExp, to: string): Reading =>
  (instance, key) =>
    instance.get(key)!.toLowerCase().replace(from, to);
const levels: Reading = (instance, key) =>
  instance
    .get(key)!
    .toLowerCase()
    .replaceAll("warning", "warn")
    .split(/\s*\|\s*/)
    .join(",");

const LEVELS = new Map(
  Object.entries({ severe: "error", warning: "warn", config: "info", all: "debug", none: "error" }),
);
const level: Reading = (instance, key) => {
  const name = instance.get(key)!.toLowerCase();
  return LEVELS.get(name) ?? (/^(fine|debug)/.test(name) ? "debug" : name);
};

const SETTINGS: Readonly<Record<string, [key: string, reading: Reading]>> = {
  "imq.system.max_count": ["limits.maxMessages", count],
  "imq.system.max_size": ["limits.maxSize", size],
  "imq.message.max_size": ["limits.maxMessageSize", (instance, key) => size(instance, key) ?? "1GiB"],
  "imq.transaction.autorollback": ["transactions.rollBackPreparedAtStart", flag],
  "imq.transaction.message.maxConsecutiveRollbacks": ["delivery.maxAttempts", count],
  "imq.autocreate.queue": ["autoCreate.queues", flag],
  "imq.autocreate.topic": ["autoCreate.topics", flag],
  "imq.autocreate.reaptime": ["autoCreate.reapAfter", seconds],
  "imq.destination.DMQ.truncateBody": ["deadMessages.truncateBody", flag],
  "imq.destination.logDeadMsgs": ["deadMessages.log", flag],
  "imq.metrics.topic.enabled": ["metrics.topics.enabled", flag],
  "imq.metrics.topic.interval": ["metrics.topics.interval", seconds],
  "imq.metrics.topic.persist": ["metrics.topics.persistent", flag],
  "imq.metrics.topic.timetolive": ["metrics.topics.timeToLive", seconds],
  ".level": ["log.level", level],
  "imq.log.level": ["log.level", level],
  "imq.log.timezone": ["log.timeZone", text],
  "imq.log.file.output": ["log.file.levels", levels],
  "imq.log.console.output": ["log.console.levels", levels],
  "imq.log.syslog.output": ["log.syslog.levels", levels],
  "imq.log.console.stream": ["log.console.stream", words(/^/, "std")],
  "imq.log.file.rolloversecs": ["log.file.rollOverAge", seconds],
  "java.util.logging.FileHandler.limit": ["log.file.rollOverSize", (instance, key) => size(instance, key) ?? 0],
  "imq.log.file.rolloverbytes": ["log.file.rollOverSize", (instance, key) => size(instance, key) ?? 0],
  "imq.log.syslog.facility": ["log.syslog.facility", words(/^log_/, "")],
  "imq.log.syslog.logpid": ["log.syslog.includePid", flag],
  "imq.log.syslog.logconsole": ["log.syslog.consoleIfUnreachable", flag],
  "imq.log.syslog.identity": ["log.syslog.identity", text],
};

/** After `imq.autocreate.`, with the pattern that stands for the destinations that it is about. */
const AUTO_CREATED: Readonly<Record<string, [pattern: string, key: string, reading: Reading]>> = {
  "destination.maxNumMsgs": [">", "maxMessages", count],
  "destination.maxTotalMsgBytes": [">", "maxSize", size],
  "destination.maxBytesPerMsg": [">", "maxMessageSize", size],
  "destination.limitBehavior": [">", "whenFull", words(/_/g, "-")],
  "destination.maxNumProducers": [">", "maxProducers", count],
  "destination.isLocalOnly": [">", "localOnly", flag],
  "destination.useDMQ": [">", "keepDead", flag],
  "queue.maxNumActiveConsumers": ["/queue/>", "maxActiveConsumers", count],
  "queue.maxNumBackupConsumers": [
    "/queue/>",
    "maxBackupConsumers",
    (instance, key) => (instance.number(key)! < 0 ? undefined : instance.number(key)),
  ],
  "queue.consumerFlowLimit": ["/queue/>", "consumerFlowLimit", count],
  "queue.localDeliveryPreferred": ["/queue/>", "localDeliveryPreferred", flag],
  "topic.consumerFlowLimit": ["/topic/>", "consumerFlowLimit", count],
};

const REASONS: readonly [keys: RegExp, reason: string][] = [
  [/^imq\.(instanceconfig|config)\.version$|^imq\.jmsra\./, "It is Open MQ's own bookkeeping."],
  [/threads$|threadpool_model$|connectionMonitor_limit$/, "There are no thread pools. A service has maxConnections."],
  [/^imq\.protocol\.|^imq\.portmapper\.(sotimeout|bind)$/, "The broker tunes its sockets itself."],
  [/^imq\.ping\./, "A silent client is ended after its service's idleTimeout."],
  [/\.(servletHost|servletPort|pullPeriod|connectionTimeout)$/, "The web service is the tunnel, with no servlet."],
  [/^imq\.message\.expiration\.interval$/, "Messages expire when they are due, with no sweep."],
  [/^imq\.(green|yellow|orange|red|memory)\./, "Memory pressure is worked out from the memory that there is."],
  [/^imq\.persist\.file\.sync\.enabled$/, "Every confirm waits for the disk."],
  [/^imq\.persist\.file\./, "There is one journal, which compacts itself."],
  [/^imq\.persist\.|^imq\.brokerid$/, "The store is the data directory, or PostgreSQL with `start --store`."],
  [/^imq\.cluster\.url$/, "The shared file is not read. Copy its lines into config.properties to import them."],
  [/^imq\.cluster\./, "Nodes find each other in PostgreSQL, with `start --cluster`."],
  [/^imq\.imqcmd\./, "It is for imqcmd, which reads it as before."],
  [/^imq\.(keystore\.|passfile\.)/, "No service that is on needs it."],
  [/^imq\.user_repository\.ldap\.usrformat$/, "A user may log in by name or by DN."],
  [/^imq\.user_repository\.|\.user_repository$/, "No service that is on takes its users from there."],
  [/accesscontrol\.(file\.url|type)$/, "Rules come only from a local file."],
  [/^imq\.((ssl|https?|wss?)?jms|(ssl)?admin)\./, "That service is not on, or has no such setting here."],
  [/^imq\.jmx\./, "There is no JMX. Use the HTTP API, /metrics or the mq.metrics topics."],
  [/^imq\.bridge\./, "STOMP is a service of its own, and JMS bridges are the setting `bridges`."],
  [/^imq\.log\.|^java\.util\.logging\.|^handlers$|\.level$/, "It is for Java's logging. See the settings under log."],
];

export function importProperties(plan: Plan, instance: Instance): void {
  const asDefault = (key: string) => plan.add("carried", key, "Waybill's default says the same.");
  for (const [property, [key, reading]] of Object.entries(SETTINGS)) {
    if (instance.get(property) === undefined) continue;
    const value = reading(instance, property);
    if (value !== undefined) plan.set(property, { [key]: value });
    else if (key !== "delivery.maxAttempts") asDefault(property);
  }
  for (const [end, [name, key, reading]] of Object.entries(AUTO_CREATED)) {
    const property = `imq.autocreate.${end}`;
    if (instance.get(property) === undefined) continue;
    const value = reading(instance, property);
    if (value === undefined) asDefault(property);
    else if (plan.setEntry(property, "destinations", { name, [key]: value })) {
      plan.add("warnings", property, "It now holds for every destination that has no value of its own.");
      if (key === "consumerFlowLimit") plan.add("warnings", property, FLOW_LIMIT_WARNING);
    }
  }
  if (instance.flag("imq.autocreate.destination.useDMQ") !== false) {
    plan.setEntry("Expired messages are kept", "destinations", { name: ">", keepExpired: true });
  }
  importLogPlace(plan, instance);
  importMetricsLog(plan, instance);
  importTransactionLimits(plan, instance);
  reportSaferDefaults(plan, instance);
}

export function reportUnread(plan: Plan, instance: Instance): void {
  for (const key of instance.unread) {
    const unknown = "Waybill does not know this property. Open MQ minds spelling and letter case, so check those.";
    plan.add("left", key, REASONS.find(([keys]) => keys.test(key))?.[1] ?? unknown);
  }
  const named = new Set(
    Object.values(plan.byHeading).flatMap((all) => all.flatMap(({ subject }) => subject.split(/,? /))),
  );
  for (const key of instance.keys) if (!named.has(key)) plan.add("carried", key, "It went into the above.");
}

/** Where the old broker's log is, the two would write one file. */
function importLogPlace(plan: Plan, instance: Instance): void {
  const keys = ["imq.log.file.dirpath", "imq.log.file.filename"];
  const [folder = "log", name = "log.txt"] = keys.map((key) => instance.get(key));
  const subject = keys.filter((key) => instance.has(key)).join(", ");
  const isOwn = !isAbsolute(folder) || !relative(instance.directory, folder).startsWith("..");
  if (subject !== "") plan.set(subject, { "log.file.path": isOwn ? `log/${name}` : `${folder}/waybill-${name}` });
  if (plan.settings.has("log.syslog.levels") && plan.settings.get("log.syslog.levels") !== "none") {
    plan.add("warnings", "imq.log.syslog.output", "Nothing goes to syslog until you set log.syslog.address.");
  }
}

function importMetricsLog(plan: Plan, instance: Instance): void {
  const [enabled, interval] = ["imq.metrics.enabled", "imq.metrics.interval"];
  const subject = [enabled, interval].filter((key) => instance.get(key) !== undefined).join(", ");
  const every = instance.flag(enabled) !== false && instance.has(interval) ? seconds(instance, interval) : "0";
  if (subject !== "") plan.set(subject, { "log.metricsEvery": every });
}

/** Open MQ limits sends and acknowledgements apart, and Waybill their sum, so a limit is only ever raised. */
function importTransactionLimits(plan: Plan, instance: Instance): void {
  const keys = ["producer", "consumer"].map((side) => `imq.transaction.${side}.maxNumMsgs`);
  const limits = keys.map((key) => instance.number(key) ?? 1000);
  const subject = keys.filter((key) => instance.has(key)).join(", ");
  const most = limits.some((limit) => limit <= 0) ? 2 ** 31 - 1 : limits[0]! + limits[1]!;
  const values: Values = { "transactions.maxMessages": Math.max(most, 100_000) };
  if (subject !== "") plan.set(subject, values);
}

function reportSaferDefaults(plan: Plan, instance: Instance): void {
  const sync = "imq.persist.file.sync.enabled";
  const isSynced = instance.flag(sync) === true;
  if (isSynced) plan.add("carried", sync, "Waybill's default says the same.");
  else plan.add("changed", sync, "It was off. Every confirm now waits for the disk.");
  if (!plan.settings.has("delivery.maxAttempts")) {
    const key = "imq.transaction.message.maxConsecutiveRollbacks";
    plan.add("changed", key, "Redelivery had no end. After 10 failures a message now moves to mq.sys.dmq.");
  }
  plan.add("changed", "mq.sys.dmq", "It dropped its oldest at 1,000 messages or 10 MiB, and now keeps all.");
  for (const end of ["maxNumMsgs", "maxTotalMsgBytes", "maxBytesPerMsg", "maxNumProducers"]) {
    const key = `imq.autocreate.destination.${end}`;
    if (!instance.has(key)) plan.add("changed", key, "Open MQ's default refused ordinary use, and is not kept.");
  }
}
