import { expect, test } from "vitest";
import { WritePace } from "./write-pace.ts";

function paceAfter(...durationsMs: number[]) {
  const pace = new WritePace();
  for (const ms of durationsMs) pace.record(4096, 1000 - ms, 1000, false);
  return pace;
}

const quick = (count: number) => new Array(count).fill(0.1);

test("only a small write that closely follows a run of quick ones may block the loop", () => {
  expect(paceAfter(...quick(8)).mayBlock(4096, 1000.1)).toBe(true);
  expect(paceAfter(...quick(7)).mayBlock(4096, 1000.1)).toBe(false);
  expect(paceAfter(...quick(8)).mayBlock(65_536, 1000.1)).toBe(false);
  expect(paceAfter(...quick(8)).mayBlock(4096, 1002)).toBe(false);
  expect(paceAfter(...quick(8), 2).mayBlock(4096, 1000.1)).toBe(false);
});

test("a disk that has stalled is not trusted again for a long time", () => {
  expect(paceAfter(200, ...quick(5000)).mayBlock(4096, 1000.1)).toBe(false);
  expect(paceAfter(200, ...quick(10_000)).mayBlock(4096, 1000.1)).toBe(true);
});

test("the loop is left free now and then, and stays free while it has others to answer", () => {
  expect(paceAfter(...quick(32)).mayBlock(4096, 1000.1)).toBe(false);
  const pace = paceAfter(...quick(33));
  expect(pace.mayBlock(4096, 1000.1)).toBe(true);
  pace.record(4096, 999.9, 1000, true);
  expect(pace.mayBlock(4096, 1000.1)).toBe(false);
});
