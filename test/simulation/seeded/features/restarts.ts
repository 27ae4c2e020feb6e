// The power is cut, the process killed or the broker stopped, on a journal of small segments.

import { ENDINGS, endNow, interrupt } from "../interruption.ts";
import type { Part } from "../part.ts";
import type { Simulation } from "../simulation.ts";

const UPKEEP_CHANGES = [
  /create .*checkpoint/,
  /rename .*checkpoint/,
  /rename .*spare/,
  /(create|rename) .journal.*log/,
];

export default (simulation: Simulation): Part => {
  const { random, settings } = simulation;
  settings.store = { segmentSize: random.pick([2 ** 16, 2 ** 16, 2 ** 18]), cacheSize: "8MiB" };
  settings.autoCreate = { reapAfter: random.pick([300, 5000]) };

  /** What a client has just been told must already be safe. */
  function endAtNextWord(): void {
    const spring = () => {
      simulation.reach("an end just as a client heard something");
      return endNow(simulation);
    };
    simulation.ambush = { isDue: (clientsHaveHeard) => clientsHaveHeard, spring };
  }

  /** Checkpoints and drops take a few milliseconds of a run, so a blind cut seldom meets one. */
  function endDuringUpkeep(): void {
    const wanted = random.pick(UPKEEP_CHANGES);
    let hasBegun = false;
    simulation.broker.disk.onChange = (operation, path) => {
      hasBegun ||= wanted.test(`${operation} ${path}`);
    };
    const spring = () => {
      simulation.reach(`an end after ${wanted.source}`);
      return random.chance(0.5) ? endNow(simulation) : interrupt(simulation);
    };
    simulation.ambush = { isDue: () => hasBegun, spring };
  }

  return {
    reaches: [
      ...[...new Set(ENDINGS)].map((ending) => `a restart after a ${ending}`),
      ...UPKEEP_CHANGES.map(({ source }) => `an end after ${source}`),
      "an end just as a client heard something",
      "a dropped segment",
    ],
    actions: [
      [random.pick([0, 1, 1, 2]), () => interrupt(simulation)],
      [random.pick([0, 1, 2]), () => simulation.ambush ?? (random.chance(0.4) ? endAtNextWord() : endDuringUpkeep())],
    ],
    excuse: (message) => (!message.persistent && message.sent.restarts < simulation.restarts ? "restart" : undefined),
  };
};
