// Strict order for each key, with many consumers.

import { expect, test } from "vitest";
import { type MessageParts, message } from "./messages.ts";
import {
  beginTransaction,
  bodiesOf,
  consumer,
  DMQ,
  deaths,
  delayed,
  FAILED,
  producer,
  settle,
  summary,
  withQueue,
} from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

/** The body's first letter names its unit. */
const inUnit = (body: string, parts: MessageParts = {}) =>
  message(body, { ...parts, properties: { JMS_BEA_UnitOfOrder: body[0], ...parts.properties } });
const units = (bodies: string) => bodies.split(" ").map((body) => inUnit(body));

test("D49: the next message of a unit goes out once the one before is settled, to the consumer that had it", async () => {
  const broker = await withQueue();
  const [one, other] = [await consumer(broker, "q"), await consumer(broker, "q")];
  await broker.send("q", ...units("a1 b1 a2 a3 b2"));
  await broker.run();
  expect([one.bodies, other.bodies]).toEqual([["a1"], ["b1"]]);
  await settle(broker, one, "a1");
  await settle(broker, one, "a2");
  expect([one.bodies, other.bodies]).toEqual([["a1", "a2", "a3"], ["b1"]]);
});

test("a unit moves on to another consumer when its own has no credit", async () => {
  const broker = await withQueue({}, units("a1 a2"));
  const [one, other] = [await consumer(broker, "q", 1), await consumer(broker, "q")];
  expect(other.bodies).toEqual([]);
  await settle(broker, one, "a1");
  expect(other.bodies).toEqual(["a2"]);
});

test("A74: the group id makes a unit, unless the property names one", async () => {
  const grouped = (body, properties?) => message(body, { fields: { groupId: "g" }, properties });
  const broker = await withQueue({}, [grouped("g1"), grouped("g2"), grouped("own", { JMS_BEA_UnitOfOrder: "u" })]);
  const [one, other] = [await consumer(broker, "q", 1), await consumer(broker, "q")];
  expect([one.bodies, other.bodies]).toEqual([["g1"], ["own"]]);
});

test.each([false, true])("D48: priority reorders only between units (after a restart: %s)", async (restart) => {
  const sent = [inUnit("a1", { priority: 1 }), inUnit("a2", { priority: 9 }), inUnit("b1", { priority: 5 })];
  const broker = await withQueue({}, sent);
  const drained = await (restart ? await broker.restart("power cut") : broker).drain("q");
  expect(bodiesOf(drained)).toEqual(["b1", "a1", "a2"]);
});

test("D50: a first message that is delayed or unmatched blocks its own unit and no other", async () => {
  const red = { properties: { colour: "red" } };
  const sent = [
    inUnit("a1", { ...red, ...delayed(5000) }),
    inUnit("b1"),
    ...["a2", "b2", "c1"].map((b) => inUnit(b, red)),
  ];
  const broker = await withQueue({}, sent);
  const reds = () => broker.drain(source("q", { selector: "colour = 'red'" }));
  expect(bodiesOf(await reds())).toEqual(["c1"]);
  await broker.run(6000);
  expect(bodiesOf(await reds())).toEqual(["a1", "a2"]);
  expect(bodiesOf(await broker.drain("q"))).toEqual(["b1", "b2"]);
});

test("D50, D58: a send takes its place in its unit at the commit, and a unit is one destination's own", async () => {
  const broker = await withQueue();
  const sender = await producer(broker, "q");
  const transaction = await beginTransaction(broker, sender.session);
  transaction.send(sender, inUnit("a-committed"));
  await broker.send("other", inUnit("a-held"));
  const holder = await consumer(broker, "other");
  await broker.send("q", inUnit("a-plain"));
  expect([holder.bodies, bodiesOf(await broker.drain("q"))]).toEqual([["a-held"], ["a-plain"]]);
  await transaction.commit();
  expect(bodiesOf(await broker.drain("q"))).toEqual(["a-committed"]);
});

test("a first message that expires frees its unit", async () => {
  const broker = await withQueue({}, [inUnit("a1", { ttl: 1000, ...delayed(60_000) }), inUnit("a2")]);
  const receiver = await consumer(broker, "q");
  await broker.run(3000);
  expect(receiver.bodies).toEqual(["a2"]);
});

test("D50: a failure is not overtaken, even while it waits out its redelivery delay", async () => {
  const broker = await withQueue({ redeliveryDelay: "1s" }, units("a1 a2"));
  const receiver = await consumer(broker, "q");
  await settle(broker, receiver, "a1", FAILED);
  await broker.send("q", inUnit("b1"));
  await broker.run(2000);
  expect(summary(receiver.messages)).toEqual(["a1:0", "b1:0", "a1:1"]);
});

test("a consumer gets more of its unit by draining, and nobody else does", async () => {
  const broker = await withQueue({}, units("a1 a2 a3"));
  const holder = await consumer(broker, "q", 1);
  expect(await broker.drain("q")).toEqual([]);
  holder.grant(1, { drain: true });
  await broker.run();
  expect(holder.bodies).toEqual(["a1", "a2"]);
});

test("unitPrefetch lets one consumer hold that many of a unit", async () => {
  const broker = await withQueue({ unitPrefetch: 2 }, units("a1 a2 a3 a4"));
  const [holder, other] = [await consumer(broker, "q"), await consumer(broker, "q")];
  expect(holder.bodies).toEqual(["a1", "a2"]);
  await settle(broker, holder, "a1");
  expect([holder.bodies, other.bodies]).toEqual([["a1", "a2", "a3"], []]);
});

