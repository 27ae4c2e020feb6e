import { PassThrough } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { ReadPace } from "./read-pace.ts";

function paced() {
  const stream = new PassThrough().resume();
  return { stream, pace: new ReadPace(stream, 100) };
}

test("a stream that has had its share waits for the next turn, and then has a whole share again", async () => {
  const { stream, pace } = paced();
  const isPausedAfter = (bytes) => {
    pace.onRead(bytes);
    return stream.isPaused();
  };
  expect([isPausedAfter(99), isPausedAfter(1)]).toEqual([false, true]);
  await nextTurn();
  expect([isPausedAfter(99), isPausedAfter(1)]).toEqual([false, true]);
});

test("the end of a break does not undo a pause", async () => {
  const { stream, pace } = paced();
  pace.onRead(100);
  pace.pause();
  await nextTurn();
  expect(stream.isPaused()).toBe(true);
  pace.resume();
  expect(stream.isPaused()).toBe(false);
});
