// The requests that `imqcmd` makes to decide transactions, to send clients away and to end the broker.

import { expect, test } from "vitest";
import { EMPTY } from "../../src/base/bytes.ts";
import { answerImqcmd } from "../../src/management/imqcmd/answer.ts";
import { readGraph } from "../../src/protocols/openmq/admin/graph-reader.ts";
import { AdminType } from "../../src/protocols/openmq/admin/messages.ts";
import { int, long, Properties } from "../../src/protocols/openmq/wire/properties.ts";
import { xidBytes } from "../../src/protocols/openmq/wire/xid.ts";
import { message } from "./messages.ts";
import { OpenMqPeer, queue } from "./openmq-peer.ts";
import { manage, operatorOf } from "./operator.ts";
import { consumer } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";
import { StompPeer } from "./stomp-peer.ts";

function requestOf(type: keyof typeof AdminType, properties = {}) {
  const all = { JMQMessageType: int(AdminType[type]), ...properties };
  return { properties: new Properties(Object.entries(all)), body: EMPTY };
}

/** A branch that has consumed "in" and sent "out". */
async function scene(isPrepared: boolean) {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("in"));
  const client = await OpenMqPeer.connect(broker);
  await client.ask("setClientId", { JMQClientID: "app" });
  // The longest that XA allows (B32).
  const xid = xidBytes(`1:${"aa".repeat(64)}:${"01".repeat(64)}`);
  await client.consumer(queue("q"), { JMQSize: int(1) });
  const transactionId = (await client.ask("startTransaction", {}, xid)).number("JMQTransactionID");
  await client.acknowledge(client.messages, {}, { transactionId });
  await (await client.producer(queue("q"))).send("out", { items: { transactionId } });
  if (isPrepared) for (const step of ["endTransaction", "prepareTransaction"]) await client.ask(step, {}, xid);
  const ask = (type, properties = {}) =>
    broker.clock.finish(answerImqcmd(requestOf(type, properties), operatorOf(broker)));
  const transactions = async (properties = {}) =>
    readGraph((await ask("getTransactions", properties)).body).map((table) => Object.fromEntries(table));
  const [{ txnid }] = await transactions();
  return { broker, ask, transactions, which: { JMQTransactionID: { type: "long", value: BigInt(txnid) } } };
}

test.each([
  ["commitTransaction", true, "out"],
  ["rollbackTransaction", true, "in"],
  ["rollbackTransaction", false, "in"],
])("%s decides a transaction by its listed id (prepared: %s)", async (verb, isPrepared, body) => {
  const { broker, ask, which } = await scene(isPrepared);
  expect((await ask(verb, which)).properties.JMQStatus).toEqual(int(200));
  expect(await broker.drain("q")).toMatchObject([{ body }]);
  expect((await ask(verb, which)).properties.JMQStatus).toEqual(int(404));
});

test("query txn shows an open transaction's work and client, and commit txn leaves it to that client", async () => {
  const { ask, transactions, which } = await scene(false);
  expect((await ask("commitTransaction", which)).properties.JMQErrorString).toMatch(/is not prepared/);
  expect(await transactions(which)).toMatchObject([
    { nmsgs: 1, nacks: 1, clientid: "app", connection: expect.stringMatching(/^admin@./) },
  ]);
});

test("B195, B197: destroy dur waits for destroy cxn of its subscriber", async () => {
  const { broker, ask } = await scene(false);
  const subscriber = await consumer(
    broker,
    source("/topic/t", { durable: true }),
    1,
    { containerId: "c" },
    { name: "s" },
  );
  const destroy = async () =>
    (await ask("destroyDurable", { JMQDurableName: "s", JMQClientID: "c" })).properties.JMQStatus.value;
  const statuses = [await destroy()];
  const connections = readGraph((await ask("getConnections")).body).map((table) => Object.fromEntries(table));
  await ask("destroyConnection", { JMQConnectionID: long(connections.find(({ clientid }) => clientid === "c").cxnid) });
  await broker.run();
  statuses.push(await destroy(), await destroy());
  expect([subscriber.session.peer.ended, statuses]).toEqual([true, [500, 200, 404]]);
});

test("B193, B195: quiesce bkr and pause svc each have their undoing", async () => {
  const { broker, ask } = await scene(false);
  const service = { JMQServiceName: "amqp" };
  const states = [];
  for (const [verb, properties] of [["quiesce"], ["unquiesce"], ["pause", service], ["resume", service]]) {
    await ask(verb, properties);
    states.push((await manage(broker, "service.show", { name: "amqp" })).state);
  }
  expect(states).toEqual(["quiesced", "running", "paused", "running"]);
});

test("B198: metrics dst has a queue's peaks, in the types that imqcmd casts to", async () => {
  const { ask } = await scene(false);
  const { properties, body } = await ask("getMetrics", { JMQDestination: "q", JMQDestType: int(1) });
  expect(properties.JMQBodyType).toBe("DESTINATION");
  expect(Object.fromEntries(readGraph(body))).toMatchObject({ peakNumMsgs: 1, numActiveConsumers: 1, numMsgsOut: 0n });
  expect((await ask("getMetrics", { JMQServiceName: "none" })).properties.JMQStatus).toEqual(int(404));
});

test("B195: each service counts the messages of its own clients, whatever their protocol", async () => {
  const { broker, ask } = await scene(false);
  const stomp = await StompPeer.connect(broker);
  await stomp.put("/queue/s", "x".repeat(600_000));
  await stomp.ask("SUBSCRIBE", { id: 0, destination: "/queue/s" });
  await broker.send("other", message("a"));
  await broker.drain("other");
  const [amqp, jms, ofStomp] = ["amqp", "jms", "stomp"].map((name) => broker.core.counts.get(name).messages);
  expect([amqp, jms, ofStomp]).toMatchObject([2, 1, 1].map((messagesIn) => ({ messagesIn, messagesOut: 1 })));
  for (const bytes of [ofStomp.bytesIn, ofStomp.bytesOut]) expect(Math.round(bytes / 1000)).toBe(600);
  expect(readGraph((await ask("getMetrics")).body)).toMatchObject({ messagesIn: 2n, messagesOut: 1n });
});

test("restart bkr and shutdown bkr differ by one property", async () => {
  const asked = [];
  for (const properties of [{ JMQRestart: true }, {}])
    await answerImqcmd(requestOf("shutdown", properties), async (...call) => asked.push(call));
  expect(asked).toEqual(["broker.restart", "broker.stop"].map((name) => [name, { confirm: true }]));
});
