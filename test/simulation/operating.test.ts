// What an operator does to a destination: pausing, purging and counting.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import {
  beginTransaction,
  bodiesOf,
  consumer,
  delayed,
  lettered,
  producer,
  RELEASED,
  settle,
  verdict,
  withQueue,
} from "./scenes.ts";
import { source } from "./sources.ts";

test.each(["production", "insertion"] as const)(
  "D91, D94: paused %s refuses sends until it is resumed",
  async (what) => {
    const broker = await withQueue({ paused: [what] });
    const [refusal] = await broker.send("q", message("refused"));
    broker.control("q").resume(what);
    await broker.send("q", message("taken"));
    expect([verdict(refusal), bodiesOf(await broker.drain("q"))]).toEqual(["amqp:precondition-failed", ["taken"]]);
  },
);

test.each([
  ["production", ["returned", "due", "waiting", "committed"], []],
  ["insertion", ["waiting"], ["returned", "due", "committed"]],
] as const)("D91, D92: with %s paused, the messages that show are %j", async (what, during, after) => {
  const broker = await withQueue({}, [message("returned"), message("due", delayed(1000)), message("waiting")]);
  const receiver = await consumer(broker, "q", 1);
  const sender = await producer(broker, "q");
  const transaction = await beginTransaction(broker, sender.session);
  transaction.send(sender, message("committed"));
  await broker.run();
  broker.control("q").pause(what);
  expect(await transaction.commit()).toBe("accepted");
  await settle(broker, receiver, "returned", RELEASED);
  await broker.run(2500);
  expect(bodiesOf(await broker.drain("q"))).toEqual(during);
  broker.control("q").resume(what);
  await broker.run();
  expect(bodiesOf(await broker.drain("q"))).toEqual(after);
});

test("D93: paused consumption delivers nothing, though sending, draining and browsing work", async () => {
  const broker = await withQueue({ paused: ["consumption"] }, lettered("ab"));
  const receiver = await consumer(broker, "q");
  expect(bodiesOf(await broker.drain(source("q", { browse: true })))).toEqual(["a", "b"]);
  expect([await broker.drain("q"), receiver.bodies]).toEqual([[], []]);
  broker.control("q").resume("consumption");
  await broker.run();
  expect(receiver.bodies).toEqual(["a", "b"]);
});

test("a pause of a topic's consumption covers its subscriptions, old and new", async () => {
  const broker = await withQueue({ kind: "topic" });
  const receivers = [await consumer(broker, "q")];
  broker.control("q", "topic").pause("consumption");
  receivers.push(await consumer(broker, "q"));
  await broker.send("q", message("a"));
  await broker.run();
  expect(broker.control("q", "topic").counts()).toMatchObject({ messages: 2, consumers: 2 });
  expect(receivers.flatMap(({ bodies }) => bodies)).toEqual([]);
  broker.control("q", "topic").resume("consumption");
  await broker.run();
  expect(receivers.flatMap(({ bodies }) => bodies)).toEqual(["a", "a"]);
});

test("a purge removes for good all that nobody holds, and counts it", async () => {
  const inUnit = { properties: { JMS_BEA_UnitOfOrder: "u" } };
  const sent = [...lettered("ab", inUnit), message("c", delayed(2000)), message("d", { priority: 1 })];
  const broker = await withQueue({}, sent);
  await consumer(broker, "q", 1);
  await producer(broker, "q");
  const bytes = sent.reduce((sum, { length }) => sum + length, 0);
  expect(broker.control("q").counts()).toEqual({ messages: 4, bytes, consumers: 1, producers: 1, parked: 0 });
  expect(await broker.clock.finish(broker.control("q").purge())).toBe(3);
  expect([broker.control("q").counts().messages, broker.core.router.discards.get("purged")]).toEqual([1, 3]);
  const again = await broker.restart("power cut");
  await again.run(3000);
  expect(bodiesOf(await again.drain("q"))).toEqual(["a"]);
});
