// A short run of each target from a fixed seed, without the counters that guide `npm run fuzz`.

import { expect, test } from "vitest";
import { campaign } from "./campaign.ts";
import { TARGETS } from "./targets/index.ts";

const INPUTS = { amqp: 60, stomp: 24, openmq: 45, selector: 1000, journal: 60, "header-chain": 30 };

test.each(Object.keys(TARGETS))("%s takes its valid inputs, and mutations of them, without a fault", async (name) => {
  const target = TARGETS[name];
  let runs = 0;
  const run = async (harness: string, input) => {
    await target.harnesses[harness].run(input);
    runs++;
    return { isNovel: false, cost: 1 };
  };
  await campaign(target, 1, run, (inputs) => inputs < INPUTS[name]);
  expect(runs).toBeGreaterThan(INPUTS[name]);
});
