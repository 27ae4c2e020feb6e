// What follows from the records about where a message is. Each answer is yes only when there is no doubt.

import type { Backlog, Delivery, Message, Moment } from "./records.ts";
import type { Simulation } from "./simulation.ts";

export function mayHaveLapsed(simulation: Simulation, delivery: Delivery): boolean {
  return simulation.hooks.mayHaveLapsed.some((judge) => judge(delivery));
}

/** Whether the consumer, or its transaction, still has the message. */
export function isHeld(simulation: Simulation, delivery: Delivery): boolean {
  const transaction = delivery.end?.transaction;
  if (transaction?.state === "prepared")
    return delivery.message.persistent || delivery.at.restarts === simulation.restarts;
  const isOpen = transaction?.state === "open" && simulation.now().ms < transaction.fragileFromMs;
  return (delivery.end === undefined || isOpen) && !mayHaveLapsed(simulation, delivery);
}

/** Whether the delivery took the message from its backlog for good. */
export function isFinal(simulation: Simulation, delivery: Delivery): boolean {
  const { end } = delivery;
  if (end?.transaction) return end.transaction.state === "committed";
  if (end?.how !== "accepted" && end?.how !== "rejected") return false;
  return (end.confirmed || end.at.crashes === simulation.now().crashes) && !mayHaveLapsed(simulation, delivery);
}

/** Whether the last consumer to have the message may have taken it for good. */
export function mayBeConsumed(message: Message, backlog: Backlog): boolean {
  const end = backlog.lastDelivery(message)?.end;
  return end?.how === "accepted" && end.transaction?.state !== "rolled back";
}

/** Whether the backlog must have been given the message, if the broker took it. */
export function isOwed(message: Message, backlog: Backlog): boolean {
  const { ended, certainFrom } = backlog;
  return !ended && certainFrom !== undefined && certainFrom.tick < message.sent.tick && backlog.admits(message);
}

export function excuses(simulation: Simulation, message: Message, backlog: Backlog): string[] {
  return simulation.hooks.excuse.map((excuse) => excuse(message, backlog)).filter((reason) => reason !== undefined);
}

/** Whether the message is in no consumer's hands, not dead, and has no excuse. For after the drain. */
export function isMissing(simulation: Simulation, message: Message, backlog: Backlog): boolean {
  if (!isOwed(message, backlog) || mayBeConsumed(message, backlog)) return false;
  return message.deadLetters.length === 0 && excuses(simulation, message, backlog).length === 0;
}

export function wasSeen(simulation: Simulation, message: Message): boolean {
  return message.deadLetters.length > 0 || simulation.backlogs.some(({ deliveries }) => deliveries.has(message));
}

/** Consumers that were lost may have been sent messages that they never saw. */
export function lossesSince(backlog: Backlog, moment: Moment): number {
  return backlog.consumers.filter(({ left }) => left?.how === "lost" && left.at.tick > moment.tick).length;
}
