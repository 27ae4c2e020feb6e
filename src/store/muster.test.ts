import { expect, test } from "vitest";
import { Muster } from "./muster.ts";

const WRITE_MS = 0.25;
const TURN_MS = 0.01;

/** Clients that each send again `awayMs` after their confirm. Gives the size of each write, and the time spent waiting. */
function run(clients: number, awayMs: number, writes = 1000, writeMs = WRITE_MS) {
  const muster = new Muster();
  let arrivals = Array.from({ length: clients }, (_, i) => i * TURN_MS);
  const arrivedBy = (time: number) => arrivals.filter((at) => at <= time).length;
  const sizes = [];
  const waits = [];
  for (let now = 0; sizes.length < writes; ) {
    const readyAt = Math.max(now, arrivals[0]);
    for (now = readyAt; muster.shouldWait(arrivedBy(now), now); ) now += TURN_MS;
    waits.push(now - readyAt);
    sizes.push(arrivedBy(now));
    muster.onWritten(arrivedBy(now + writeMs), now, now + writeMs);
    now += writeMs;
    arrivals = [...arrivals.slice(sizes.at(-1)), ...new Array(sizes.at(-1)).fill(now + awayMs)];
  }
  return { sizes, waits: waits.filter((ms) => ms > 0) };
}

test("clients that come back quickly end up sharing every write", () => {
  expect(new Set(run(3, WRITE_MS / 2).sizes.slice(1))).toEqual(new Set([3]));
});

test("a lone client never waits", () => {
  expect(run(1, WRITE_MS / 2).waits).toEqual([]);
});

test("nor does a crowd", () => {
  expect(run(100, WRITE_MS / 2).waits).toEqual([]);
});

test("clients that stay away are seldom waited for, and never for long, however slow the disk", () => {
  const { waits } = run(3, 8, 1000, 10);
  expect(waits.length).toBeGreaterThan(0);
  expect(waits.length).toBeLessThan(15);
  expect(Math.max(...waits)).toBeLessThan(0.5 + 2 * TURN_MS);
});

test("a clock that stands still ends the wait", () => {
  const muster = new Muster();
  muster.onWritten(2, 0, 1);
  expect([muster.shouldWait(1, 1), muster.shouldWait(1, 1)]).toEqual([true, false]);
});
