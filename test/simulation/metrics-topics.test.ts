// The mq.metrics topics (B103 to B109, B119, B120) and the metrics in the log (B99, B110).

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { consumer, lettered, producer, settle, withQueue } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const BROKER = "mq.metrics.broker";

/** The map in a message, with its longs as numbers. */
function plain(value) {
  if (value.type === "map") return Object.fromEntries(value.entries.map(([key, item]) => [key, plain(item)]));
  return value.type === "long" ? Number(value.value) : value;
}

const sample = async (broker, topic: string) => plain((await consumer(broker, topic)).messages[0].body);
const refusalOf = (link) => link.frames.find(({ kind }) => kind === "detach")?.error?.description;

test("B103, B104: a subscriber gets a sample at once and then at each interval, and nobody else gets its first", async () => {
  const broker = await SimulatedBroker.start({ settings: { metrics: { topics: { interval: "10s" } } } });
  const first = await consumer(broker, BROKER);
  const second = await consumer(broker, `/topic/${BROKER}`);
  expect([first.messages.length, second.messages.length]).toEqual([1, 1]);
  await broker.run(25_000);
  expect([first.messages.length, second.messages.length]).toEqual([3, 3]);
  const [, earlier, later] = first.messages.map(({ properties }) => properties);
  expect(later.type).toBe(BROKER);
  expect(later.timestamp.value - earlier.timestamp.value).toBe(10_000n);
  expect(first.messages[0]).toMatchObject({ durable: false, ttl: expect.closeTo(300_000, -3) });
});

test("B104: a sample says where the port mapper is, once there is one", async () => {
  const broker = await SimulatedBroker.start();
  const properties = async () => (await consumer(broker, BROKER)).messages[0].properties;
  expect(Object.keys(await properties())).toEqual(["type", "timestamp", "brokerName"]);
  broker.core.listening.push({ name: "portmapper", protocol: "portmapper", tls: false, port: 7676 });
  expect(await properties()).toMatchObject({
    brokerHost: "simulated",
    brokerPort: { type: "int", value: 7676 },
    brokerAddress: "mq://simulated:7676/",
  });
});

test("nothing is made without a subscriber, and the topic goes", async () => {
  const broker = await SimulatedBroker.start();
  await broker.leave((await consumer(broker, BROKER)).session.peer);
  await broker.run(300_000);
  expect([broker.core.router.traffic.messagesIn, broker.core.router.catalogue.size]).toEqual([1, 0]);
});

test("B105, B106: the broker's figures and the heap's", async () => {
  const broker = await withQueue({}, lettered("abc"));
  await settle(broker, await consumer(broker, "q", 1), "a");
  const size = message("a").length;
  const figures = await sample(broker, BROKER);
  expect(figures).toMatchObject({ numConnections: 2, numDestinations: 2, numMsgs: 2, totalMsgBytes: 2 * size });
  expect(figures).toMatchObject({ numMsgsIn: 3, numMsgsOut: 1, msgBytesIn: 3 * size, msgBytesOut: size });
  for (const way of ["In", "Out"]) {
    expect(figures[`numPkts${way}`]).toBeGreaterThan(12);
    expect(figures[`pktBytes${way}`]).toBeGreaterThan(8 * figures[`numPkts${way}`]);
  }
  const { freeMemory, totalMemory, maxMemory } = await sample(broker, "mq.metrics.jvm");
  expect(freeMemory < totalMemory && totalMemory < maxMemory).toBe(true);
});

test("B107: the list has every destination but the broker's own, however many there are", async () => {
  const destinations = Array.from({ length: 5000 }, (_, i) => ({ name: `queue-number-${i}` }));
  const broker = await SimulatedBroker.start({
    settings: { destinations: [...destinations, { name: "t", kind: "topic" }] },
  });
  const list = await sample(broker, "mq.metrics.destination_list");
  expect(Object.keys(list)).toHaveLength(5001);
  expect(list["mq.metrics.destination.topic.t"]).toEqual({ name: "t", type: "topic", isTemporary: false });
  expect(list["mq.metrics.destination.queue.queue-number-4999"].type).toBe("queue");
});

