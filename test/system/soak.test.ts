import { expect, test } from "vitest";
import { excesses, TOLERANCES } from "../soak/levels.ts";
import { soak } from "../soak/soak.ts";

test("after a short soak nothing is lost, and the broker is back at its idle level", async () => {
  const levels = {};
  const onLevels = (when, measured) => Object.assign(levels, { [when]: measured });
  const result = await soak({ seconds: 1, warmUpSeconds: 1, visitsPerSecond: 30, onLevels, onProblem() {} });
  expect(result.problems).toEqual([]);
  expect(result.messages).toBeGreaterThan(100);

  for (const [name, tolerance] of Object.entries(TOLERANCES)) {
    expect(levels.idle[name], name).toBeGreaterThan(0);
    expect(excesses(levels.idle, { ...levels.idle, [name]: levels.idle[name] + tolerance + 1 })).toHaveLength(1);
  }
});
