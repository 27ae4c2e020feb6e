import { expect, test } from "vitest";
import { groupCommit } from "./disk-probe.ts";

test("a stalled write counts against every arrival behind it, and one write then serves them all", () => {
  const writesMs = [1, 4, 1, 1];
  let clockMs = 0;
  const write = () => {
    clockMs += writesMs.shift()!;
  };
  expect([...groupCommit(write, 1000, 0.007, () => clockMs)]).toEqual([1, 4, 4, 3, 2, 1, 1]);
  expect(writesMs).toEqual([]);
});
