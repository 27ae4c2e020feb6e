// Browsers look at queues. They see nothing that is gone or out with a consumer, and what they see must still come.

import { isFinal, isHeld } from "../deductions.ts";
import type { Part } from "../part.ts";
import { type Backlog, type ConsumerRequest, LAG_MS } from "../records.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  function browse(backlog: Backlog): void {
    const request: ConsumerRequest = { address: backlog.destination!.address };
    simulation.each((part) => part.shapeConsumer?.(request, backlog));
    Object.assign(request, { browse: true, presettled: true });
    simulation.withAny(simulation.readyClients, (client) => client.consume(backlog, request, 20));
  }

  const queues = () => simulation.backlogs.filter(({ isQueue, lasting }) => isQueue && lasting);
  return {
    optional: true,
    reaches: ["a browsed message"],
    actions: [[2, () => simulation.withAny(queues(), browse)]],
    onSight({ consumer, previous, message, at }) {
      if (!consumer.request.browse) return;
      simulation.reach("a browsed message");
      if (previous === undefined || previous.at.ms + LAG_MS > at.ms) return;
      const isAway = isHeld(simulation, previous) || isFinal(simulation, previous);
      simulation.check(!isAway, `${consumer.name} browsed #${message.serial}, which ${previous.consumer.name} took`);
    },
  };
};
