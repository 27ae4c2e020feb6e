// The entries of `destinations`. Every key but the name stays undefined when it is left out,
// because the router merges all the entries that match a destination.

import { z } from "zod";
import { BROKERS_PREFIXES, isPattern, nameProblem } from "../base/name-pattern.ts";
import { memberOf } from "../router/policy.ts";
import {
  attempts,
  boolean,
  decimal,
  distinct,
  duration,
  entryList,
  integer,
  list,
  NO_LIMIT,
  NONE,
  name,
  oneOf,
  optional,
  required,
  size,
  type ValueType,
} from "./value-types.ts";

const KIND_PREFIX = /^\/(queue|topic)\//;
const KEYS_OF_ONE_KIND = {
  queue: ["maxActiveConsumers", "maxBackupConsumers", "localDeliveryPreferred", "quota"],
  topic: ["topicPolicy"],
} as const;
const AS_SENT = { whenUnset: "as sent" };
const wait = duration({ zero: true });

const member: ValueType<string> = {
  ...name,
  form: "a shard's name, with `=` and a weight from 1 to 1000 if it has one",
  fromText: (text) => text.replace(/\s*=\s*/, "="),
  accepts: (value): value is string => name.accepts(value) && memberOf(value) !== undefined,
};

const keys = z.strictObject({
  name: required(name, "A name, or a pattern with `*` and `>`. `/queue/` or `/topic/` in front sets the kind."),
  kind: optional(oneOf("queue", "topic"), { whenUnset: "a queue; for a pattern, both" }, "What the name stands for."),

  maxMessages: optional(integer(1), NO_LIMIT, "The most messages held. On a topic, by each subscription."),
  maxSize: optional(size(1), NO_LIMIT, "The most bytes of messages held. On a topic, by each subscription."),
  whenFull: optional(
    oneOf("reject-newest", "flow-control", "remove-oldest", "remove-low-priority"),
    { default: "reject-newest" },
    "What happens at `maxMessages` or `maxSize`.",
  ),
  quota: optional(name, NONE, "Queues with the same quota count each other's messages against their limits."),
  warnAtMessages: optional(integer(1), NONE, "The log and the metrics warn once it holds this many messages."),
  warnAtSize: optional(size(1), NONE, "They warn once it holds this many bytes."),
  clearAtMessages: optional(integer(0), { whenUnset: "half of `warnAtMessages`" }, "The warning ends at this many."),
  clearAtSize: optional(size(0), { whenUnset: "half of `warnAtSize`" }, "The warning ends at this many bytes."),
  maxMessageSize: optional(size(1), NO_LIMIT, "A larger message is refused. `limits.maxMessageSize` holds too."),
  maxProducers: optional(integer(1), NO_LIMIT, "The most producers at once."),

  maxActiveConsumers: optional(integer(1), NO_LIMIT, "How many consumers of a queue are served. Later ones wait."),
  maxBackupConsumers: optional(integer(0), NO_LIMIT, "How many consumers of a queue may wait as backups."),
  consumerFlowLimit: optional(integer(1, 250_000), { default: 250_000 }, "The most unsettled messages per consumer."),

  maxAttempts: optional(attempts, { whenUnset: "`delivery.maxAttempts`" }, "Failed deliveries before a message dies."),
  redeliveryDelay: optional(wait, { default: 0 }, "How long a message waits after its first failure."),
  redeliveryMultiplier: optional(decimal(1), { default: 2 }, "Each further failure multiplies the wait by this."),
  maxRedeliveryDelay: optional(wait, { default: "5min" }, "The longest that the wait becomes."),
  ackDeadline: optional(duration({ zero: false }), NONE, "A message left unsettled for this long fails and returns."),
  keepDead: optional(boolean, { default: true }, "Whether dead messages move to mq.sys.dmq, or are dropped."),
  keepExpired: optional(boolean, { default: false }, "Whether expired messages move to mq.sys.dmq, or are dropped."),

  unitOfOrder: optional(name, NONE, "The unit of order for messages that have none."),
  unitPrefetch: optional(
    integer(1),
    { whenUnset: "1, or no limit for a plain group-id" },
    "The most unsettled messages of one unit that a consumer gets.",
  ),
  whenUnitFails: optional(
    oneOf("park", "skip"),
    { default: "park" },
    "Whether a message that is out of attempts holds up its unit, or dies.",
  ),
  get: list(
    oneOf("complete", "all-segments", "all-messages", "logical-order"),
    "The get options of consumers that name none.",
  ).orUnset(),
  truncate: optional(size(1), NO_LIMIT, "Consumers that name no get options receive this much of each body."),
  orphanTimeout: optional(
    duration({ zero: false }),
    NONE,
    "An incomplete message or group dies once nothing has been added to it for this long.",
  ),
  detectDuplicatesById: optional(boolean, { default: false }, "Whether a repeated `message-id` marks a duplicate."),

  overridePriority: optional(integer(0, 9), AS_SENT, "Replaces the priority of every message."),
  overrideTimeToLive: optional(wait, AS_SENT, "Replaces the time to live of every message. 0 is never expire."),
  overrideDelay: optional(wait, AS_SENT, "Replaces the delivery delay of every message."),
  overridePersistent: optional(boolean, AS_SENT, "Replaces the delivery mode of every message."),
  acceptForwarded: optional(boolean, { default: true }, "Whether other brokers may forward to it. If not, they wait."),
  paused: list(oneOf("production", "insertion", "consumption"), "What the destination starts with paused.").orUnset(),

  shard: optional(name, { whenUnset: "where it is first used" }, "In a cluster, the shard that it is created on."),
  distributed: optional(boolean, { whenUnset: "if it lists members" }, "In a cluster, whether it has several members."),
  members: list(member, "The shards that have a member. With none listed, every shard has one.").orUnset(),
  balancing: optional(oneOf("round-robin", "random"), { default: "round-robin" }, "How members take turns."),
  unitRouting: optional(
    oneOf("stored", "hash"),
    { default: "stored" },
    "Whether the member of a unit of order is kept in the database, or computed from the unit's name.",
  ),
  topicPolicy: optional(
    oneOf("replicated", "partitioned"),
    { default: "replicated" },
    "A replicated topic keeps each publisher's order. A partitioned one balances each message.",
  ),
  localOnly: optional(boolean, { default: false }, "In a cluster, whether each node has its own by this name."),
  localDeliveryPreferred: optional(
    boolean,
    { default: false },
    "Whether consumers on other nodes get a queue's messages only while its own node has none.",
  ),
});

