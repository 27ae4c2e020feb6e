import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { WorkQueue } from "./work-queue.ts";

test("work runs one piece at a time, and what exceeds the capacity is refused", async () => {
  const queue = new WorkQueue(2);
  const events: string[] = [];
  const run = (name: string) =>
    queue.run(async () => {
      events.push(`${name} starts`);
      await nextTurn();
      events.push(`${name} ends`);
    });
  const accepted = [run("a"), run("b")];
  await expect(run("c")).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  await Promise.all(accepted);
  await run("d");
  expect(events).toEqual(["a starts", "a ends", "b starts", "b ends", "d starts", "d ends"]);
});

test("a failure frees its place and spoils nothing after it", async () => {
  const queue = new WorkQueue(1);
  await expect(queue.run(() => Promise.reject(new Error("failed")))).rejects.toThrow("failed");
  expect(await queue.run(async () => "done")).toBe("done");
});
