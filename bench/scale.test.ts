import { expect, test } from "vitest";
import { formatScale, type SizeResult } from "./scale.ts";

function purged(count: number, ms: number, transientWaitMs: number, durableWaitMs = 1): SizeResult {
  return { count, timings: [{ step: "Purge", ms, transientWaitMs, durableWaitMs }], faults: [] };
}

test("the report gives the growth in time, and judges the longest round trip of either client at either size", () => {
  expect(formatScale([purged(10, 4, 1), purged(100, 100, 49)], 100)).toMatch(/\| 25 +\|.*49 ms \(under 50 ms\) met/s);
  expect(formatScale([purged(10, 4, 51), purged(100, 100, 1)], 100)).toContain("51 ms (under 50 ms) MISSED");
  expect(formatScale([purged(10, 4, 1), purged(100, 100, 1, 52)], 100)).toContain("52 ms (under 50 ms) MISSED");
});

test("a scenario with a fault has no ratio, and the run no verdict", () => {
  const report = formatScale([purged(10, 4, 1), { count: 100, timings: [], faults: ["FAULT in purge"] }], 100);
  expect(report).toMatch(/no ratio.*FAULT in purge$/s);
});
