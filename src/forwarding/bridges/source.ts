// Where a bridge's messages wait in this broker: a queue, the bridge's own subscription, or its own queue of what it has
// pulled from another broker.

import { WaybillError } from "../../base/errors.ts";
import { isPattern, RESERVED_PREFIX } from "../../base/name-pattern.ts";
import { counted, quote } from "../../base/text.ts";
import type { Client } from "../../router/client.ts";
import { subscriptionIdOf } from "../../router/definitions.ts";
import { consumedElsewhere } from "../../router/outbound.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import type { Address, ClientDetails } from "../../router/shard.ts";
import { isSameSubscription, keyOf, termsOf } from "../../router/subscription-rules.ts";
import type { Subscription } from "../../router/subscriptions.ts";
import { compileSelector, type Selector } from "../../selector/selector.ts";
import type { BridgeDefinition } from "./definition.ts";

export const RELAY_PREFIX = `${RESERVED_PREFIX}bridge.`;

export interface Source {
  readonly queue: Queue;
  /** Still to be applied to what the queue holds. */
  readonly selector: Selector | undefined;
}

/** No user of the broker can have this name, or so come by the bridge's subscription. */
export function identityOf(name: string, onReplaced: ClientDetails["onReplaced"] = () => {}): ClientDetails {
  const id = RELAY_PREFIX + name;
  const rights = { rivals: "allow", unrestricted: true, sharable: false } as const;
  return { user: { name: id, admin: false }, clientId: id, service: "forwarding", ...rights, onReplaced };
}

export function subscriptionOf({ subscriptions }: Router, name: string): Subscription | undefined {
  return subscriptions.withKey(keyOf(identityOf(name), { name, global: false }, true));
}

/** Throws if there can be no such source. */
export function openLocalSource(
  router: Router,
  client: Client,
  address: Address,
  definition: BridgeDefinition,
): Source {
  const selector = compileSelector(definition.selector ?? "");
  const destination = isPattern(address.name) ? undefined : router.catalogue.resolve(address);
  if (destination instanceof WaybillError) throw destination;
  if (destination?.policy.outbound !== undefined) throw consumedElsewhere(address.name);
  if (destination?.kind === "queue") return { queue: destination.queues[0]!, selector };

  const { name, durable } = definition;
  const subscription = { name, durable, global: false, shared: false };
  const request = { address, subscription, selector: undefined, newKind: undefined, browse: false, noLocal: false };
  const earlier = subscriptionOf(router, name);
  // Subscribing on other terms would drop what has been collected.
  if (
    earlier?.queue.isEmpty === false &&
    !isSameSubscription(earlier.definition, termsOf(client.details, request, selector))
  ) {
    const id = subscriptionIdOf(earlier.definition);
    const problem = `Its subscription holds ${counted(earlier.queue.messages, "message")} of ${quote(earlier.definition.topic)}, on earlier terms.`;
    throw new WaybillError(
      "IN_USE",
      `${problem} Change it back until they have gone, or run \`waybill subscription delete ${id}\`.`,
    );
  }
  const queue = router.subscriptions.subscribe(client.details, request, selector);
  if (queue instanceof WaybillError) throw queue;
  return { queue, selector: undefined };
}
