// Some destinations take back what a consumer has held for too long.

import type { Part } from "../part.ts";
import { LAG_MS } from "../records.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => ({
  optional: true,
  reaches: ["a message taken back at its deadline"],
  configure({ entry }) {
    if (simulation.random.chance(0.4)) entry.ackDeadline = simulation.random.pick([300, 1000]);
  },
  // One overdue message can take the consumer's others with it.
  mayHaveLapsed({ consumer, at, end }) {
    const deadlineMs = consumer.backlog.entry.ackDeadline;
    if (deadlineMs === undefined) return false;
    const untilMs = (end?.at ?? simulation.now()).ms;
    return consumer.deliveries.some((other) => {
      const heldUntilMs = Math.min(untilMs, other.end?.at.ms ?? untilMs);
      return heldUntilMs + LAG_MS >= Math.max(at.ms, other.at.ms + Number(deadlineMs));
    });
  },
  onDelivery: ({ previous }) => simulation.reach("a message taken back at its deadline", previous && !previous.end),
});