test("B108: a queue's figures reach back to before anyone subscribed", async () => {
  const broker = await withQueue({ maxActiveConsumers: 1, maxBackupConsumers: 5 }, lettered("abc"));
  const size = message("a").length;
  await broker.drain("q");
  await broker.send("q", message("d"));
  const consumers = [await consumer(broker, "q", 0), await consumer(broker, "q", 0), await consumer(broker, "q", 0)];
  await broker.leave(consumers[2].session.peer);
  expect(await sample(broker, "mq.metrics.destination.queue.q")).toEqual({
    ...{ numActiveConsumers: 1, avgNumActiveConsumers: 1, peakNumActiveConsumers: 1 },
    ...{ numBackupConsumers: 1, avgNumBackupConsumers: 1, peakNumBackupConsumers: 2 },
    ...{ numMsgsIn: 4, numMsgsOut: 3, msgBytesIn: 4 * size, msgBytesOut: 3 * size },
    ...{ numMsgs: 1, avgNumMsgs: 2, peakNumMsgs: 3, peakMsgBytes: size },
    ...{ totalMsgBytes: size, avgTotalMsgBytes: Math.round(1.75 * size), peakTotalMsgBytes: 3 * size },
    ...{ diskUsed: size, diskReserved: expect.any(Number), diskUtilizationRatio: { type: "int", value: 0 } },
  });
});

test("B109: a topic is described once it exists, and holds a message once for all its subscriptions", async () => {
  const broker = await SimulatedBroker.start();
  const watcher = await consumer(broker, "mq.metrics.destination.topic.news");
  for (let i = 0; i < 2; i++) await consumer(broker, "/topic/news", 0);
  await broker.send("/topic/news", message("a"));
  await broker.run(60_000);
  expect(watcher.messages.map(({ body }) => plain(body))).toMatchObject([
    { numActiveConsumers: 2, peakNumActiveConsumers: 2, numMsgsIn: 1, numMsgs: 1, peakNumMsgs: 1 },
  ]);
});

test("B120: a durable subscription is fed across a restart, with persistent messages if that is set", async () => {
  const topics = { interval: "10s", persistent: true, timeToLive: 0 };
  let broker = await SimulatedBroker.start({ settings: { metrics: { topics } } });
  const subscribe = (credit) =>
    consumer(broker, source(BROKER, { durable: true }), credit, { containerId: "c" }, { name: "s" });
  await subscribe(0);
  broker = await broker.restart("power cut");
  await broker.run(15_000);
  expect((await subscribe(10)).messages).toHaveLength(3);
});

test("the topics obey access rules, take no wildcards and no senders, and can be switched off", async () => {
  const broker = await SimulatedBroker.start();
  const refusal = async (address, user = "admin") => refusalOf(await consumer(broker, address, 1, { user }));
  expect(await refusal(BROKER, "ana")).toContain("for administrators");
  for (const name of ["mq.metrics.>", "mq.metrics.destination.queue.*", "mq.metrics.other", `/queue/${BROKER}`]) {
    expect(await refusal(name)).toContain("Use one of the topics");
  }
  broker.setRules(`connection.NORMAL.allow.user=*\ntopic.${BROKER}.consume.allow.user=ana`);
  expect([await refusal(BROKER, "ana"), await refusal("mq.metrics.jvm", "ana")]).toEqual([
    undefined,
    expect.any(String),
  ]);
  expect(refusalOf(await producer(broker, BROKER))).toContain("Only the broker");

  const off = await SimulatedBroker.start({ settings: { metrics: { topics: { enabled: false } } } });
  expect(refusalOf(await consumer(off, BROKER))).toContain("metrics.topics.enabled");
});

test("B110: the figures go to the log at their interval, and by default never", async () => {
  const logged = async (log) => {
    const broker = await withQueue({}, lettered("abcdefghij"), { log });
    await broker.run(12_000);
    return broker.logs.map(({ text }) => text);
  };
  expect(await logged({})).toEqual([]);
  expect(await logged({ metricsEvery: "5s" })).toEqual([
    expect.stringMatching(
      /^Metrics\. \{"event":"broker.metrics","msgsInPerSecond":2,.*"numConnections":0,.*"numMsgs":10,.*"totalMemory":\d+/,
    ),
    expect.stringContaining('"msgsInPerSecond":0'),
  ]);
});
