// The operations on bridges.

import { z } from "zod";
import { setting } from "./broker.ts";
import { assignments, bytes, change, count, destroy, list, name, read, search, secret, text, time } from "./form.ts";
import { forwardingStatus } from "./remotes.ts";

const bridge = {
  name: text("What it is called."),
  shard: text("Where it runs, in a cluster.").optional(),
  source: text("Without any password."),
  target: text("Likewise."),
  origin: z.enum(["declared", "managed"]).describe("Declared is in the settings, and managed is added by an operator."),
  clientId: text("What a source on another broker knows it by.").optional(),
  quality: text("What it is asked for."),
  gives: text("What it really gives, once the other brokers have answered.").optional(),
  queue: text("Where its backlog is in this broker, as `why` takes it.").optional(),
  messages: count("In that queue. A source on another broker keeps the rest of its backlog there."),
  bytes: bytes("Of those."),
  oldestSince: time("Since when the oldest of them has waited.").optional(),
  ...forwardingStatus,
  state: z
    .enum([...forwardingStatus.state.options, "refused"])
    .describe("Held back is given no room by its target. Refused is not given its quality or its selector."),
  repeats: count("Delivered again by the source, and dropped."),
  leftAtSource: count("Held at the source, since they cannot be taken."),
};

const which = { name: name("the bridge") };
const END = "an address, amqp://user:password@host:port/address, or object:NAME";
const password = secret(name("the password of the end that is a URL")).optional();
const settings = secret(assignments("each as key=value, such as quality=at-least-once").default({}));
const unset = z.array(z.string()).default([]).describe("go back to the default of this key");

export const bridgeOperations = {
  "bridge.list": list("list the bridges", { search }, [], bridge, [
    ...(["name", "source", "target", "state", "gives"] as const),
    ...(["messages", "nextRetryAt", "lastError"] as const),
  ]),
  "bridge.show": read("show a bridge with its settings", which, ["name"], {
    ...bridge,
    settings: z.array(z.object({ ...setting, source: z.enum(["default", "settings", "operator"]) })),
  }),
  "bridge.add": change(
    "take the messages of one destination to another, on any brokers",
    { ...which, source: secret(name(END)), target: secret(name("likewise")), settings, password },
    ["name", "source", "target", "settings"],
    {},
  ),
  "bridge.update": change(
    "change a bridge that was added so",
    { ...which, settings, password, unset },
    ["name", "settings"],
    {},
  ),
  "bridge.pause": change("let nothing cross, also after restarts; a subscription still collects", which, ["name"], {}),
  "bridge.resume": change("end its pause", which, ["name"], {}),
  "bridge.retry": change("try again now, without waiting for the next retry", which, ["name"], {}),
  "bridge.remove": destroy("remove a bridge, with its subscription", which, ["name"], {}),
};
