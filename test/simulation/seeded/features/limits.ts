// Destinations and the broker have limits, which are kept and are the only cause for a refusal.

import type { Part } from "../part.ts";
import { unsettled } from "../records.ts";
import type { Simulation } from "../simulation.ts";

const BEHAVIOURS = ["reject-newest", "flow-control", "remove-oldest", "remove-low-priority"] as const;
const LIMIT_EXCEEDED = "amqp:resource-limit-exceeded";

export default (simulation: Simulation): Part => {
  const { random, settings } = simulation;
  const hasLimit = ({ entry }) => entry.maxMessages !== undefined || entry.maxSize !== undefined;
  return {
    optional: true,
    reaches: ["a refusal at a limit", "a producer held back", "a consumer at its flow limit"],
    configure({ entry, kind }) {
      if (random.chance(0.05)) settings.limits = { maxMessages: 60 };
      if (random.chance(0.3)) entry.consumerFlowLimit = random.pick([1, 4]);
      if (kind === "queue" && random.chance(0.2)) entry.maxActiveConsumers = 1;
      if (random.chance(0.25)) return;
      entry.whenFull = random.pick(BEHAVIOURS);
      if (random.chance(0.7)) entry.maxMessages = random.pick([3, 15]);
      else entry.maxSize = random.pick([8000, 400_000]);
    },
    explainsRefusal(condition, destination) {
      const isFull = condition === LIMIT_EXCEEDED && (settings.limits || (destination && hasLimit(destination)));
      simulation.reach("a refusal at a limit", isFull);
      return Boolean(isFull);
    },
    onDelivery({ consumer }) {
      const { entry, consumers, isQueue } = consumer.backlog;
      // After a deadline, a consumer believes that it holds more than it does.
      if (entry.ackDeadline !== undefined) return;
      const [held, limit] = [unsettled(consumer).length + 1, Number(entry.consumerFlowLimit ?? 250_000)];
      simulation.check(held <= limit, `${consumer.name} holds ${held} messages, over its flow limit`);
      simulation.reach("a consumer at its flow limit", held === limit);
      const rival = consumers.find((other) => other !== consumer && unsettled(other).length > 0);
      if (isQueue && entry.maxActiveConsumers === 1)
        simulation.check(!rival, `${consumer.name} is served beside ${rival?.name}`);
    },
    afterStep() {
      for (const destination of simulation.destinations) {
        const { whenFull, maxMessages } = destination.entry;
        if (whenFull !== "reject-newest" || maxMessages === undefined || destination.kind !== "queue") continue;
        const messages = simulation.control(destination)?.counts().messages ?? 0;
        simulation.check(messages <= Number(maxMessages), `${destination.address} holds ${messages} messages`);
      }
      const isHeldBack = ({ link, destination }) =>
        destination?.entry.whenFull === "flow-control" && link.attached && link.credit === 0;
      simulation.reach(
        "a producer held back",
        simulation.readyClients.some(({ producers }) => producers.some(isHeldBack)),
      );
    },
  };
};
