// The operations on queues, topics and subscriptions.

import { z } from "zod";
import { setting, traffic } from "./broker.ts";
import {
  assignments,
  bytes,
  change,
  count,
  destroy,
  flag,
  list,
  missing,
  name,
  named,
  read,
  search,
  text,
  time,
} from "./form.ts";

const pause = z.enum(["production", "insertion", "consumption"]);

const holdings = {
  messages: count("Waiting, unsettled and uncommitted."),
  bytes: bytes("Of those messages."),
  unsettled: count("Out with consumers."),
  parked: count("Out of attempts, and holding up their units of order."),
  consumers: count("Browsers included."),
  activeConsumers: count("Being served."),
  backupConsumers: count("Waiting for an active one to leave."),
  oldestSince: time("Since when the oldest message that is due has waited.").optional(),
};

const destination = {
  name: text("Without /queue/ or /topic/."),
  origin: z
    .enum(["automatic", "declared", "managed", "temporary", "system", "remote"])
    .describe("Declared is in the settings, and managed is made or changed by an operator. Automatic ones are reaped."),
  ...holdings,
  producers: count("Attached to it by name."),
  paused: z.array(pause),
  shards: z.array(z.string()).describe("In a cluster, those that have its members.").optional(),
  ...traffic,
};

const purged = { count: count("How many messages were removed.") };

function operationsOn(kind: "queue" | "topic") {
  const which = { name: name(`the ${kind}`) };
  const settings = assignments("each as key=value, such as maxMessages=10000").default({});
  const pausing = (what: string) => ({
    name: name(`the ${kind}`).optional(),
    all: flag(`every ${kind} there is now, but the broker's own`).optional(),
    what: z.array(pause).optional().describe(what),
  });
  return {
    list: list(
      `list the ${kind}s`,
      {
        search,
        sort: z
          .enum(["name", "messages", "age", "rate", "consumers"])
          .default("name")
          .describe("the order; all but name put the largest first"),
        temporary: flag("include temporary ones").optional(),
      },
      [],
      destination,
      ["name", "messages", "unsettled", "consumers", "inPerSecond", "outPerSecond", "oldestSince", "paused", "shards"],
    ),
    show: read(`show a ${kind} with its settings`, which, ["name"], {
      ...destination,
      missing,
      largestMessageBytes: bytes("Since the broker started."),
      settings: z.array(
        z.object({ ...setting, source: z.enum(["default", "settings", "operator"]).describe("Who gave the value.") }),
      ),
    }),
    metrics: read(`show a ${kind}'s totals, peaks and averages, as its metrics topic has them`, which, ["name"], {
      figures: z.record(z.string(), z.number()).describe("Since the broker started, under Open MQ's names."),
      missing,
    }),
    settings: read(`show the settings that a ${kind} can have, with their defaults`, {}, [], {
      items: z.array(z.object(setting)),
    }),
    create: change(`create a ${kind} that lasts until it is deleted`, { ...which, settings }, ["name", "settings"], {}),
    update: change(
      `change a ${kind}'s settings, now and after restarts`,
      {
        ...which,
        settings,
        unset: z.array(z.string()).default([]).describe("take back an earlier change of this key"),
      },
      ["name", "settings"],
      {},
    ),
    pause: change(
      `pause a ${kind}, also across restarts`,
      pausing("what to pause; by default production and consumption"),
      ["name"],
      {},
    ),
    resume: change(`resume a ${kind}`, pausing("what to resume; by default all"), ["name"], {}),
    purge: destroy("remove every message that no consumer or transaction holds", which, ["name"], purged),
    delete: destroy(`delete a ${kind} with its messages, and send its clients away`, which, ["name"], {}),
  };
}

const subscription = {
  id: text("Where a queue is asked for, /subscription/ID names its messages."),
  topic: text("A name or a pattern."),
  name: text("As its client calls it.").optional(),
  clientId: text("Set if that is part of its identity.").optional(),
  user: text("Who it belongs to. Empty until someone opens one that was made for nobody."),
  durable: flag("Whether it outlasts its consumers."),
  shared: flag("Whether several consumers may share it."),
  selector: text("The messages that it takes.").optional(),
  ...holdings,
};
const whichSubscription = { id: name("its id, or its name if no other has that") };

export const destinationOperations = {
  ...named("queue", operationsOn("queue")),
  ...named("topic", operationsOn("topic")),
  "subscription.list": list(
    "list the subscriptions",
    { topic: text("only those that this topic feeds").optional(), search },
    ["topic"],
    subscription,
    ["id", "topic", "name", "clientId", "durable", "messages", "consumers", "oldestSince"],
  ),
  "subscription.show": read("show a subscription", whichSubscription, ["id"], { ...subscription, missing }),
  "subscription.create": change(
    "create a durable subscription, which collects before its client first comes",
    {
      topic: name("a topic that exists, or a pattern"),
      name: name("what its client calls it"),
      clientId: name("its client's id; needed unless it is shared").optional(),
      selector: text("the messages that it takes").optional(),
      shared: flag("let several consumers share it").optional(),
      noLocal: flag("leave out what its own client id sends").optional(),
      owner: name("the user it belongs to; by default the first who opens it").optional(),
    },
    ["topic", "name"],
    { id: subscription.id },
  ),
  "subscription.purge": destroy("remove its messages that nobody holds", whichSubscription, ["id"], purged),
  "subscription.delete": destroy("delete it with its messages", whichSubscription, ["id"], {}),
};
