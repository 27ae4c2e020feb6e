// The operations on remote destinations.

import { z } from "zod";
import { setting } from "./broker.ts";
import {
  bytes,
  change,
  count,
  destroy,
  flag,
  list,
  name,
  read,
  search,
  secret,
  settingValue,
  text,
  time,
} from "./form.ts";

export const forwardingStatus = {
  state: z
    .enum(["forwarding", "held-back", "paused", "connecting", "retrying"])
    .describe("Held back is connected, but given no credit by the far side."),
  inFlight: count("Sent and not answered. While there is no link, these are in doubt."),
  forwarded: count("Since it was started or changed."),
  undeliverable: count("Refused for good, in the same time."),
  lastError: text("The latest, even if all is well again.").optional(),
  lastErrorAt: time("When that was.").optional(),
  nextRetryAt: time("Set while it waits to try again.").optional(),
};

const remote = {
  name: text("The local name, which is also that of the queue that holds its backlog."),
  url: text("Without the password."),
  origin: z.enum(["declared", "managed"]).describe("Declared is in the settings, and managed is added by an operator."),
  quality: text("exactly-once, at-least-once or at-most-once."),
  messages: count("The backlog, with those in flight."),
  bytes: bytes("Of the backlog."),
  oldestSince: time("Since when the oldest message has waited.").optional(),
  ...forwardingStatus,
};

// Neither a name nor a key may be a misplaced URL, whose password would then be audited.
const which = { name: name("its local name").regex(/^(?![\s\S]*:\/\/)/, "the local name comes before the URL") };
const url = secret(name("amqp://user:password@host:port/address, or amqps://; a topic is topic/NAME"));
const password = secret(name("the password, if it is not in the URL")).optional();
const settings = secret(
  z
    .record(z.string().regex(/^[\w.-]+$/), settingValue)
    .describe("each as key=value, such as quality=at-least-once")
    .default({}),
);
const incoming = flag("the sends of local clients, in place of forwarding").optional();

export const remoteOperations = {
  "remote.list": list("list the remote destinations", { search }, [], remote, [
    "name",
    "url",
    "state",
    "messages",
    "oldestSince",
    "nextRetryAt",
    "lastError",
  ]),
  "remote.show": read("show a remote destination with its settings", which, ["name"], {
    ...remote,
    settings: z.array(z.object({ ...setting, source: z.enum(["default", "settings", "operator"]) })),
  }),
  "remote.add": change(
    "forward what is sent to a local name to another broker",
    { ...which, url, settings, password },
    ["name", "url", "settings"],
    {},
  ),
  "remote.update": change(
    "change a remote destination that was added so",
    {
      ...which,
      settings,
      password,
      unset: z.array(z.string()).default([]).describe("go back to the default of this key"),
    },
    ["name", "settings"],
    {},
  ),
  "remote.pause": change(
    "stop forwarding, also across restarts; sends still succeed",
    { ...which, incoming },
    ["name"],
    {},
  ),
  "remote.resume": change("end its pauses", which, ["name"], {}),
  "remote.retry": change("try again now, without waiting for the next retry", which, ["name"], {}),
  "remote.remove": destroy("stop forwarding for good; its backlog stays, as an ordinary queue", which, ["name"], {}),
};
