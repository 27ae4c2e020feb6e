// Senders choose priorities, and some destinations overrule them. The rule on order does the checking.

import type { Part } from "../part.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => ({
  optional: true,
  reaches: ["a message that overtook by priority"],
  configure({ entry }) {
    if (simulation.random.chance(0.1)) entry.overridePriority = simulation.random.below(10);
  },
  shapeMessage(message) {
    message.parts.priority = simulation.random.pick([undefined, undefined, 0, 4, 7, 9, 200]);
    message.priority = Number(message.destination.entry.overridePriority ?? Math.min(9, message.parts.priority ?? 4));
  },
  onDelivery({ message, consumer, previous }) {
    const overtakes = ({ message: other }) => other.serial > message.serial && other.priority > message.priority;
    simulation.reach("a message that overtook by priority", !previous && consumer.deliveries.some(overtakes));
  },
});
