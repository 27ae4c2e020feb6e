// Topics: patterns, no-local and each kind of subscription.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { consumer, lettered, producer, settle, summary } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { lookUpSubscription, type SourceOptions, source } from "./sources.ts";

const LOCKED = "amqp:resource-locked";
const DURABLE = { durable: true };
const SHARED = { shared: true };

function subscriber(broker, options: SourceOptions, { name = "s", topic = "t", credit = 100, ...open } = {}) {
  return consumer(broker, source(`/topic/${topic}`, options), credit, { containerId: "app", ...open }, { name });
}

async function publish(broker: SimulatedBroker, letters: string, parts = {}): Promise<void> {
  await broker.send("/topic/t", ...lettered(letters, parts));
  await broker.run();
}

/** A subscription that holds "a", and whose consumer has gone. */
async function withIdle(options: SourceOptions = DURABLE, open = {}): Promise<SimulatedBroker> {
  const broker = await SimulatedBroker.start();
  await broker.leave((await subscriber(broker, options, open)).session.peer);
  await publish(broker, "a");
  return broker;
}

async function unsubscribe(broker: SimulatedBroker, open = {}, global = false) {
  const link = lookUpSubscription(broker.session({ containerId: "app", ...open }), "s", global);
  await broker.until(() => link.attached);
  link.detach();
  await broker.until(() => link.detached);
  return link;
}

test("a subscription is given only what its selector matches", async () => {
  const broker = await SimulatedBroker.start();
  const receiver = await subscriber(broker, { selector: "colour = 'red'" }, { credit: 0 });
  await publish(broker, "ab", { properties: { colour: "blue" } });
  await publish(broker, "c", { properties: { colour: "red" } });
  expect(broker.control("t", "topic").counts().messages).toBe(1);
  receiver.grant(9);
  await broker.run();
  expect(receiver.bodies).toEqual(["c"]);
});

test.each([
  ["a.*", ["a.b"]],
  ["a.>", ["a.b", "a.b.c"]],
  ["*.b", ["a.b", "x.b"]],
  ["*.*.c", ["a.b.c"]],
  [">", ["a", "a.b", "a.b.c", "x.b"]],
])("the pattern %s hears %j, and no queue or temporary topic", async (topic, expected) => {
  const broker = await SimulatedBroker.start();
  await producer(broker, "/topic/a.b");
  const receiver = await subscriber(broker, {}, { topic });
  for (const name of ["a", "a.b", "a.b.c", "x.b"]) await broker.send(`/topic/${name}`, message(name));
  await broker.send("/queue/a.b", message("queued"));
  (await producer(broker, { dynamic: true, capabilities: ["temporary-topic"] })).send(message("temporary"));
  await broker.run();
  expect(receiver.bodies).toEqual(expected);
});

test("a pattern cannot be sent to, name a queue, or have its > before the end", async () => {
  const broker = await SimulatedBroker.start();
  const links = [
    await producer(broker, "/topic/a.*"),
    await consumer(broker, "/queue/a.*"),
    await consumer(broker, "/topic/a.>.b"),
  ];
  expect(links.map(({ condition }) => condition)).toEqual(links.map(() => "amqp:invalid-field"));
});

test("a durable subscription to a pattern hears topics that are made after a restart", async () => {
  const broker = await (await withIdle(DURABLE, { topic: "*" })).restart("power cut");
  await broker.send("/topic/new", message("b"));
  expect((await subscriber(broker, DURABLE, { topic: "*" })).bodies).toEqual(["a", "b"]);
});

test("A26: no-local leaves out its own client id, on any connection and after a restart", async () => {
  const options = { ...DURABLE, noLocal: true };
  const broker = await (await withIdle(options)).restart("power cut");
  (await producer(broker, "/topic/t", { containerId: "app" })).send(message("own"));
  await publish(broker, "b");
  expect((await subscriber(broker, options)).bodies).toEqual(["a", "b"]);
});

test("a plain subscription ends with its link, and its backlog is counted", async () => {
  const broker = await SimulatedBroker.start();
  const receiver = await subscriber(broker, {}, { credit: 1 });
  await publish(broker, "ab");
  receiver.detach(false);
  expect((await subscriber(broker, {})).bodies).toEqual([]);
  expect([broker.core.router.discards.get("subscriber-left"), broker.core.store.tables.rowCount]).toEqual([2, 0]);
});

