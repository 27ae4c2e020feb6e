// The counts that the broker reports are what consumers can really drain.

import type { Part } from "../part.ts";
import type { Backlog, Destination, Moment } from "../records.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  const reported = new Map<Destination, number>();
  let counted: Moment;

  function drained(backlogs: Backlog[], destination: Destination): number {
    const all = backlogs.flatMap(({ deliveries }) => [...deliveries.values()]).map((list) => list.at(-1)!);
    return all.filter(({ at, message }) => at.tick > counted.tick && message.destination === destination).length;
  }

  return {
    reaches: ["a backlog counted"],

    beforeDraining() {
      counted = simulation.now();
      for (const destination of simulation.destinations) {
        if (!destination.deleted) reported.set(destination, simulation.control(destination)?.counts().messages ?? 0);
      }
    },

    audit() {
      for (const [destination, count] of reported) {
        const own = simulation.backlogs.filter((backlog) => backlog.destination === destination);
        const found = drained(own, destination);
        simulation.check(count === found, `${destination.address} counted ${count} messages and gave ${found}`);
        simulation.reach("a backlog counted", count > 0);
        const { messages = 0, bytes = 0, parked = 0 } = simulation.control(destination)?.counts() ?? {};
        const left = `${messages} messages, ${bytes} bytes and ${parked} parked`;
        simulation.check(messages === 0 && bytes === 0 && parked === 0, `${destination.address} still counts ${left}`);
      }
    },
  };
};
