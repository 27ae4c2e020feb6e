// The seeded simulation of a cluster, and the proof that its audit can fail.

import { expect, test } from "vitest";
import { describeFailure } from "../seeded/report.ts";
import { FAULTS } from "./seeded/faults.ts";
import { ClusterSimulation } from "./seeded/simulation.ts";

const SEEDS = 8;
const SITUATIONS = [
  "a numbered send in doubt",
  "a commit in doubt",
  "a write that an epoch refused",
  "a marked repeat",
  "a member that has joined",
  "a member that has drained and gone",
];

test(`${SEEDS} seeds keep every promise through every fault, and a seed has one history`, async () => {
  const runs = [];
  for (let seed = 1; seed <= SEEDS; seed++) runs.push(await new ClusterSimulation(seed).run());
  expect(runs.flatMap((run, i) => (run.violations.length > 0 ? describeFailure(i + 1, run, true) : []))).toEqual([]);
  const missed = [...Object.keys(FAULTS), ...SITUATIONS].filter(
    (what) => !runs.some(({ reached }) => reached.has(what)),
  );
  expect(missed).toEqual([]);
  expect((await new ClusterSimulation(1).run()).trace).toEqual(runs[0].trace);
});

test("the audit catches deliveries that are not recorded", async () => {
  const forget = ({ router }) => {
    router.store.tables.setDeliveredMark = (table, deliveredMark) => Object.assign(table, { deliveredMark });
  };
  const sabotage = ({ nodes }) => {
    for (const { view } of nodes) {
      view.local.forEach(forget);
      view.watch({ onShardOpened: forget });
    }
  };
  let violations = [];
  for (let seed = 2; seed < 20 && violations.length === 0; seed++) {
    ({ violations } = await new ClusterSimulation(seed, sabotage).run());
  }
  expect(violations[0]).toMatch(/came again unmarked/);
});
