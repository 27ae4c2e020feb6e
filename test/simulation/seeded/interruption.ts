// Ends the broker within the next few changes to its disk, so that one is under way or just done, and starts another.

import type { Ending } from "../simulated-broker.ts";
import type { Simulation } from "./simulation.ts";

export const ENDINGS: Ending[] = ["power cut", "power cut", "kill", "stop"];

export async function interrupt(simulation: Simulation): Promise<void> {
  const { random, broker } = simulation;
  let changesLeft = random.between(1, 3);
  broker.disk.onChange = () => changesLeft--;
  await broker.clock.run(random.below(150) / 100, () => changesLeft <= 0);
  await endNow(simulation);
}

export async function endNow(simulation: Simulation): Promise<void> {
  const { random, broker } = simulation;
  const ending = random.pick(ENDINGS);
  simulation.reach(`a restart after a ${ending}`);
  simulation.reach("a dropped segment", !broker.disk.paths.includes("/journal/0000000001.log"));
  await simulation.restart(ending, random.pick([0, 0, 700]));
}
