// Memory runs short for a while, which holds producers back and then refuses them, but loses nothing.

import type { Part } from "../part.ts";
import type { Simulation } from "../simulation.ts";

export default (simulation: Simulation): Part => {
  const { random } = simulation;
  let hasBeenRed = false;

  async function squeeze(): Promise<void> {
    const { broker } = simulation;
    broker.memoryShare = random.pick([0.1, 0.1, 0.85, 0.95, 0.99]);
    hasBeenRed ||= broker.memoryShare === 0.99;
    simulation.note(`memory in use: ${broker.memoryShare}`);
    await broker.run(broker.memoryShare === 0.99 ? random.pick([1100, 7100]) : 1100);
    simulation.reach(`the state ${broker.core.store.pressure.state}`);
  }

  return {
    optional: true,
    reaches: ["green", "yellow", "orange", "red"].map((state) => `the state ${state}`),
    actions: [[random.below(2), squeeze]],
    explainsRefusal: (condition) => hasBeenRed && condition === "amqp:resource-limit-exceeded",
    calmDown() {
      simulation.broker.memoryShare = 0;
    },
  };
};