test("A29, A31: a shared subscription deals its messages out, and ends with its last consumer", async () => {
  const broker = await SimulatedBroker.start();
  const [one, other] = [await subscriber(broker, SHARED), await subscriber(broker, SHARED, { name: "s|2" })];
  await publish(broker, "abcd");
  expect([one.bodies.join(""), other.bodies.join("")]).toEqual(["ac", "bd"]);
  one.detach();
  await broker.run();
  expect(other.bodies.join("")).toBe("bdac");
  other.detach();
  expect((await subscriber(broker, SHARED)).bodies).toEqual([]);
});

test.each([
  ["client ids", SHARED, { ...SHARED }, 2],
  ["client ids, if global", { ...SHARED, global: true }, { ...SHARED, global: true }, 1],
  [
    "client ids, if global and durable",
    { ...SHARED, ...DURABLE, global: true },
    { ...SHARED, ...DURABLE, global: true },
    1,
  ],
  ["durability", { ...SHARED, global: true }, { ...SHARED, ...DURABLE, global: true }, 2],
])("A29: one name with different %s", async (_, first, second, copies) => {
  const broker = await SimulatedBroker.start();
  const receivers = [await subscriber(broker, first), await subscriber(broker, second, { containerId: "other" })];
  await publish(broker, "a");
  expect(receivers.flatMap(({ bodies }) => bodies)).toHaveLength(copies);
});

test.each([
  ["detaches", (link) => link.detach(false), ["a:0", "b:0"]],
  ["ends its session", (link) => link.session.send({ kind: "end" }), ["a:0", "b:0"]],
  ["vanishes", (link) => link.session.peer.vanish(), ["a:1", "b:0"]],
  ["closes its link", (link) => link.detach(true), []],
])("A31: after a durable subscriber %s", async (_, leave, expected) => {
  for (const options of [DURABLE, { ...DURABLE, ...SHARED }]) {
    const broker = await withIdle(options);
    leave(await subscriber(broker, options));
    await publish(broker, "b");
    expect(summary((await subscriber(await broker.restart("stop"), options)).messages)).toEqual(expected);
  }
});

test.each([1, 2])(
  "A30, F2: with durable %i, the subscription is stored before the attach is answered",
  async (durable) => {
    const first = await SimulatedBroker.start();
    const link = first.session({ containerId: "app" }).receiver({ address: "/topic/t", durable }, 0, { name: "s" });
    await first.until(() => link.attached);
    const broker = await first.restart("power cut");
    await publish(broker, "a");
    expect((await subscriber(broker, DURABLE)).bodies).toEqual(["a"]);
  },
);

test("each durable subscription keeps its own progress through a crash", async () => {
  const first = await SimulatedBroker.start();
  const [ahead] = [await subscriber(first, DURABLE), await subscriber(first, DURABLE, { name: "behind", credit: 0 })];
  await publish(first, "ab");
  await settle(first, ahead, "a");
  const broker = await first.restart("power cut");
  expect((await subscriber(broker, DURABLE)).bodies).toEqual(["b"]);
  expect((await subscriber(broker, DURABLE, { name: "behind" })).bodies).toEqual(["a", "b"]);
});

const CHANGES = [
  ["topic", {}, { topic: "other" }],
  ["selector", { selector: "JMSPriority = 4" }, {}],
  ["no-local", { noLocal: true }, {}],
] as const;

test.each(CHANGES)("A32: another %s replaces an idle subscription and drops its backlog", async (_, change, where) => {
  const broker = await withIdle();
  const receiver = await subscriber(broker, { ...DURABLE, ...change }, where);
  expect([receiver.condition, receiver.bodies, broker.core.store.tables.rowCount]).toEqual([undefined, [], 0]);
  expect((await subscriber(await broker.restart("power cut"), DURABLE)).bodies).toEqual([]);
});

test.each(CHANGES)("A32: another %s is refused while the subscription has consumers", async (_, change, where) => {
  const options = { ...DURABLE, ...SHARED };
  const broker = await withIdle(options);
  const active = await subscriber(broker, options);
  expect((await subscriber(broker, { ...options, ...change }, { ...where, name: "s|2" })).condition).toBe(LOCKED);
  expect([active.detached, active.bodies]).toEqual([undefined, ["a"]]);
});

