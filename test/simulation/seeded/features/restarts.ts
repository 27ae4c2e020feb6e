// The power is cut, the process killed or the broker stopped, on a journal of small segments.

import { ENDINGS, interrupt } from "../interruption.ts";
import type { Part } from "../part.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  const { random, settings } = simulation;
  settings.store = { segmentSize: random.pick([2 ** 16, 2 ** 16, 2 ** 18]), cacheSize: "8MiB" };
  settings.autoCreate = { reapAfter: random.pick([300, 5000]) };

  return {
    reaches: [...new Set(ENDINGS)].map((ending) => `a restart after a ${ending}`).concat("a dropped segment"),
    actions: [[random.pick([0, 1, 1, 2]), () => interrupt(simulation)]],
    excuse: (message) => (!message.persistent && message.sent.restarts < simulation.restarts ? "restart" : undefined),
  };
};
