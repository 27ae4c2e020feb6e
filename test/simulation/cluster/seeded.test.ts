// The seeded simulation of a cluster, and the proof that its audit can fail.

import { expect, test } from "vitest";
import { describeFailure } from "../seeded/report.ts";
import { FAULTS } from "./seeded/faults.ts";
import { ClusterSimulation } from "./seeded/simulation.ts";

const SEEDS = 4;
const MOST_SEEDS = 40;
const SITUATIONS = [
  "a numbered send in doubt",
  "a resend with a duplicate id",
  "a commit in doubt",
  "a write that an epoch refused",
  "a marked repeat",
  "a member that has joined",
  "a member that has drained and gone",
];

test(`${SEEDS} seeds, or as many as it takes to meet every fault, keep every promise`, async () => {
  const missed = new Set([...Object.keys(FAULTS), ...SITUATIONS]);
  for (let seed = 1; seed <= SEEDS || (missed.size > 0 && seed <= MOST_SEEDS); seed++) {
    const run = await new ClusterSimulation(seed, { isTraced: true }).run();
    expect(run.violations, describeFailure(seed, run, true)).toEqual([]);
    for (const situation of run.reached) missed.delete(situation);
    if (seed === 1) expect((await new ClusterSimulation(seed, { isTraced: true }).run()).trace).toEqual(run.trace);
  }
  expect([...missed]).toEqual([]);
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
    ({ violations } = await new ClusterSimulation(seed, { sabotage }).run());
  }
  expect(violations[0]).toMatch(/came again unmarked/);
});
