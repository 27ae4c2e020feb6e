// The entries of `profiles`: what a JMS connection factory would set, chosen on the broker for stock clients.

import { z } from "zod";
import {
  boolean,
  distinct,
  entryList,
  host,
  list,
  NONE,
  name,
  oneOf,
  optional,
  required,
  setting,
  type ValueType,
} from "./value-types.ts";

/** A client repeats the host of its URL, and those of containers often have an underscore. */
const requestedHost: ValueType<string> = {
  ...host,
  accepts: (value): value is string => typeof value === "string" && host.accepts(value.replaceAll("_", "a")),
};

const keys = z.strictObject({
  name: required(name, "What the profile is called."),
  users: list(name, "The users to whom it applies.").orEmpty(),
  hosts: list(requestedHost, "It also applies to a client that names one of these as the broker's host.").orEmpty(),
  clientIdPolicy: setting(
    oneOf("restricted", "unrestricted"),
    "restricted",
    "Unrestricted lets several connections use one client id.",
  ),
  subscriptionSharing: setting(
    oneOf("exclusive", "sharable"),
    "exclusive",
    "Sharable lets like subscribers with one client id share a subscription.",
  ),
  unitOfOrder: optional(name, NONE, "The unit for messages that have none. `.System` is one per session."),
  serverAffinity: setting(
    boolean,
    true,
    "Whether members of a distributed destination on the client's node come first.",
  ),
  loadBalancing: setting(boolean, true, "Whether a producer chooses a member for each message, or keeps to one."),
  producerBalancing: setting(
    oneOf("per-member", "per-node"),
    "per-member",
    "Per-node sends nothing new to a member that has failed over to a node with one of its own.",
  ),
});

const entry = keys.refine(
  ({ users, hosts }) => users.length + hosts.length > 0,
  "lists neither users nor hosts, so it applies to nobody. Add one of the two",
);

export const profiles = entryList(
  keys,
  z.array(entry).superRefine(distinct(({ name }) => name, "name")),
  "Settings for the connections of certain users or host names.",
);
