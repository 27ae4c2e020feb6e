// The one schema of the broker's settings. After a change, `npm run docs` writes the reference again.

import { z } from "zod";
import { KIB, MIB } from "../base/bytes.ts";
import { bridges } from "./bridge-settings.ts";
import { cluster } from "./cluster-settings.ts";
import { destinations } from "./destination-settings.ts";
import { log } from "./log-settings.ts";
import { metrics } from "./metrics-settings.ts";
import { profiles } from "./profile-settings.ts";
import { remotes } from "./remote-settings.ts";
import { ldap, secret, tls } from "./security-settings.ts";
import { extraServices, services } from "./service-settings.ts";
import { entryLabel, findKey, listKeys, nearestKey, settingError, unknownKeyError } from "./setting-keys.ts";
import {
  attempts,
  boolean,
  duration,
  filePath,
  integer,
  NO_LIMIT,
  name,
  optional,
  setting,
  size,
} from "./value-types.ts";

const GIB = 1024 * MIB;

const autoCreate = z.strictObject({
  queues: setting(boolean, true, "Whether a queue that is not declared is created on first use."),
  topics: setting(boolean, true, "Whether a topic that is not declared is created on first use."),
  reapAfter: setting(duration({ zero: false }), "2min", "How long such a destination stays once empty and unused."),
});

const limits = z.strictObject({
  maxMessageSize: setting(size(KIB, GIB), "70MiB", "The largest message body. A larger one is refused."),
  maxDestinations: setting(integer(1), 100_000, "The most queues and topics that may exist at once."),
  maxMessages: optional(integer(1), NO_LIMIT, "The most messages in the whole broker. Further sends are refused."),
  maxSize: optional(size(1), NO_LIMIT, "The most bytes of messages in the whole broker. Further sends are refused."),
});

const delivery = z.strictObject({
  maxAttempts: setting(attempts, 10, "After this many failed deliveries a message moves to mq.sys.dmq."),
});

const deadMessages = z.strictObject({
  truncateBody: setting(boolean, false, "Whether a message loses its body when it moves to mq.sys.dmq."),
  log: setting(boolean, false, "Whether each dead message is logged."),
});

const duplicates = z.strictObject({
  window: setting(duration({ zero: false }), "10min", "How long an id is remembered, so that a resend is dropped."),
  maxIds: setting(integer(1), 1_000_000, "The most ids remembered. The oldest are forgotten first."),
});

const transactions = z.strictObject({
  timeout: setting(duration({ zero: false }), "30min", "A transaction rolls back this long after its first work."),
  maxMessages: setting(integer(1), 100_000, "A transaction of more messages than this rolls back."),
  maxSize: setting(size(1), "4GiB", "A transaction of more bytes than this rolls back."),
  rollBackPreparedAtStart: setting(boolean, false, "Whether a start rolls back every prepared transaction."),
});

const store = z.strictObject({
  url: optional(secret, { whenUnset: "files in the data directory" }, "A postgres:// URL, as `--store` takes."),
  maxSize: optional(
    size(64 * MIB),
    NO_LIMIT,
    "The most that one journal may take in PostgreSQL. Senders wait near it.",
  ),
  segmentSize: setting(size(64 * KIB, GIB), "32MiB", "The size of one journal file. Disk is freed a file at a time."),
  cacheSize: setting(size(8 * MIB), "32MiB", "Memory for message bodies. The rest are read back from the journal."),
});

const trace = z.strictObject({
  size: setting(size(0, GIB), "16MiB", "Memory for `waybill trace`, about 100 bytes to a message. 0 switches it off."),
});

const settingsSchema = z.strictObject({
  name: optional(name, { whenUnset: "the host's name" }, "What the broker calls itself in reports and dead messages."),
  services,
  tls: tls.prefault({}),
  ldap: ldap.prefault({}),
  accessFile: optional(
    filePath,
    { whenUnset: "`accesscontrol.properties`, if it is there" },
    "The rules of who may do what.",
  ),
  autoCreate: autoCreate.prefault({}),
  limits: limits.prefault({}),
  delivery: delivery.prefault({}),
  deadMessages: deadMessages.prefault({}),
  duplicates: duplicates.prefault({}),
  transactions: transactions.prefault({}),
  store: store.prefault({}),
  cluster: cluster.prefault({}),
  trace: trace.prefault({}),
  log: log.prefault({}),
  metrics: metrics.prefault({}),
  destinations,
  profiles,
  remotes,
  bridges,
  extraServices,
});

/** Every setting with its value: sizes in bytes, durations in milliseconds. It is also a valid `SettingsInput`. */
export type Settings = z.output<typeof settingsSchema>;
export type SettingsInput = z.input<typeof settingsSchema>;

export const knownKeys = listKeys(settingsSchema);

/** Checks the settings and fills in the defaults. `origins` says, for errors, where each key was written. */
export function resolveSettings(input: SettingsInput = {}, origins?: ReadonlyMap<string, string>): Settings {
  // Compiling a parser costs more than the one parse that it would speed up.
  const result = settingsSchema.safeParse(input, { jitless: true });
  if (result.success) {
    // Whoever sets something for a service means it to run, and must hear of it if it cannot.
    for (const [name, given] of Object.entries(input.services ?? {})) {
      if (given && given.enabled === undefined) result.data.services[name as "amqp"].enabled = true;
    }
    return result.data;
  }
  // A misspelt key is the cause of whatever else then seems to be missing.
  const { issues } = result.error;
  throw explain(issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]!, input, origins);
}

function explain(issue: z.core.$ZodIssue, input: SettingsInput, origins?: ReadonlyMap<string, string>): Error {
  let { path } = issue;
  let origin = path.map((_, i) => origins?.get(path.slice(0, i + 1).join("."))).findLast(Boolean) ?? "Settings";
  let keys = knownKeys;
  let whole = "the whole";
  const [listKey, index] = path;
  if (typeof index === "number") {
    const key = listKey as "destinations" | "profiles" | "remotes" | "bridges" | "extraServices";
    origin += `: ${entryLabel(key, index, input[key]?.[index]?.name)}`;
    keys = listKeys(findKey(knownKeys, key)!.facts!.entry!);
    path = path.slice(2);
    whole = "the entry";
  }
  if (issue.code === "unrecognized_keys") {
    const written = [...path, issue.keys[0]].join(".");
    return unknownKeyError(origin, written, nearestKey(keys, written));
  }
  const key = path.map((part) => (typeof part === "number" ? ` item ${part + 1}` : `.${String(part)}`)).join("");
  const shape =
    issue.code === "invalid_type" && issue.expected === "array" ? "a list" : "an object that holds settings";
  return settingError(
    origin,
    `${key.slice(1) || whole} ${issue.code === "custom" ? issue.message : `must be ${shape}`}.`,
  );
}
