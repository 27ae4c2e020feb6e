// Names, creation on first use, declared destinations and reaping.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { bodiesOf, consumer, lettered, producer, verdict } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

function exists(broker: SimulatedBroker, name: string, kind?: "topic"): boolean {
  try {
    return Boolean(broker.control(name, kind));
  } catch (error) {
    expect(error.code).toBe("NOT_FOUND");
    return false;
  }
}

test("a bare name takes its kind from a capability, else from what exists, else it is a queue", async () => {
  const broker = await SimulatedBroker.start({ settings: { destinations: [{ name: "/topic/declared" }] } });
  for (const terminus of [{ address: "asked", capabilities: ["topic"] }, "declared", "new"])
    await producer(broker, terminus);
  const kinds = ["asked", "declared", "new"].map((name) => [exists(broker, name), exists(broker, name, "topic")]);
  expect(kinds).toEqual([
    [false, true],
    [false, true],
    [true, false],
  ]);
});

test("A17: a new bare name is a topic if its source is durable and asks for copies", async () => {
  const broker = await SimulatedBroker.start();
  await consumer(broker, source("subscribed", { durable: true }));
  await consumer(broker, { address: "consumed", durable: 2 });
  expect([exists(broker, "subscribed", "topic"), exists(broker, "consumed")]).toEqual([true, true]);
});

test("a name may have 1,024 characters but no question mark, and only administrators use the broker's own", async () => {
  const broker = await SimulatedBroker.start();
  const conditions = [];
  for (const name of ["x".repeat(1024), "a?b", "mq.sys.dmq"])
    conditions.push((await consumer(broker, name, 1, { user: "clerk" })).condition);
  expect(conditions).toEqual([undefined, "amqp:invalid-field", "amqp:unauthorized-access"]);
});

test.each([
  [{ queues: false }, ["amqp:not-found", undefined]],
  [{ topics: false }, [undefined, "amqp:not-found"]],
])("with autoCreate %j, only that kind must be declared, by name or by pattern", async (autoCreate, expected) => {
  const destinations = [{ name: "exact" }, { name: "jobs.*" }];
  const broker = await SimulatedBroker.start({ settings: { autoCreate, destinations } });
  const conditions = [];
  for (const address of ["/queue/new", "/topic/new", "/queue/exact", "/queue/jobs.a", "/topic/jobs.b"])
    conditions.push((await producer(broker, address)).condition);
  expect(conditions).toEqual([...expected, undefined, undefined, undefined]);
});

test("an exact entry overrides the patterns that match, and keeps what it does not set", async () => {
  const destinations = [
    { name: "jobs.big", maxMessages: 2 },
    { name: "jobs.>", maxMessages: 1, overridePriority: 8 },
  ];
  const broker = await SimulatedBroker.start({ settings: { destinations } });
  for (const name of ["jobs.big", "jobs.small"]) await broker.send(name, ...lettered("abc"));
  expect(await broker.drain("jobs.big")).toMatchObject([{ priority: 8 }, { priority: 8 }]);
  expect(bodiesOf(await broker.drain("jobs.small"))).toEqual(["a"]);
});

test("a destination is reaped once it has been empty and unused, unless its exact name is declared", async () => {
  const settings = { autoCreate: { reapAfter: "5s" }, destinations: [{ name: "exact" }, { name: "jobs.*" }] };
  const broker = await SimulatedBroker.start({ settings });
  const names = ["exact", "jobs.a", "unused", "full", "sentTo", "readFrom"];
  for (const name of names) await broker.send(name, message("m"));
  for (const name of names) if (name !== "full") await broker.drain(name);
  await producer(broker, "sentTo");
  await consumer(broker, "readFrom");
  await broker.leave((await consumer(broker, source("/topic/t", { durable: true }))).session.peer);
  await broker.run(4000);
  expect(names.filter((name) => exists(broker, name))).toEqual(names);
  await broker.run(12_000);
  expect(names.filter((name) => exists(broker, name))).toEqual(["exact", "full", "sentTo", "readFrom"]);
  expect(exists(broker, "t", "topic")).toBe(true);
  expect(exists(await broker.restart("power cut"), "unused")).toBe(false);
});

test("B130: after a restart, an automatic destination stays only for its persistent messages", async () => {
  const broker = await SimulatedBroker.start();
  const names = ["persistent", "transient", "emptied"];
  for (const name of names) await broker.send(name, message("m", { durable: name !== "transient" }));
  await broker.drain("emptied");
  const again = await broker.restart("stop");
  await again.run(130_000);
  expect(names.filter((name) => exists(again, name))).toEqual(["persistent"]);
});

test("the relay finds a destination again after it was reaped", async () => {
  const broker = await SimulatedBroker.start({ settings: { autoCreate: { reapAfter: "1s" } } });
  const relay = await producer(broker, {});
  for (const body of ["a", "b"]) {
    const { answers } = relay.send(message(body, { fields: { to: "q" } }));
    expect([bodiesOf(await broker.drain("q")), verdict(answers[0])]).toEqual([[body], "accepted"]);
    await broker.run(5000);
  }
});