test.each([DURABLE, { ...DURABLE, ...SHARED }])(
  "A32: an unshared subscription refuses a second, %j",
  async (second) => {
    const broker = await withIdle();
    await subscriber(broker, DURABLE);
    expect((await subscriber(broker, second)).condition).toBe(LOCKED);
  },
);

test.each([false, true])(
  "an idle durable subscription is not replaced by the other kind (shared: %s)",
  async (shared) => {
    const broker = await withIdle({ ...DURABLE, shared });
    expect((await subscriber(broker, { ...DURABLE, shared: !shared })).attached.source).toBeUndefined();
    expect((await subscriber(broker, { ...DURABLE, shared })).bodies).toEqual(["a"]);
  },
);

test("only a subscription's maker or an administrator may use, replace or remove it", async () => {
  const broker = await withIdle(DURABLE, { user: "maker" });
  const stranger = { user: "stranger" };
  const attempts = [
    await subscriber(broker, DURABLE, stranger),
    await subscriber(broker, DURABLE, { ...stranger, topic: "other" }),
    await unsubscribe(broker, stranger),
  ];
  expect(attempts.map(({ condition }) => condition)).toEqual(attempts.map(() => "amqp:unauthorized-access"));
  expect((await subscriber(broker, DURABLE, { user: "admin" })).bodies).toEqual(["a"]);
});

test.each([false, true])("A33, A34: unsubscribing is durable once it is answered (global: %s)", async (global) => {
  const options = { ...DURABLE, shared: global, global };
  const first = await withIdle(options);
  const link = await unsubscribe(first, global ? { containerId: "other" } : {}, global);
  expect([link.attached.source.address, link.condition]).toEqual([expect.stringMatching(/t$/), undefined]);
  const broker = await first.restart("power cut");
  expect([(await unsubscribe(broker, {}, global)).condition, broker.core.store.tables.rowCount]).toEqual([
    "amqp:not-found",
    0,
  ]);
});

test("A34: a subscription in use is not removed, and its consumer is not disturbed", async () => {
  const broker = await withIdle();
  const active = await subscriber(broker, DURABLE);
  expect((await unsubscribe(broker)).condition).toBe(LOCKED);
  await publish(broker, "b");
  expect([active.detached, active.bodies]).toEqual([undefined, ["a", "b"]]);
});

test("F38: a stalled subscriber and an absent durable one hold up none of ten, and miss nothing", async () => {
  const broker = await SimulatedBroker.start({ settings: { store: { cacheSize: "8MiB" } } });
  await broker.leave((await subscriber(broker, DURABLE)).session.peer);
  const receivers = [];
  for (let i = 0; i < 10; i++) receivers.push(await consumer(broker, "/topic/t", 1000, {}, { senderSettleMode: 1 }));
  receivers[0].session.peer.stopReading();
  await broker.send("/topic/t", ...Array.from({ length: 300 }, (_, i) => message(`${i}`.padEnd(10_000))));
  await broker.run(500);
  expect(receivers.map(({ messages }) => messages.length)).toEqual([0, ...new Array(9).fill(300)]);
  receivers[0].session.peer.readAgain();
  const returned = await subscriber(broker, DURABLE, { credit: 1000 });
  await broker.run(500);
  for (const { bodies } of [receivers[0], returned]) expect(bodies.map(Number)).toEqual([...new Array(300).keys()]);
});

test.each([DURABLE, SHARED])("the name of a subscription that is %j may have 1,024 characters", async (options) => {
  const broker = await SimulatedBroker.start();
  const conditions = [];
  for (const length of [1024, 1025])
    conditions.push((await subscriber(broker, options, { name: "s".repeat(length) })).condition);
  expect(conditions).toEqual([undefined, "amqp:resource-limit-exceeded"]);
});

test("a subscription to a pattern is limited and paused by that pattern, and not by one topic", async () => {
  const destinations = [
    { name: "/topic/t", maxMessages: 1, paused: ["consumption"] },
    { name: "/topic/*", maxMessages: 3 },
  ];
  const broker = await SimulatedBroker.start({ settings: { destinations } });
  const receiver = await subscriber(broker, {}, { topic: "*" });
  await publish(broker, "ab");
  broker.control("*", "topic").pause("consumption");
  await publish(broker, "cd");
  expect(receiver.bodies).toEqual(["a", "b"]);
  broker.control("*", "topic").resume("consumption");
  await broker.run();
  expect(receiver.bodies).toEqual(["a", "b", "c"]);
});