test.each(["rolls back", "dies"])("F27: a unit stays with its transaction until that %s", async (ending) => {
  const broker = await withQueue({}, units("a1 a2 a3 a4 a5"));
  const holder = await consumer(broker, "q", 2);
  const transaction = await beginTransaction(broker, holder.session);
  for (const index of [0, 1]) {
    transaction.accept(holder, holder.messages[index]);
    await broker.run();
  }
  expect([holder.bodies, await broker.drain("q")]).toEqual([["a1", "a2"], []]);
  await (ending === "dies" ? holder.session.peer.vanish() : transaction.rollBack());
  expect(summary(await broker.drain("q"))).toEqual(["a1:1", "a2:1", "a3:0", "a4:0", "a5:0"]);
});

async function withFailedUnit(entry = {}) {
  const broker = await withQueue({ maxAttempts: 1, ...entry }, units("a1 a2 b1"));
  const receiver = await consumer(broker, "q", 1);
  await settle(broker, receiver, "a1", FAILED);
  return broker;
}

test("a message that has used its attempts is parked and holds up its unit, also after a restart", async () => {
  const broker = await (await withFailedUnit()).restart("power cut");
  expect([bodiesOf(await broker.drain("q")), await broker.drain(DMQ)]).toEqual([["b1"], []]);
  expect(broker.control("q").counts()).toMatchObject({ messages: 2, parked: 1 });
  expect([broker.control("q").retryParked("b"), broker.control("q").retryParked("a")]).toEqual([0, 1]);
  expect(bodiesOf(await broker.drain("q"))).toEqual(["a1", "a2"]);
});

test.each(["the operator", "whenUnitFails"])("%s skips a failed message, and its unit goes on", async (who) => {
  const broker = await withFailedUnit(who === "whenUnitFails" ? { whenUnitFails: "skip" } : {});
  expect(broker.control("q").skipParked()).toBe(who === "whenUnitFails" ? 0 : 1);
  await broker.run();
  expect(bodiesOf(await broker.drain("q"))).toEqual(["a2", "b1"]);
  expect(deaths(await broker.drain(DMQ))).toEqual(["a1:UNDELIVERABLE"]);
});

test("D47: a destination's unitOfOrder is given to messages that have none, and selectors see it", async () => {
  const broker = await withQueue({ unitOfOrder: "all" }, [message("x"), message("y"), inUnit("a1")]);
  const receiver = await consumer(broker, source("q", { selector: "JMS_BEA_UnitOfOrder = 'all'" }));
  expect(receiver.messages).toMatchObject([{ body: "x", properties: { JMS_BEA_UnitOfOrder: "all" } }]);
  expect(await broker.drain("q")).toMatchObject([{ body: "a1", properties: { JMS_BEA_UnitOfOrder: "a" } }]);
});

test.each([
  ["orders", 1],
  [".System", 2],
])("D47: a profile's unitOfOrder %s makes %i of two sessions' messages", async (unitOfOrder, count) => {
  const broker = await SimulatedBroker.start({
    settings: { profiles: [{ name: "p", users: ["clerk"], unitOfOrder }] },
  });
  const first = await producer(broker, "q", { user: "clerk" });
  const senders = [first, first.session.sender("q"), first.session.peer.begin().sender("q")];
  await broker.run();
  for (const sender of senders) sender.send(message("m"));
  await broker.send("q", message("from a user without a profile"));
  const names = (await broker.drain("q")).map(({ properties }) => properties.JMS_BEA_UnitOfOrder);
  expect(names).toEqual([expect.any(String), names[0], expect.any(String), undefined]);
  expect(new Set(names.slice(0, 3)).size).toBe(count);
});

test("D51: each subscription orders its own copies", async () => {
  const broker = await SimulatedBroker.start();
  const [quick, slow] = [await consumer(broker, "/topic/t"), await consumer(broker, "/topic/t")];
  await broker.send("/topic/t", ...units("a1 a2"));
  await broker.run();
  await settle(broker, quick, "a1");
  expect([quick.bodies, slow.bodies]).toEqual([["a1", "a2"], ["a1"]]);
});

test("the operator reaches what is parked in a wildcard subscription, by its pattern", async () => {
  const broker = await SimulatedBroker.start({ settings: { delivery: { maxAttempts: 1 } } });
  const receiver = await consumer(broker, "/topic/news.*");
  await broker.send("/topic/news.eu", ...units("a1 a2"));
  await broker.run();
  await settle(broker, receiver, "a1", FAILED);
  expect(broker.control("news.*", "topic").skipParked()).toBe(1);
  await broker.run();
  expect(receiver.bodies).toEqual(["a1", "a2"]);
});

test.each([
  ["a plain group", {}, { fields: { groupId: "g" } }, ["1", "2"]],
  ["a group with unitPrefetch 1", { unitPrefetch: 1 }, { fields: { groupId: "g" } }, ["1"]],
  ["a named unit", {}, { properties: { JMS_BEA_UnitOfOrder: "u" } }, ["1"]],
])("how far ahead a consumer is sent %s", async (_, entry, parts, expected) => {
  const broker = await withQueue(entry, [message("1", parts), message("2", parts)]);
  const receiver = await consumer(broker, "q");
  await broker.run(3000);
  expect(receiver.bodies).toEqual(expected);
});

test("D48: a unit that a consumer already holds waits its turn among the other messages", async () => {
  const broker = await withQueue({ unitPrefetch: 5 }, [inUnit("a1"), message("between"), inUnit("a2")]);
  const receiver = await consumer(broker, "q", 1);
  await broker.send("q", message("urgent", { priority: 9 }));
  receiver.grant(9);
  await broker.run();
  expect(receiver.bodies).toEqual(["a1", "urgent", "between", "a2"]);
});
