// Every page works as it is written. test/manual/plans.ts says what each needs, and what cannot be run here.

import { afterAll, test } from "vitest";
import { follow } from "../../manual/follow.ts";
import { pages } from "../../manual/pages.ts";
import { stopDatabase } from "../../manual/plans.ts";
import { planOf, treatmentOf } from "../../manual/treatment.ts";

afterAll(stopDatabase);

const runnable = pages.filter(({ path, steps }) => steps.some((step) => treatmentOf(step, planOf(path)) === "run"));

for (const page of runnable.filter(({ path }) => path !== "README.md")) {
  test(`${page.path} can be followed`, () => follow(page));
}