type Entry = z.output<typeof keys>;

export const destinationEntry = keys.transform((written, context): Entry => {
  const prefixKind = KIND_PREFIX.exec(written.name)?.[1] as Entry["kind"];
  const resolved = prefixKind ? { kind: prefixKind, name: written.name.replace(KIND_PREFIX, "").trim() } : {};
  const result = { ...written, ...resolved };
  const [key, message] =
    written.kind !== undefined && written.kind !== result.kind
      ? ["kind", `is ${written.kind}, but the name says ${prefixKind}. Remove one of the two`]
      : (findProblem(result) ?? []);
  if (key) context.addIssue({ code: "custom", path: [key], message });
  return result;
});

function findProblem(entry: Entry): [key: keyof Entry, problem: string] | undefined {
  const remedy = KIND_PREFIX.test(entry.name) ? "Use one /queue/ or /topic/ at most" : nameProblem(entry.name, true);
  if (remedy) return ["name", `is not valid. ${remedy}`];
  const reserved = BROKERS_PREFIXES.find((prefix) => entry.name.startsWith(prefix));
  if (reserved) return ["name", `begins with ${reserved}, which is kept for the broker. Choose another`];
  const kind = entry.kind ?? (isPattern(entry.name) ? undefined : "queue");
  const foreign = kind && keysForeignTo(kind).find((key) => entry[key] !== undefined);
  if (foreign) return [foreign, `is for ${otherKind(kind)}s, but this is a ${kind}. Remove it`];
  if ((entry.redeliveryDelay ?? 0) > (entry.maxRedeliveryDelay ?? Infinity)) {
    return ["maxRedeliveryDelay", "is shorter than redeliveryDelay. Raise it, or lower the other"];
  }
  return findLimitProblem(entry) ?? findPlacementProblem(entry);
}

function findLimitProblem(entry: Entry): [key: keyof Entry, problem: string] | undefined {
  if (entry.quota !== undefined && entry.whenFull?.startsWith("remove-")) {
    return ["quota", "would have a queue give up its messages for another's. Choose another whenFull"];
  }
  const measure = (["Messages", "Size"] as const).find(
    (one) => (entry[`clearAt${one}`] ?? -1) >= (entry[`warnAt${one}`] ?? Infinity),
  );
  return measure && [`clearAt${measure}`, `is not below warnAt${measure}. Lower it, or raise the other`];
}

function findPlacementProblem(entry: Entry): [key: keyof Entry, problem: string] | undefined {
  const shards = (entry.members ?? []).map((text) => memberOf(text)!.shard);
  if (new Set(shards).size < shards.length) return ["members", "names a shard twice. Give it one weight"];
  if (shards.length > 0 && entry.distributed === false) {
    return ["members", "is for a distributed destination, but distributed is false. Remove one of the two"];
  }
  const spread = shards.length > 0 ? "members" : entry.distributed ? "distributed" : undefined;
  if (spread && entry.shard !== undefined) return ["shard", `contradicts ${spread}. Remove one of the two`];
  const rival = spread ?? (entry.shard ? "shard" : entry.localDeliveryPreferred ? "localDeliveryPreferred" : undefined);
  return entry.localOnly && rival ? ["localOnly", `contradicts ${rival}. Remove one of the two`] : undefined;
}

export function keysForeignTo(kind: "queue" | "topic"): readonly (keyof Entry)[] {
  return KEYS_OF_ONE_KIND[otherKind(kind)];
}

function otherKind(kind: "queue" | "topic"): "queue" | "topic" {
  return kind === "queue" ? "topic" : "queue";
}

function identityOf({ name, kind }: Entry): string {
  return `${kind ?? (isPattern(name) ? "both" : "queue")} ${name}`;
}

export const destinations = entryList(
  keys,
  z.array(destinationEntry).superRefine(distinct(identityOf, "name and kind")),
  "Queues and topics with settings of their own.",
);
