// An Open MQ client whose queue is on another node, so that every answer of its Session comes later.

import { expect, test } from "vitest";
import { Flag } from "../../../src/protocols/openmq/wire/constants.ts";
import { int } from "../../../src/protocols/openmq/wire/properties.ts";
import { OpenMqPeer, queue, topic } from "../openmq-peer.ts";
import { lettered } from "../scenes.ts";
import { clusterWith, depths, NEWS_MS, sendFrom } from "./member-scenes.ts";
import { depthOf, threeQueues } from "./scenes.ts";

test("it sends, browses and consumes in a transaction, and requests that do not wait keep their order", async () => {
  const { cluster, a } = await threeQueues();
  const client = await OpenMqPeer.connect(a);
  const asked = ["setClientId", "addProducer", "ping"].map((type) =>
    client.tell(type, { ...queue("qb"), JMQClientID: "app" }, undefined, { flags: Flag.wantsReply }),
  );
  await cluster.until(() => asked.every((one) => client.replyTo(one)));
  expect(client.packets.slice(-3).map((reply) => [reply.correlation, reply.properties().number("JMQStatus")])).toEqual(
    asked.map((one) => [one, 200]),
  );

  const producer = await client.producer(queue("qb"));
  for (const text of "abc") expect((await producer.send(text)).status).toBe(200);
  expect((await client.ask("browse", queue("qb"))).body.length / 32).toBe(3);
  await client.consumer(queue("qb"));
  await cluster.until(() => client.messages.length === 3);
  const JMQTransactionID = (await client.ask("startTransaction")).get("JMQTransactionID");
  await client.acknowledge(client.messages.slice(0, 2), {}, { transactionId: JMQTransactionID.value });
  expect((await client.ask("commitTransaction", { JMQTransactionID })).status).toBe(200);
  expect([(await client.ask("goodbye")).status, client.texts, depthOf(cluster, "b")]).toEqual([200, [..."abc"], 1]);
});

test("a wildcard reaches the topics of every shard in order, and a watcher hears of consumers on any node", async () => {
  const { cluster, a, b, c } = await threeQueues();
  const [sender, one, other] = [await OpenMqPeer.connect(a), await OpenMqPeer.connect(b), await OpenMqPeer.connect(c)];
  await sender.watch(topic("eu.oil"));
  const producer = await sender.producer(topic("eu.*"));
  await one.consumer(topic("eu.oil"));
  await other.consumer(topic("eu.tin"));
  for (const text of "abc") producer.post(text);
  await cluster.run(2000);
  b.kill();
  await cluster.run(10_000);
  expect([one.texts, other.texts]).toEqual([[..."abc"], [..."abc"]]);
  expect(sender.consumerEvents).toEqual(["eu.oil 0", "eu.oil 1", "eu.oil 0"]);
});

test("D46: a connection consumer is at home on its own node's member, and reaches the others too", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }]);
  const [a, b, c] = cluster.nodes;
  await sendFrom(c, "q", lettered("c"));
  const client = await OpenMqPeer.connect(b);
  expect((await client.ask("addConsumer", { ...queue("q"), JMQSize: int(1000) })).status).toBe(200);
  await cluster.run(NEWS_MS);
  await sendFrom(a, "q", lettered("aa"));
  await cluster.until(() => client.messages.length === 3);
  expect(depths(cluster)).toEqual([0, 2, 1]);
});
