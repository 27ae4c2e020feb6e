// What a link's source or target asks for.

import { NO_LOCAL_FILTER, SELECTOR_FILTER } from "../../amqp/conventions.ts";
import type { Attach, Source, Target } from "../../amqp/performatives.ts";
import { isTagged, numberOf, textOf, type Value } from "../../amqp/values.ts";
import { WaybillError } from "../../base/errors.ts";
import type { DestinationKind, Lifetime, SubscriptionName } from "../../session/session.ts";

const LIFETIMES: Readonly<Record<Lifetime, number>> = {
  close: 0x2b,
  "no-links": 0x2c,
  "no-messages": 0x2d,
  "no-links-or-messages": 0x2e,
};

/** Whoever gives one of these relies on it, and would consume what it leaves out. */
const OASIS_FILTERS = [
  { name: "amqp:sql-filter", code: 0x120 },
  { name: "amqp:properties-filter", code: 0x173 },
  { name: "amqp:application-properties-filter", code: 0x174 },
];

export function kindOf({ capabilities = [] }: Source | Target): DestinationKind | undefined {
  if (capabilities.includes("queue") || capabilities.includes("temporary-queue")) return "queue";
  return capabilities.includes("topic") || capabilities.includes("temporary-topic") ? "topic" : undefined;
}

export function lifetimeOf({ dynamicNodeProperties }: Source | Target): Lifetime {
  const policy = dynamicNodeProperties?.get("lifetime-policy");
  const found = Object.entries(LIFETIMES).find(([name, code]) =>
    isDescribedAs(policy, { name: `amqp:delete-on-${name}:list`, code }),
  );
  return (found?.[0] as Lifetime | undefined) ?? "close";
}

export function subscriptionNameOf({ name, source, desiredCapabilities }: Attach): SubscriptionName {
  return { name: name.split("|")[0]!, global: (source?.capabilities ?? desiredCapabilities ?? []).includes("global") };
}

export interface Filters {
  readonly selector: string | undefined;
  readonly noLocal: boolean;
  /** The entries to answer with, given what the source turned out to be. */
  inForce(kind: DestinationKind): ReadonlyMap<string, Value> | undefined;
}

/** A filter is known by its descriptor, under whatever key. */
export function filtersOf({ filter }: Source): Filters | WaybillError {
  const entries = [...(filter ?? [])];
  const foreign = OASIS_FILTERS.find((kind) => entries.some(([, value]) => isDescribedAs(value, kind)));
  if (foreign !== undefined) {
    const message = `The filter ${foreign.name} is not supported. Give a JMS selector, as ${SELECTOR_FILTER.name}.`;
    return new WaybillError("SELECTOR_INVALID", message);
  }
  const selectors = entries.filter(([, value]) => isDescribedAs(value, SELECTOR_FILTER));
  const noLocals = entries.filter(([, value]) => isDescribedAs(value, NO_LOCAL_FILTER));
  const texts = selectors.map(([, value]) =>
    isTagged(value) && value.type === "described" ? textOf(value.value ?? "") : undefined,
  );
  if (texts.length > 1 || texts.includes(undefined)) {
    return new WaybillError(
      "SELECTOR_INVALID",
      "The source's selector is not one string. Give a single selector, as text.",
    );
  }
  return {
    selector: texts[0],
    noLocal: noLocals.length > 0,
    inForce(kind) {
      const honoured = kind === "topic" ? [...selectors, ...noLocals] : selectors;
      return honoured.length === 0 ? undefined : new Map(honoured);
    },
  };
}

function isDescribedAs(value: Value | undefined, { name, code }: { name: string; code: number }): boolean {
  if (!isTagged(value) || value.type !== "described") return false;
  return textOf(value.descriptor) === name || numberOf(value.descriptor) === code;
}
