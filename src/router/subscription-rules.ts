// What identifies a subscription, and who may join it. A shard applies these rules, and so does a cluster's front.

import { WaybillError } from "../base/errors.ts";
import { LONGEST_NAME, TEMPORARY_PREFIX } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { Selector } from "../selector/selector.ts";
import type { SubscriptionDefinition } from "./definitions.ts";
import type { ClientDetails, ConsumerRequest, SubscriptionName } from "./shard.ts";

type SubscriptionRequest = Pick<ConsumerRequest, "address" | "subscription" | "noLocal">;

/** A durable subscription is replaced when any of these changes. */
export type Terms = Pick<SubscriptionDefinition, "topic" | "selector" | "exceptFrom" | "shared">;

export function termsOf(
  client: Pick<ClientDetails, "clientId" | "unrestricted">,
  request: SubscriptionRequest,
  selector: Selector | undefined,
): Terms {
  return {
    topic: request.address.name,
    selector: selector?.text,
    exceptFrom: request.noLocal ? client.clientId : undefined,
    shared: request.subscription.shared,
  };
}

export function isSameSubscription(definition: Terms, terms: Terms): boolean {
  return Object.entries(terms).every(([field, value]) => definition[field as keyof Terms] === value);
}

export function keyOf(
  { clientId, unrestricted }: Pick<ClientDetails, "clientId" | "unrestricted">,
  { name, global }: SubscriptionName,
  durable: boolean,
): string {
  return JSON.stringify({ name, durable, ...(!global && { clientId, unrestricted }) });
}

export function refusalOfRequest({ address, subscription }: SubscriptionRequest): WaybillError | undefined {
  const { name, durable, shared } = subscription;
  if (durable && address.name.startsWith(TEMPORARY_PREFIX)) {
    return new WaybillError("NOT_ALLOWED", "A subscription to a temporary topic cannot be durable. Use a named topic.");
  }
  if (!(durable || shared) || name.length <= LONGEST_NAME) return undefined;
  return new WaybillError("LIMIT_EXCEEDED", `A subscription's name may have ${LONGEST_NAME} characters. Shorten it.`);
}

export function refusalOfUser(
  { user }: ClientDetails,
  definition: SubscriptionDefinition,
  name: string,
): WaybillError | undefined {
  if (user.admin || user.name === definition.user) return undefined;
  return new WaybillError(
    "NOT_ALLOWED",
    `The subscription ${quote(name)} belongs to another user. Choose another name.`,
  );
}

export function refusalOfJoining(
  client: ClientDetails,
  definition: SubscriptionDefinition,
  { name, shared }: ConsumerRequest["subscription"],
): WaybillError | undefined {
  const refusal = refusalOfUser(client, definition, name);
  if (refusal !== undefined || definition.shared === shared) return refusal;
  const kind = shared ? "not shared" : "shared";
  return new WaybillError(
    "IN_USE",
    `The subscription ${quote(name)} exists, and is ${kind}. Unsubscribe it, or choose another name.`,
  );
}

export function noSuchSubscription({ name }: SubscriptionName): WaybillError {
  return new WaybillError(
    "NOT_FOUND",
    `There is no durable subscription ${quote(name)}. Check its name and the client id.`,
  );
}

export function subscriptionDeleted(): WaybillError {
  return new WaybillError("DELETED", "The subscription has been deleted. Subscribe again.");
}
