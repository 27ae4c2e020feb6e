// A consumer is never given a message while one that should come first is waiting for it.
// Units of order have a stricter rule of their own.

import type { Part } from "../part.ts";
import { confirmation, type Delivery, LAG_MS, type Message, precedes } from "../records.ts";
import type { Simulation } from "../simulation.ts";

/** A message that falls due, or is served more slowly after releases, may be this late. */
const COARSE_TIMER_MS = 1100;

function outranks(first: Message, second: Message): boolean {
  return first.priority > second.priority || (first.priority === second.priority && precedes(first, second));
}

/** Whether the late message was there for its consumer when the early one was chosen. */
function wasWaiting({ message, previous, consumer, received }: Delivery, early: Delivery): boolean {
  const { backlog } = consumer;
  const chosenMs = early.at.ms - LAG_MS;
  // It may have been on its way to a competitor that has since left.
  if (backlog.consumers.some(({ left }) => left && left.at.ms >= chosenMs)) return false;
  if (message.unit !== undefined || (message.dueMs ?? 0) + COARSE_TIMER_MS > chosenMs) return false;
  if (previous === undefined && received.deliveryCount === 0 && message.priority === early.message.priority)
    return message.persistent === early.message.persistent;

  const delayMs = received.deliveryCount > 0 && backlog.entry.redeliveryDelay ? backlog.entry.maxRedeliveryDelay : 0;
  const returns = backlog.consumers.flatMap(({ left }) => left?.at.ms ?? []);
  if (previous) returns.push(previous.end && !previous.end.transaction ? previous.end.at.ms : Number.POSITIVE_INFINITY);
  const sinceMs = Math.max(confirmation(message)?.ms ?? Number.POSITIVE_INFINITY, ...returns);
  return sinceMs + (delayMs ? Number(delayMs) + COARSE_TIMER_MS : 0) < chosenMs;
}

export default (simulation: Simulation): Part => ({
  onDelivery(late) {
    const { message, consumer } = late;
    for (const early of consumer.deliveries) {
      if (!outranks(message, early.message) || !wasWaiting(late, early)) continue;
      const wasHidden = simulation.parts.some((part) => part.mayHaveHidden?.(consumer.backlog, early.at));
      simulation.check(wasHidden, `${consumer.name} got #${early.message.serial} before #${message.serial}`);
    }
  },
});
