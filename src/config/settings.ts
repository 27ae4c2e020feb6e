// The one schema of the broker's settings. After a change, `npm run docs` writes the reference again.

import { z } from "zod";
import { listKeys, nearestKey, settingError, unknownKeyError } from "./setting-keys.ts";
import { boolean, duration, host, integer, oneOf, setting, size } from "./value-types.ts";

const KiB = 2 ** 10;
const MiB = 2 ** 20;
const GiB = 2 ** 30;

const amqpService = z.strictObject({
  host: setting(host, "127.0.0.1", "The address to listen on. 0.0.0.0 is every IPv4 address of this host."),
  port: setting(integer(0, 65535), 5672, "The port to listen on. 0 picks a free one."),
  maxConnections: setting(integer(1), 20_000, "The most connections open at once. Further ones are refused."),
  handshakeTimeout: setting(duration({ zero: false }), "10s", "How long a client has to finish logging in."),
  idleTimeout: setting(duration({ zero: true }), "60s", "A connection that is silent for this long ends. 0 is never."),
  allowAnonymous: setting(boolean, false, "Whether a client may connect without logging in."),
  allowPlainTextPasswords: setting(boolean, false, "Whether a password is accepted without TLS from beyond loopback."),
});

const limits = z.strictObject({
  maxMessageSize: setting(size(KiB, GiB), "70MiB", "The largest message body. A larger one is refused."),
  maxDestinations: setting(integer(1), 100_000, "The most queues and topics that may exist at once."),
});

const delivery = z.strictObject({
  maxAttempts: setting(integer(1), 10, "After this many failed deliveries a message moves to mq.sys.dmq."),
});

const store = z.strictObject({
  segmentSize: setting(size(64 * KiB, GiB), "32MiB", "The size of one journal file. Disk is freed a file at a time."),
  cacheSize: setting(size(8 * MiB), "32MiB", "Memory for message bodies. The rest are read back from the journal."),
});

const log = z.strictObject({
  level: setting(oneOf("debug", "info", "warn", "error"), "info", "The least severe entries that are written."),
  format: setting(oneOf("text", "json"), "text", "One readable line, or one JSON object, for each entry."),
});

const settingsSchema = z.strictObject({
  services: z.strictObject({ amqp: amqpService.prefault({}) }).prefault({}),
  limits: limits.prefault({}),
  delivery: delivery.prefault({}),
  store: store.prefault({}),
  log: log.prefault({}),
});

/** Every setting with its value: sizes in bytes, durations in milliseconds. It is also a valid `SettingsInput`. */
export type Settings = z.output<typeof settingsSchema>;
export type SettingsInput = z.input<typeof settingsSchema>;

export const knownKeys = listKeys(settingsSchema);

/** Checks the settings and fills in the defaults. `origins` says, for errors, where each key was written. */
export function resolveSettings(input: SettingsInput = {}, origins?: ReadonlyMap<string, string>): Settings {
  const result = settingsSchema.safeParse(input);
  if (result.success) return result.data;

  const issue = result.error.issues[0]!;
  const key = issue.path.join(".");
  const origin = origins?.get(key) ?? "Settings";
  if (issue.code === "unrecognized_keys") {
    const written = [...issue.path, issue.keys[0]].join(".");
    throw unknownKeyError(origin, written, nearestKey(knownKeys, written));
  }
  const problem = issue.code === "custom" ? issue.message : "must be an object that holds settings";
  throw settingError(origin, `${key || "the whole"} ${problem}.`);
}
