// Subscriptions, durable or not.

import { WaybillError } from "../../base/errors.ts";
import { isPattern } from "../../base/name-pattern.ts";
import { counted, quote } from "../../base/text.ts";
import { deleteWithReports } from "../../router/control.ts";
import { type SubscriptionDefinition, subscriptionIdOf } from "../../router/definitions.ts";
import { holdingsOf } from "../../router/operator/figures.ts";
import { addressOf } from "../../router/policy.ts";
import type { Router } from "../../router/router.ts";
import { keyOf, refusalOfRequest, termsOf } from "../../router/subscription-rules.ts";
import type { Subscription } from "../../router/subscriptions.ts";
import { compileSelector } from "../../selector/selector.ts";
import type { Checked, HandlersOf } from "../host.ts";
import { pageOf, type SortKey, searchFor } from "../paging.ts";
import { addressFrom, findDestination, findSubscription, namesOf, titleOf } from "../places.ts";
import { planPurge } from "./destinations.ts";

export const subscriptionHandlers: HandlersOf<"subscription"> = {
  "subscription.list"(input, { router }) {
    const matches = searchFor(input.search);
    // The feeds of a topic are subscriptions.
    const subscriptions =
      input.topic === undefined
        ? router.subscriptions.byId.values()
        : (findDestination(router, input.topic, "topic").feeds as Set<Subscription>);
    return pageOf(router.clock, subscriptions, input, {
      keyOf(subscription) {
        const { definition } = subscription;
        const { name = "", clientId } = namesOf(subscription);
        return matches(definition.topic, name, clientId)
          ? subscriptionKey({ topic: definition.topic, name, id: subscriptionIdOf(definition) })
          : undefined;
      },
      describe: (subscription) => describe(router, subscription),
    });
  },

  "subscription.show": ({ id }, { router }) => describe(router, findSubscription(router, id)),

  "subscription.create"(input, { router }) {
    const definition = definitionFrom(input, router.uniqueName());
    if (!isPattern(definition.topic)) findDestination(router, input.topic, "topic");
    if (router.subscriptions.withKey(definition.key)) throw nameTaken(input.name);
    router.subscriptions.install(definition);
    return created(definition);
  },

  "subscription.purge"({ id }, { router }) {
    const { queue } = findSubscription(router, id);
    return planPurge(router, [queue], titleOf(queue));
  },

  "subscription.delete"({ id }, { router }) {
    const subscription = findSubscription(router, id);
    const { queue } = subscription;
    const what = `${titleOf(queue)} with ${counted(queue.messages, "message")}`;
    return {
      warning: () => `This deletes ${what}, and sends away ${counted(queue.consumerCount, "consumer")}.`,
      async run() {
        const error = new WaybillError("DELETED", "An operator has deleted the subscription. Subscribe again.");
        await deleteWithReports(queue, () => router.subscriptions.end(subscription, error));
        return { done: `Deleted ${what}.` };
      },
    };
  },
};

export function subscriptionKey(of: { topic: string; name?: string | undefined; id: string }): SortKey {
  return [0, `${of.topic}\0${of.name ?? ""}\0${of.id}`];
}

function describe({ subscriptions }: Router, subscription: Subscription) {
  const { definition, queue } = subscription;
  const { topic, shared, selector } = definition;
  const facts = { user: subscriptions.ownerOf(subscription), durable: queue.table.durable, shared, selector };
  return { id: subscriptionIdOf(definition), topic, ...namesOf(subscription), ...facts, ...holdingsOf([queue]) };
}

export function definitionFrom(input: Checked<"subscription.create">, serial: string): SubscriptionDefinition {
  const { name, clientId, owner = "", shared = false, noLocal = false } = input;
  const address = addressFrom(input.topic, "topic", true);
  if (clientId === undefined && (noLocal || !shared)) {
    const remedy = noLocal ? "Give --client-id." : "Give --client-id, or --shared.";
    throw new WaybillError("USAGE", `A subscription that is not shared, or is no-local, needs a client id. ${remedy}`);
  }
  const subscription = { name, durable: true, shared, global: clientId === undefined };
  const client = { clientId: clientId ?? "", unrestricted: false };
  const request = { address, subscription, noLocal };
  const refusal = refusalOfRequest(request);
  if (refusal !== undefined) throw refusal;
  const terms = termsOf(client, request, compileSelector(input.selector ?? ""));
  return { type: "subscription", key: keyOf(client, subscription, true), user: owner, ...terms, serial };
}

export function nameTaken(name: string): WaybillError {
  return new WaybillError("IN_USE", `The subscription ${quote(name)} exists. Delete it, or choose another name.`);
}

export function created(definition: SubscriptionDefinition) {
  const id = subscriptionIdOf(definition);
  return { done: `Created /subscription/${id} of ${quote(addressOf("topic", definition.topic))}.`, id };
}
