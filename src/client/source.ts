// What a consumer asks of the broker, in the forms that Qpid JMS uses, and whether the broker granted it.

import { NO_LOCAL_FILTER, OUTCOMES, SELECTOR_FILTER } from "../amqp/conventions.ts";
import { Capability, LinkProperty } from "../amqp/extensions.ts";
import type { LinkOptions } from "../amqp/link.ts";
import { SenderSettleMode, type Source } from "../amqp/performatives.ts";
import { scalar, type Value } from "../amqp/values.ts";
import { WaybillError } from "../base/errors.ts";
import { check, flag, type Rules, rule, text, wholeNumber } from "./checks.ts";
import type { ConsumerOptions } from "./consumer-types.ts";
import { FAILED } from "./delivery.ts";
import { type Destination, terminusOf } from "./destination.ts";
import { unsupported } from "./failures.ts";
import type { Line } from "./line.ts";
import { abortSignal, duration, PREFETCH_RULES } from "./options.ts";

export type SourceOptions = ConsumerOptions & { readonly browse?: boolean };

const SELECTOR = scalar("ulong", BigInt(SELECTOR_FILTER.code));
const NO_LOCAL = scalar("ulong", BigInt(NO_LOCAL_FILTER.code));
const DURABLE = { durable: 2, expiryPolicy: "never", distributionMode: "copy" };

const subscriptionName = rule("a name without |", (value) => text.accepts(value) && !String(value).includes("|"));

export const CONSUMER_RULES: Rules<ConsumerOptions> = {
  selector: rule("a string", (value) => typeof value === "string"),
  subscription: subscriptionName,
  durable: flag,
  shared: flag,
  noLocal: flag,
  limit: rule("a whole number from 1", (value) => value === Number.POSITIVE_INFINITY || wholeNumber(1).accepts(value)),
  ...PREFETCH_RULES,
  redeliveryDelayMs: duration,
  signal: abortSignal,
};

export function checkConsumerOptions(options: ConsumerOptions, clientId: string | undefined): void {
  check(options, CONSUMER_RULES, "The consumer");
  const { subscription, shared, durable } = options;
  const refuse = (message: string): never => {
    throw new WaybillError("USAGE", message);
  };
  if (subscription === undefined) {
    if (shared || durable) refuse("A shared or durable subscription needs a name. Give the option subscription.");
  } else if (!shared) {
    if (durable === false) refuse("A named subscription must be durable or shared. Leave its name out, or share it.");
    if (clientId === undefined) refuse("A durable subscription needs an owner. Connect with a clientId, or share it.");
  }
}

export function isDurable({ subscription, durable = true }: ConsumerOptions): boolean {
  return subscription !== undefined && durable;
}

/** A broker reads the subscription's name from the link's, up to any `|`. */
export function linkNameOf(options: ConsumerOptions, line: Line, serial: number): string {
  const { subscription, shared } = options;
  if (subscription === undefined) return line.newName();
  const marks = [line.settings.clientId === undefined && "global", !isDurable(options) && "volatile"];
  return shared ? `${subscription}|${marks.filter(Boolean).join("-")}${serial}` : subscription;
}

export function linkOptionsOf(destination: Destination, options: SourceOptions, line: Line): LinkOptions {
  const { subscription, shared, browse } = options;
  const { address, capabilities = subscription === undefined ? undefined : ["topic"] } = terminusOf(destination);
  if (shared && !line.latest.offers("SHARED-SUBS")) throw unsupported("shared subscriptions");
  // It agrees to browse and then delivers, which counts towards the limit at which it drops a message.
  if (browse && line.latest.product === "RabbitMQ") throw unsupported("browsing");
  if (shared) capabilities!.push("shared", ...(line.settings.clientId === undefined ? ["global"] : []));
  const source = sourceOf({ address, capabilities }, options, isDurable(options));
  // A broker that took a browser for a consumer would destroy whatever it sent settled.
  const settled = browse && line.latest.offers(Capability.numberedLinks);
  const senderSettleMode = SenderSettleMode[settled ? "settled" : "unsettled"];
  return { source, target: { kind: "target" }, senderSettleMode, properties: propertiesOf(options, line) };
}

export function sourceOf(
  terminus: Pick<Source, "address" | "capabilities">,
  options: SourceOptions,
  durable: boolean,
): Source {
  const { selector, noLocal, browse } = options;
  const filter = new Map<string, Value>();
  if (selector?.trim()) filter.set("jms-selector", { type: "described", descriptor: SELECTOR, value: selector });
  if (noLocal) filter.set("no-local", { type: "described", descriptor: NO_LOCAL, value: "NoLocalFilter{}" });
  return {
    kind: "source",
    ...terminus,
    filter: filter.size > 0 ? filter : undefined,
    outcomes: OUTCOMES,
    defaultOutcome: FAILED as Source["defaultOutcome"],
    ...(durable && DURABLE),
    ...(browse && { distributionMode: "copy" }),
  };
}

function propertiesOf(options: SourceOptions, line: Line): LinkOptions["properties"] {
  const delayMs = options.redeliveryDelayMs ?? line.settings.redeliveryDelayMs;
  if (!delayMs || options.browse) return undefined;
  if (!line.latest.offers(Capability.redeliveryDelay)) throw unsupported("a consumer's own redelivery delay");
  return new Map([[LinkProperty.redeliveryDelay, scalar("ulong", BigInt(delayMs))]]);
}

/** A broker leaves out of its answer what it will not do. */
export function shortfallOf(granted: Source, { selector, browse }: SourceOptions): WaybillError | undefined {
  if (selector?.trim() && !granted.filter?.has("jms-selector")) return unsupported("selectors on this destination");
  if (browse && granted.distributionMode !== "copy") return unsupported("browsing");
  return undefined;
}
