// The entries of `bridges`: each takes messages from one destination and sends them to another, on any brokers.

import { z } from "zod";
import { messageOf } from "../base/errors.ts";
import { nameProblem } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import { endOf, isFar, localAddressOf } from "../forwarding/bridges/definition.ts";
import { QUALITIES } from "../forwarding/quality.ts";
import { DEAD_MESSAGE_QUEUE } from "../router/death.ts";
import { compileSelector } from "../selector/selector.ts";
import { loginKeys, loginProblem, retryKeys } from "./remote-settings.ts";
import { secret } from "./security-settings.ts";
import { settingError } from "./setting-keys.ts";
import { boolean, distinct, entryList, NONE, name, oneOf, optional, required, setting } from "./value-types.ts";

const LONGEST_NAME = 100;
const THIS_BROKER = { whenUnset: "the URL, or this broker" };
const text = {
  ...name,
  form: "a JMS selector",
  accepts: (value: unknown): value is string => typeof value === "string",
};

const keys = z.strictObject({
  name: required(name, "What it is called, also by a subscription that it makes."),
  source: required(secret, "An address, `amqp://user:password@host:port/address`, or `object:NAME`."),
  target: required(secret, "In the same forms."),
  sourceFactory: optional(name, THIS_BROKER, "The object that leads to the source's broker."),
  targetFactory: optional(name, THIS_BROKER, "The object that leads to the target's broker."),
  selector: optional(text, { whenUnset: "every message" }, "Which messages cross."),
  quality: setting(oneOf(...QUALITIES), "exactly-once", "If the brokers cannot give it, nothing crosses."),
  allowDegrade: setting(boolean, false, "Whether it then makes do with at-least-once."),
  sourceIdsAreUnique: setting(boolean, false, "Says that no two messages of the source have the same message-id."),
  targetDetectsDuplicates: setting(
    boolean,
    false,
    "Says that the target drops repeats by `_AMQ_DUPL_ID`, as Artemis can.",
  ),
  durable: setting(boolean, true, "Whether a topic's messages are collected while the bridge is down."),
  paused: setting(boolean, false, "Whether it starts paused."),
  shard: optional(name, NONE, "Where it runs in a cluster, which needs this in its settings."),
  ...loginKeys,
  ...retryKeys,
});

type Entry = z.output<typeof keys>;
type Problem = [key: keyof Entry, problem: string];

export const bridgeEntry = keys.superRefine((entry, context) => {
  const [key, message] = findProblem(entry) ?? [];
  if (key) context.addIssue({ code: "custom", path: [key], message });
});

function findProblem(entry: Entry): Problem | undefined {
  if (entry.name.length > LONGEST_NAME || entry.name.includes("|") || nameProblem(entry.name, false)) {
    return ["name", `is not valid. Use up to ${LONGEST_NAME} printable characters, without ?, *, > or |`];
  }
  const unread = problemOfEnd(entry, "target") ?? problemOfEnd(entry, "source");
  if (unread) return unread;
  const [source, target] = [endOf(entry, "source"), endOf(entry, "target")];
  if (source.label === target.label) return ["target", "is the same as the source. Change one of them"];
  const forUrls = (Object.keys(loginKeys) as (keyof Entry)[]).find((key) => entry[key]);
  if (forUrls && !source.url && !target.url) return [forUrls, "is for an end that is a URL. Remove it"];
  if (source.url && target.url && (entry.password ?? entry.passwordFile)) {
    return [forUrls!, "would go to both brokers. Put each password in its URL, or give one end a factory"];
  }
  const [side, { url }] =
    target.url?.broker.secure || !source.url ? (["target", target] as const) : (["source", source] as const);
  // Another broker's selectors may have a wider syntax.
  const selector = isFar(source) ? "" : (entry.selector ?? "");
  return (url && loginProblem(entry, url, side)) ?? attempt("selector", () => compileSelector(selector));
}

function problemOfEnd(entry: Entry, side: "source" | "target"): Problem | undefined {
  return attempt(side, () => {
    const end = endOf(entry, side);
    if (end.url && end.factory) throw new Error(`It is a URL, so remove ${side}Factory`);
    if (isFar(end) || end.isObject) return;
    // A forwarder would drop a dead message that its target refuses.
    if (localAddressOf(end, side).name === DEAD_MESSAGE_QUEUE && isFar(endOf(entry, "target")))
      throw new Error("Bridge dead messages to a local queue, and that queue to the other broker");
  });
}

function attempt(key: keyof Entry, check: () => unknown): Problem | undefined {
  try {
    check();
    return undefined;
  } catch (error) {
    return [key, `is not valid. ${messageOf(error).replace(/\.$/, "")}`];
  }
}

/** Throws for a bridge that no shard of a cluster would run. */
export function requireShards(entries: readonly Entry[]): void {
  const stray = entries.find(({ shard }) => shard === undefined);
  if (stray !== undefined)
    throw settingError(`The bridge ${quote(stray.name)}`, "in a cluster it needs a shard to run on. Give it one.");
}

export const bridges = entryList(
  keys,
  z.array(bridgeEntry).superRefine(distinct(({ name }) => name, "name")),
  "Each takes messages from one destination to another, on any AMQP 1.0 brokers. See [bridges](forwarding.md#bridges).",
);
