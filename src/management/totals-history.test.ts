import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { sample } from "./table/broker.ts";
import { TotalsHistory } from "./totals-history.ts";

const ZEROS = Object.fromEntries(Object.keys(sample.shape).map((key) => [key, 0]));

function kept() {
  const state = { now: 0, due: undefined, stop: undefined };
  const history = new TotalsHistory(async () => ({ ...ZEROS, name: "left out", now: state.now }));
  const after = (delayMs, task) => {
    state.due = { delayMs, task };
    return { cancel: () => (state.due = undefined) };
  };
  history.keep({ after }, new Promise((resolve) => (state.stop = resolve)));
  const pass = async (count: number) => {
    for (let i = 0; i < count; i++) {
      state.now += state.due.delayMs;
      state.due.task();
      await settle();
    }
  };
  return { state, history, pass };
}

test("it keeps the last hour, and ends with the broker", async () => {
  const { state, history, pass } = kept();
  await pass(800);
  expect(history.samples()).toHaveLength(720);
  expect(history.samples().at(0)).toEqual({ ...ZEROS, now: state.now - 3_595_000 });
  state.stop();
  await settle();
  expect(state.due).toBeUndefined();
});

test("samples stay in order when the clock is set back", async () => {
  const { state, history, pass } = kept();
  await pass(3);
  state.now = 2000;
  await pass(1);
  expect(history.samples().map(({ now }) => now)).toEqual([0, 5000, 7000]);
});
