// The settings of `cluster`.

import { z } from "zod";
import { secret } from "./security-settings.ts";
import {
  boolean,
  duration,
  filePath,
  host,
  integer,
  NONE,
  name,
  oneOf,
  optional,
  setting,
  type ValueType,
} from "./value-types.ts";

/** It also names a shard, and so a folder on disks that ignore letter case. */
export const nodeName: ValueType<string> = {
  ...name,
  form: "up to 63 letters, digits, dots, - and _, starting with a letter or digit",
  fromText: (text) => text.trim().toLowerCase(),
  accepts: (value): value is string => typeof value === "string" && /^[a-z\d][a-z\d._-]{0,62}$/.test(value),
};

export const cluster = z
  .strictObject({
    url: optional(secret, { whenUnset: "no cluster" }, "The postgres:// URL of its database, as `--cluster` takes."),
    node: optional(
      nodeName,
      { whenUnset: "the host's name" },
      "This node's name, as `--node` takes. It must not change.",
    ),
    host: setting(host, "127.0.0.1", "The address to listen on for other nodes. Beyond loopback the links use TLS."),
    port: setting(integer(0, 65535), 0, "The port to listen on for other nodes. 0 picks a free one."),
    advertisedHost: optional(host, { whenUnset: "as bound" }, "The host that other nodes are told to use."),
    advertisedPort: optional(
      integer(1, 65535),
      { whenUnset: "as bound" },
      "The port that other nodes are told to use.",
    ),
    advertiseNodes: setting(
      boolean,
      true,
      "Whether AMQP clients are told the other nodes' addresses, to fail over to.",
    ),
    failback: setting(boolean, true, "Whether a shard returns to its preferred node by itself."),
    failbackAfter: setting(duration({ zero: true }), "10s", "How long that node must have been back."),
    restartAttempts: setting(integer(0), 2, "How often a shard that fails is started again here, before it moves."),
    restartDelay: setting(duration({ zero: true }), "500ms", "The wait before each of those attempts."),
    stallTimeout: setting(duration({ zero: false }), "15s", "A shard whose store is silent for this long is given up."),
    log: setting(
      oneOf("database", "local", "shared"),
      "database",
      "Where this node's own shard has its journal: in the database, on this node's disk, or in `sharedDirectory`.",
    ),
    isolationLimit: setting(
      duration({ zero: false }),
      "5min",
      "How long a node trusts its users and access rules while it reaches neither the database nor all other nodes.",
    ),
    sharedDirectory: optional(filePath, NONE, "Holds the journals of shards on shared files, a folder for each."),
    beforeOpen: optional(filePath, NONE, "A program that brings such a shard's folder here, such as by mounting it."),
    afterClose: optional(filePath, NONE, "A program that lets go of that folder again."),
    acceptOlderJournal: setting(boolean, false, "Whether a shard may open on files that are missing or out of date."),
  })
  .superRefine((given, context) => {
    const refuse = (key: string, message: string) => context.addIssue({ code: "custom", path: [key], message });
    if (given.node && !given.url)
      refuse("node", "names a node of no cluster. Add --cluster postgres://USER@HOST/DATABASE");
    if (given.sharedDirectory) return;
    if (given.log === "shared") refuse("log", "is shared, but there is no cluster.sharedDirectory. Set it");
    for (const key of ["beforeOpen", "afterClose"] as const) {
      if (given[key]) refuse(key, "is for shards on shared files. Set cluster.sharedDirectory, or remove it");
    }
  });
