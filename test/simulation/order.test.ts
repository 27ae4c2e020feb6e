// Priorities, active and backup consumers, and the limit on what one consumer holds.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import {
  beginTransaction,
  bodiesOf,
  consumer,
  FAILED,
  LIMIT_EXCEEDED,
  lettered,
  producer,
  settle,
  withQueue,
} from "./scenes.ts";

const ranked = (priorities: Record<string, number | undefined>) =>
  Object.entries(priorities).map(([body, priority]) => message(body, { priority }));

test.each([false, true])("9 comes first, above 9 counts as 9, and none as 4 (after a restart: %s)", async (restart) => {
  const broker = await withQueue({}, ranked({ a: 0, b: 4, c: 9, d: undefined, e: 200, f: 5, g: 4, h: 9 }));
  const drained = await (restart ? await broker.restart("power cut") : broker).drain("q");
  expect(bodiesOf(drained).join("")).toBe("cehfbdga");
});

test("a message that comes back returns to its place among the priorities", async () => {
  const broker = await withQueue({}, ranked({ a: 4, b: 4 }));
  const receiver = await consumer(broker, "q", 1);
  await broker.send("q", ...ranked({ urgent: 9, idle: 0 }));
  await settle(broker, receiver, "a", FAILED);
  expect(bodiesOf(await broker.drain("q"))).toEqual(["urgent", "a", "b", "idle"]);
});

test("a steady stream of urgent messages, always one on its way to the disk, leaves room for the others", async () => {
  const broker = await withQueue();
  const [receiver, sender] = [await consumer(broker, "q", 1000), await producer(broker, "q")];
  sender.send(message("idle", { priority: 0 }));
  for (let i = 0; i < 500; i++) {
    sender.send(message("urgent", { priority: 9 }));
    await broker.run(0.05);
  }
  expect(receiver.bodies).toContain("idle");
});

test("what is sent in a transaction takes its place at the commit", async () => {
  const broker = await withQueue();
  const sender = await producer(broker, "q");
  const transaction = await beginTransaction(broker, sender.session);
  for (const bytes of lettered("ab")) transaction.send(sender, bytes);
  await broker.send("q", message("before"));
  await transaction.commit();
  await broker.send("q", message("after"));
  expect(bodiesOf(await (await broker.restart("power cut")).drain("q"))).toEqual(["before", "a", "b", "after"]);
});

test("backups wait, the first takes over when an active consumer leaves, and one too many is refused", async () => {
  const broker = await withQueue({ maxActiveConsumers: 1, maxBackupConsumers: 2 });
  const receivers = [];
  for (const credit of [1, 9, 9, 9]) receivers.push(await consumer(broker, "q", credit));
  await broker.send("q", ...lettered("abc"));
  const served = () => receivers.map(({ bodies }) => bodies.join(""));
  expect([served(), receivers[3].condition]).toEqual([["a", "", "", ""], LIMIT_EXCEEDED]);
  receivers[0].session.peer.vanish();
  await broker.run();
  expect(served()).toEqual(["a", "abc", "", ""]);
});

test("a backup's drain is answered, with nothing", async () => {
  const broker = await withQueue({ maxActiveConsumers: 1 }, lettered("a"));
  await consumer(broker, "q", 0);
  expect(await broker.drain("q")).toEqual([]);
});

test("consumerFlowLimit caps what a consumer holds unsettled, whatever its credit", async () => {
  const broker = await withQueue({ consumerFlowLimit: 2 }, lettered("abcde"));
  const receiver = await consumer(broker, "q");
  expect(receiver.bodies).toEqual(["a", "b"]);
  await settle(broker, receiver, "b");
  expect([receiver.bodies, (await consumer(broker, "q")).bodies]).toEqual([[..."abc"], [..."de"]]);
});
