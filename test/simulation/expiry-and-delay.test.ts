// When a message may be delivered, and what a destination overrules.

import { expect, test } from "vitest";
import { scalar } from "../../src/amqp/values.ts";
import { message } from "./messages.ts";
import { bodiesOf, consumer, DMQ, deaths, delayed, RELEASED, settle, withQueue } from "./scenes.ts";

const timestamp = (ms: number) => scalar("timestamp", BigInt(ms));

test("A73: the absolute expiry time outranks the ttl, either way", async () => {
  const broker = await withQueue();
  const timed = (body, ttl, inMs) =>
    message(body, { ttl, fields: { absoluteExpiryTime: timestamp(broker.clock.now() + inMs) } });
  await broker.send("q", timed("gone", 60_000, 1000), timed("kept", 1000, 60_000));
  await broker.run(2000);
  expect(await broker.drain("q")).toMatchObject([{ body: "kept", ttl: expect.closeTo(58_000, -2) }]);
});

test.each([
  [false, []],
  [true, ["brief:EXPIRED"]],
])("with keepExpired %s, an expired message goes unprompted, from behind others", async (keepExpired, dead) => {
  const broker = await withQueue({ keepExpired }, [message("lasting"), message("brief", { ttl: 1000 })]);
  await broker.run(2500);
  expect(broker.control("q").counts().messages).toBe(1);
  expect(broker.core.router.discards.get("expired")).toBe(keepExpired ? undefined : 1);
  expect(deaths(await broker.drain(DMQ))).toEqual(dead);
});

test("a message is not delivered between its expiry and its removal", async () => {
  const broker = await withQueue();
  const receiver = await consumer(broker, "q", 0);
  await broker.send("q", message("brief", { ttl: 20 }));
  await broker.run(20);
  receiver.grant(1);
  await broker.run();
  expect(receiver.bodies).toEqual([]);
});

test("A53: a message that expires in a consumer's hands stays there, and goes when it comes back", async () => {
  const broker = await withQueue({}, [message("a", { ttl: 1000 })]);
  const receiver = await consumer(broker, "q");
  await broker.run(5000);
  expect(broker.control("q").counts().messages).toBe(1);
  await settle(broker, receiver, "a", RELEASED);
  await broker.run(1500);
  expect([receiver.bodies, broker.control("q").counts().messages]).toEqual([["a"], 0]);
});

test("a message expires while the broker is down", async () => {
  const first = await withQueue({ keepExpired: true }, [message("a", { ttl: 5000 })]);
  const broker = await first.restart("stop", first.options.settings, 6000);
  await broker.run(1500);
  expect([deaths(await broker.drain(DMQ)), await broker.drain("q")]).toEqual([["a:EXPIRED"], []]);
});

test.each([
  ["a long", (dueMs) => ({ "x-opt-delivery-time": scalar("long", BigInt(dueMs)) })],
  ["a timestamp", (dueMs) => ({ "x-opt-delivery-time": timestamp(dueMs) })],
  ["a relative delay", () => delayed(5000).annotations],
  ["a time beside a delay", (dueMs) => ({ "x-opt-delivery-time": timestamp(dueMs), ...delayed(1).annotations })],
])("A72: %s hides a message until it is due, through a restart", async (_, annotate) => {
  const first = await withQueue();
  await first.send("q", message("later", { annotations: annotate(first.clock.now() + 5000) }), message("now"));
  await first.run(2000);
  const broker = await first.restart("power cut");
  const receiver = await consumer(broker, "q");
  await broker.run(2800);
  expect(receiver.bodies).toEqual(["now"]);
  await broker.run(400);
  expect(receiver.bodies).toEqual(["now", "later"]);
});

test("delayed messages come in the order in which they fall due, on a topic too", async () => {
  const broker = await withQueue();
  const receivers = [await consumer(broker, "q"), await consumer(broker, "/topic/t")];
  for (const address of ["q", "/topic/t"])
    await broker.send(address, ...[6, 2, 4].map((seconds) => message(`${seconds}`, delayed(seconds * 1000))));
  await broker.run(7000);
  expect(receivers.map(({ bodies }) => bodies.join(""))).toEqual(["246", "246"]);
});

test("overridePriority replaces the sender's, for the order and for the consumer", async () => {
  const sent = [message("a", { priority: 0 }), message("b", { priority: 9 })];
  expect(await (await withQueue({ overridePriority: 2 }, sent)).drain("q")).toMatchObject([
    { body: "a", priority: 2 },
    { body: "b", priority: 2 },
  ]);
});

test.each([
  ["1s", []],
  [0, ["none", "short", "absolute"]],
])("overrideTimeToLive %j leaves %j", async (overrideTimeToLive, expected) => {
  const broker = await withQueue({ overrideTimeToLive });
  const fields = { absoluteExpiryTime: timestamp(broker.clock.now() + 100) };
  await broker.send("q", message("none"), message("short", { ttl: 100 }), message("absolute", { fields }));
  await broker.run(3000);
  const drained = await broker.drain("q");
  expect(bodiesOf(drained)).toEqual(expected);
  // A JMS client drops what it believes to have expired.
  expect(drained.filter(({ ttl, fields }) => ttl || fields.absoluteExpiryTime?.value)).toEqual([]);
});

test("overrideDelay replaces the sender's, longer or none", async () => {
  const broker = await withQueue({ overrideDelay: "2s" }, [message("a"), message("b", delayed(60_000))]);
  expect(await broker.drain("q")).toEqual([]);
  await broker.run(2500);
  expect(bodiesOf(await broker.drain("q"))).toEqual(["a", "b"]);
});

test.each([
  [true, ["persistent", "transient"]],
  [false, []],
])("overridePersistent %s decides what outlives a restart", async (overridePersistent, expected) => {
  const broker = await withQueue({ overridePersistent }, [
    message("persistent"),
    message("transient", { durable: false }),
  ]);
  expect(bodiesOf(await (await broker.restart("power cut")).drain("q"))).toEqual(expected);
});
