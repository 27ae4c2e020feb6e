// Some consumers take their messages settled, and so at most once.

import type { Part } from "../part.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => ({
  optional: true,
  reaches: ["a pre-settled delivery"],
  shapeConsumer(request) {
    request.presettled = simulation.random.chance(0.08);
  },
  onDelivery: ({ received }) => simulation.reach("a pre-settled delivery", received.settled),
  excuse(message, { consumers }) {
    const mayHaveBeenOnItsWay = consumers.some(
      ({ request, left, link }) =>
        request.presettled && link.granted > 0 && left?.how === "lost" && left.at.tick > message.sent.tick,
    );
    return mayHaveBeenOnItsWay ? "pre-settled" : undefined;
  },
});
