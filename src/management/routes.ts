// Where a message goes when an operator moves or replays it.

import { textOf } from "../amqp/values.ts";
import { WaybillError } from "../base/errors.ts";
import { RESERVED_PREFIX } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { Envelope } from "../message/envelope.ts";
import { DeathProperty } from "../router/death.ts";
import { Destination } from "../router/destination.ts";
import type { Planner, Route } from "../router/operator/transfer.ts";
import { addressOf } from "../router/policy.ts";
import type { Queue } from "../router/queue.ts";
import type { Router } from "../router/router.ts";
import { parseAddress } from "../session/address.ts";
import { replyToOf } from "../session/session-producer.ts";
import { deathFact } from "./message-text.ts";
import { addressFrom, findDestination, findSubscription, SUBSCRIPTION } from "./places.ts";

const MOVE_INSTEAD = "Move it elsewhere with `waybill message move`.";
const WITHOUT_DEATH = new Map(Object.values(DeathProperty).map((name) => [name, undefined]));

export function plannerForMove(router: Router, source: Queue, to: string): { planner: Planner; address: string } {
  if (to.startsWith(SUBSCRIPTION)) return plannerForSubscription(router, source, to);
  const wanted = addressFrom(to, undefined, false);
  // In a cluster it has been found already, perhaps on another shard.
  const found = router.transitFor === undefined ? findDestination(router, to) : undefined;
  const { name } = wanted;
  const address = found?.address ?? to;
  if (name.startsWith(RESERVED_PREFIX) || (address === source.address && address.startsWith(addressOf("queue", "")))) {
    throw new WaybillError("USAGE", `Messages cannot be moved to ${quote(address)} from here. Choose another queue.`);
  }
  const deleted = new WaybillError("DELETED", `${quote(address)} has been deleted. Choose another destination.`);
  const planner: Planner = (message) => {
    const present = router.transitFor?.(wanted) ?? router.catalogue.find(found ?? wanted) ?? deleted;
    const destination = found === undefined || present === found ? present : deleted;
    return destination instanceof WaybillError ? destination : { destination, replyTo: replyToOf(message) };
  };
  return { planner, address };
}

function plannerForSubscription(router: Router, source: Queue, address: string): { planner: Planner; address: string } {
  const { queue, definition } = findSubscription(router, address);
  if (queue === source) throw new WaybillError("USAGE", "The messages are there already. Choose another subscription.");
  const destination = standInFor(queue, definition.topic);
  const deleted = new WaybillError("DELETED", `${quote(address)} has ended. Choose another destination.`);
  return {
    planner: (message) => (queue.table.dropped ? deleted : { destination, replyTo: replyToOf(message) }),
    address,
  };
}

/** A topic that feeds just one subscription, whatever its selector. */
function standInFor(queue: Queue, topic: string): Destination {
  const standIn = new Destination("topic", topic, queue.policy);
  standIn.feeds.add({ queue });
  return standIn;
}

/** A message that died in a subscription goes back to that one alone, since the others have had it. */
export function plannerForReplay({ catalogue, subscriptions, transitFor }: Router): Planner {
  const standIns = new WeakMap<Queue, Destination>();
  const originOf = (message: Envelope): Route | WaybillError => {
    const diedIn = textOf(deathFact(message, "destination"));
    const id = textOf(deathFact(message, "subscription"));
    if (diedIn === undefined) return cannotReplay("does not say where it died");
    if (deathFact(message, "truncated") === true) return cannotReplay("lost its body when it died");
    if (id !== undefined) {
      const found = subscriptions.byId.get(id);
      if (found === undefined) return cannotReplay("died in a subscription that has ended");
      if (!standIns.has(found.queue)) standIns.set(found.queue, standInFor(found.queue, found.definition.topic));
      return { destination: standIns.get(found.queue)! };
    }
    const address = parseAddress(diedIn, undefined, false);
    if (address instanceof WaybillError || address.name.startsWith(RESERVED_PREFIX)) {
      return cannotReplay(`cannot go to ${quote(diedIn)}`);
    }
    const destination = transitFor?.(address) ?? catalogue.resolve(address);
    return destination instanceof WaybillError ? destination : { destination, to: address };
  };
  return (message) => {
    const origin = originOf(message);
    if (origin instanceof WaybillError) return origin;
    return { ...origin, applicationProperties: WITHOUT_DEATH, replyTo: replyToOf(message) };
  };
}

export function diedIn(place: string): (message: Envelope) => boolean {
  const { kind, name } = addressFrom(place, undefined, true);
  const addresses = (kind === undefined ? ["queue", "topic"] : [kind]).map((one) => `/${one}/${name}`);
  return (message) => addresses.includes(textOf(deathFact(message, "destination")) ?? "");
}

function cannotReplay(problem: string): WaybillError {
  return new WaybillError("REFUSED", `A dead message ${problem}. ${MOVE_INSTEAD}`);
}
