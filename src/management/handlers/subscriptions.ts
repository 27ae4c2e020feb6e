// Subscriptions, durable or not.

import { WaybillError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { subscriptionIdOf } from "../../router/definitions.ts";
import { holdingsOf } from "../../router/operator/figures.ts";
import type { Subscription } from "../../router/subscriptions.ts";
import type { HandlersOf } from "../host.ts";
import { pageOf, searchFor } from "../paging.ts";
import { findDestination, findSubscription, namesOf, titleOf } from "../places.ts";
import { planPurge } from "./destinations.ts";

export const subscriptionHandlers: HandlersOf<"subscription"> = {
  "subscription.list"(input, { router }) {
    const matches = searchFor(input.search);
    const feeds = input.topic === undefined ? undefined : findDestination(router, input.topic, "topic").feeds;
    return pageOf(router.clock, router.subscriptions.byId.values(), input, {
      keyOf(subscription) {
        const { definition } = subscription;
        const { name = "", clientId } = namesOf(subscription);
        const isShown = (feeds?.has(subscription) ?? true) && matches(definition.topic, name, clientId);
        return isShown ? [0, `${definition.topic}\0${name}\0${subscriptionIdOf(definition)}`] : undefined;
      },
      describe,
    });
  },

  "subscription.show": ({ id }, { router }) => describe(findSubscription(router, id)),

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
      run() {
        const error = new WaybillError("DELETED", "An operator has deleted the subscription. Subscribe again.");
        router.subscriptions.end(subscription, error);
        return { done: `Deleted ${what}.` };
      },
    };
  },
};

function describe(subscription: Subscription) {
  const { definition, queue } = subscription;
  const { topic, user, shared, selector } = definition;
  const facts = { user, durable: queue.table.durable, shared, selector };
  return { id: subscriptionIdOf(definition), topic, ...namesOf(subscription), ...facts, ...holdingsOf([queue]) };
}
