// The entries of `remotes`: local names for destinations on other brokers.

import { z } from "zod";
import { messageOf } from "../base/errors.ts";
import { BROKERS_PREFIXES, nameProblem } from "../base/name-pattern.ts";
import { formatDuration } from "../base/units.ts";
import { DEFAULT_RETRY } from "../forwarding/backoff.ts";
import { QUALITIES } from "../forwarding/quality.ts";
import type { Login } from "../forwarding/remote.ts";
import { parseRemoteUrl, type RemoteUrl } from "../forwarding/remote-url.ts";
import { secret } from "./security-settings.ts";
import {
  boolean,
  decimal,
  distinct,
  duration,
  entryList,
  filePath,
  NONE,
  name,
  oneOf,
  optional,
  required,
  setting,
  size,
} from "./value-types.ts";

const wait = duration({ zero: false });

export const retryKeys = {
  retryDelay: setting(wait, formatDuration(DEFAULT_RETRY.retryDelay), "The wait after a first failure."),
  retryMultiplier: setting(
    decimal(1),
    DEFAULT_RETRY.retryMultiplier,
    "Each further failure multiplies the wait by this.",
  ),
  maxRetryDelay: setting(wait, formatDuration(DEFAULT_RETRY.maxRetryDelay), "The longest that the wait becomes."),
};

export const loginKeys = {
  password: optional(secret, { whenUnset: "the URL's" }, "The password, as it is."),
  passwordFile: optional(filePath, NONE, "A file that holds the password."),
  allowPlainTextPassword: setting(
    boolean,
    false,
    "Whether the password may cross a network with neither TLS nor SCRAM.",
  ),
  caFile: optional(filePath, { whenUnset: "Node's authorities" }, "The certificates to trust under TLS, in PEM."),
  certFile: optional(filePath, NONE, "This broker's client certificate, in PEM."),
  keyFile: optional(filePath, { whenUnset: "in `certFile`" }, "The private key of that certificate."),
};

const keys = z.strictObject({
  name: required(name, "The local name, to which clients send."),
  url: required(
    secret,
    "`amqp://user:password@host:port/address`, or `amqps://`. A topic's address begins with `topic/`.",
  ),
  ...loginKeys,
  quality: setting(
    oneOf(...QUALITIES),
    "exactly-once",
    "What holds for a message whose link is lost before the answer.",
  ),
  nonPersistentQuality: optional(oneOf(...QUALITIES), { whenUnset: "`quality`" }, "The same, for non-persistent ones."),
  ...retryKeys,
  whenFarFull: setting(
    oneOf("wait", "give-up"),
    "wait",
    "Whether a message waits for a far destination that is full or paused, or is undeliverable.",
  ),
  whenExpired: setting(
    oneOf("discard", "log", "redirect", "always-forward"),
    "discard",
    "What becomes of a message that expires before it is forwarded.",
  ),
  errorQueue: optional(name, { whenUnset: "mq.sys.dmq" }, "Where a message that has expired is redirected to."),
  timeToLive: optional(wait, { whenUnset: "for ever" }, "How long a message that has no expiry of its own may wait."),
  knowsSegments: setting(boolean, true, "If not, segments and groups go with an MQMDE before their data."),
  maxMessageSize: optional(
    size(64),
    { whenUnset: "what the far side says" },
    "The largest body to send. Larger ones are split, if they allow it.",
  ),
});

type Entry = z.output<typeof keys>;

export const remoteEntry = keys.superRefine((entry, context) => {
  const [key, message] = findProblem(entry) ?? [];
  if (key) context.addIssue({ code: "custom", path: [key], message });
});

function findProblem(entry: Entry): [key: keyof Entry, problem: string] | undefined {
  for (const key of ["name", "errorQueue"] as const) {
    const problem = entry[key] === undefined ? undefined : queueNameProblem(entry[key]);
    if (problem !== undefined) return [key, `is not valid. ${problem}`];
  }
  let url: RemoteUrl;
  try {
    url = parseRemoteUrl(entry.url);
  } catch (error) {
    return ["url", `is not valid. ${messageOf(error).replace(/\.$/, "")}`];
  }
  if (entry.errorQueue === entry.name) return ["errorQueue", "is the remote destination itself. Name another queue"];
  if (entry.errorQueue && entry.whenExpired !== "redirect")
    return ["errorQueue", "is used only if whenExpired is redirect. Set that, or remove this"];
  return loginProblem(entry, url, "url");
}

export function loginProblem<UrlKey>(
  entry: Login,
  url: RemoteUrl,
  urlKey: UrlKey,
): [keyof Login | UrlKey, string] | undefined {
  const { secure, user, password } = url.broker;
  const passwords = [password, entry.password, entry.passwordFile].filter((given) => given !== undefined).length;
  const forTls = (["caFile", "certFile", "keyFile"] as const).find((key) => entry[key] !== undefined);
  if (passwords > 1) return [entry.passwordFile ? "passwordFile" : "password", "is a second password. Give only one"];
  if (passwords > 0 && user === undefined) return [urlKey, "names no user for the password. Write amqp://user@host"];
  if (forTls && !secure) return [forTls, "is for TLS. Begin the URL with amqps://"];
  if (entry.keyFile && !entry.certFile) return ["keyFile", "needs its certificate. Give certFile too"];
  return undefined;
}

function queueNameProblem(text: string): string | undefined {
  const prefix = [...BROKERS_PREFIXES, "/queue/", "/topic/"].find((kept) => text.startsWith(kept));
  return prefix === undefined ? nameProblem(text, false) : `Use a name that does not begin with ${prefix}`;
}

export const remotes = entryList(
  keys,
  z.array(remoteEntry).superRefine(distinct(({ name }) => name, "name")),
  "Local names for queues and topics on other brokers. See [forwarding](forwarding.md).",
);
