// STOMP subscriptions and temporary destinations, in the spellings of other brokers (A90).

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { StompPeer } from "./stomp-peer.ts";

const destination = "/topic/t";

test.each([
  ["ActiveMQ", { "client-id": "c" }, { "activemq.subscriptionName": "s" }],
  ["Artemis", { "client-id": "c" }, { "durable-subscription-name": "s" }],
  ["Open MQ", { "client-id": "c" }, { "durable-subscriber-name": "s" }],
  ["RabbitMQ", {}, { durable: true, "auto-delete": false }],
  ["RabbitMQ with a queue name", {}, { durable: true, "auto-delete": false, "x-queue-name": "s" }],
])("a durable subscription as for %s lasts until an UNSUBSCRIBE repeats its header", async (_, login, durable) => {
  let broker = await SimulatedBroker.start();
  const subscribe = async () =>
    (await StompPeer.connect(broker, login)).ask("SUBSCRIBE", { id: 0, destination, ...durable });
  const first = await subscribe();
  await first.ask("UNSUBSCRIBE", { id: 0 });
  await first.put(destination, "kept");
  broker = await broker.restart("power cut");
  const second = await subscribe();
  await second.ask("UNSUBSCRIBE", { id: 0, ...durable });
  await second.put(destination, "dropped");
  await second.ask("SUBSCRIBE", { id: 0, destination, ...durable });
  expect([second.texts, second.error]).toEqual([["kept"], undefined]);
});

test.each([{ "x-queue-name": "s" }, { "durable-subscription-name": "s", shared: true }])(
  "subscribers with %j share the messages",
  async (shared) => {
    const broker = await SimulatedBroker.start();
    const pair = [await StompPeer.connect(broker), await StompPeer.connect(broker)];
    for (const each of pair) await each.ask("SUBSCRIBE", { id: 0, destination, ...shared });
    await pair[0].put(destination, "a", "b", "c", "d");
    expect(pair.map(({ texts }) => texts.join(""))).toEqual(["ac", "bd"]);
  },
);

test("a subscription belongs to its user, and so does an id such as sub-0", async () => {
  const broker = await SimulatedBroker.start();
  const subscribe = async (login, headers) =>
    (await StompPeer.connect(broker, { login })).ask("SUBSCRIBE", { id: "sub-0", destination, ...headers });
  await subscribe("ann", { "x-queue-name": "s" });
  expect((await subscribe("bob", { "x-queue-name": "s" })).error?.code).toBe("NOT_ALLOWED");
  const both = [await subscribe("ann", { durable: true }), await subscribe("bob", { durable: true })];
  await both[0].put(destination, "a");
  expect(both.map(({ texts }) => texts)).toEqual([["a"], ["a"]]);
});

test("a wildcard subscriber learns the true topic, whatever an AMQP sender says or leaves out", async () => {
  const broker = await SimulatedBroker.start();
  const client = await StompPeer.connect(broker);
  await client.ask("SUBSCRIBE", { id: "all", destination: "/topic/price.>" });
  const forged = { fields: { to: "price.oil" }, annotations: { "x-opt-waybill-topic": "/topic/price.gold" } };
  const sent = [{}, { fields: { to: "price.gold" } }, forged, { fields: { to: "price.oil" } }].map((parts) =>
    message("x", parts),
  );
  await broker.send("/topic/price.oil", ...sent, message("x".repeat(300_000)));
  await broker.until(() => client.messages.length === 5);
  expect(client.messages.map(({ headers }) => headers.destination)).toEqual(Array(5).fill("/topic/price.oil"));
});

test("selectors, wildcards, no-local and the kinds of Artemis choose the messages", async () => {
  const broker = await SimulatedBroker.start();
  const client = await StompPeer.connect(broker);
  await client.ask("SUBSCRIBE", {
    id: "eu",
    destination: "/topic/price.>",
    selector: "region = 'eu' AND JMSPriority > 5",
  });
  await client.ask("SUBSCRIBE", { id: "others", destination: "/topic/price.oil", "no-local": true });
  await client.ask("SUBSCRIBE", { id: "bare", destination: "news", "subscription-type": "MULTICAST" });
  await client.ask("SEND", { destination: "/topic/price.oil", region: "us", priority: 9 });
  await client.ask("SEND", { destination: "/topic/price.oil", region: "eu", priority: 9 });
  await client.ask("SEND", { destination: "news", "destination-type": "ANYCAST" });
  await client.ask("SEND", { destination: "news", "destination-type": "MULTICAST" });
  expect(client.messages.map(({ headers }) => `${headers.subscription} ${headers.destination}`)).toEqual([
    "eu /topic/price.oil",
    "bare news",
  ]);
});

test("STOMP 1.0 subscribes and unsubscribes by destination alone", async () => {
  const client = await StompPeer.connect(await SimulatedBroker.start(), { "accept-version": undefined });
  await client.ask("SUBSCRIBE", { destination });
  await client.put(destination, "a");
  await client.ask("UNSUBSCRIBE", { destination });
  await client.put(destination, "b");
  expect([client.texts, client.messages[0].headers.subscription, client.error]).toEqual([["a"], undefined, undefined]);
});

test("a browser sees the queue and its end, and takes nothing", async () => {
  const broker = await SimulatedBroker.start();
  const client = await StompPeer.connect(broker);
  await client.put("/queue/q", "a", "b");
  await client.ask("SUBSCRIBE", { id: 0, destination: "/queue/q", browser: true });
  expect(client.messages.map(({ text, headers }) => headers.browser ?? text)).toEqual(["a", "b", "end"]);
  expect(await broker.drain("q")).toHaveLength(2);
});

test.each([
  ["implied", undefined, "/temp-queue/r"],
  ["made before the request", "before", "mine"],
  ["made after the request", "after", "mine"],
])("a reply reaches a temporary queue whose subscription is %s", async (_, when, subscription) => {
  const broker = await SimulatedBroker.start();
  const [asker, other, server] = [
    await StompPeer.connect(broker),
    await StompPeer.connect(broker),
    await StompPeer.connect(broker),
  ];
  const own = { id: "mine", destination: "/temp-queue/r" };
  await other.ask("SUBSCRIBE", own);
  await server.ask("SUBSCRIBE", { id: 0, destination: "/queue/service" });
  if (when === "before") await asker.ask("SUBSCRIBE", own);
  await asker.ask("SEND", { destination: "/queue/service", "reply-to": own.destination });
  if (when === "after") await asker.ask("SUBSCRIBE", own);
  const replyTo = server.messages[0].headers["reply-to"];
  await server.put(replyTo, "answer");
  expect(asker.messages).toMatchObject([{ text: "answer", headers: { subscription, destination: own.destination } }]);
  expect(other.messages).toEqual([]);
  expect((await other.ask("SUBSCRIBE", { id: 1, destination: replyTo })).error?.code).toBe("NOT_ALLOWED");

  await asker.ask("UNSUBSCRIBE", { id: subscription });
  expect([asker.ended, server.ended]).toEqual([false, false]);
  await server.put(replyTo, "too late");
  expect(server.error?.code).toBe("NOT_FOUND");
});

test("RabbitMQ's /amq/queue/ is a queue, and its /exchange/ is refused", async () => {
  const client = await StompPeer.connect(await SimulatedBroker.start());
  await client.put("/queue/q", "one");
  await client.put("/amq/queue/q", "two");
  await client.ask("SUBSCRIBE", { id: 0, destination: "/amq/queue/q" });
  await client.put("/exchange/amq.topic/q", "three");
  expect([client.texts, client.error?.code]).toEqual([["one", "two"], "ADDRESS_INVALID"]);
});

test("a client may send to any number of destinations", async () => {
  const broker = await SimulatedBroker.start();
  const client = await StompPeer.connect(broker);
  for (let i = 0; i < 400; i++) client.send("SEND", { destination: `/queue/q${i % 200}` }, `${i}`);
  await client.ask("DISCONNECT");
  expect((await broker.drain("q7")).map(({ body }) => body)).toEqual(["7", "207"]);
});

test("a sender hears of its message's arrival and consumption", async () => {
  const broker = await SimulatedBroker.start();
  const [sender, consumer] = [await StompPeer.connect(broker), await StompPeer.connect(broker)];
  const reports = { "reply-to": "/temp-queue/reports", JMS_IBM_Report_COA: 256, JMS_IBM_Report_COD: 14336 };
  await sender.ask("SEND", { destination: "/queue/q", "message-id": "m1", ...reports }, "order");
  await consumer.ask("SUBSCRIBE", { id: 0, destination: "/queue/q", ack: "client" });
  expect(sender.messages).toMatchObject([{ headers: { JMS_IBM_Feedback: "259", "correlation-id": "m1" } }]);
  await consumer.ask("ACK", { id: consumer.messages[0].headers.ack });
  expect(sender.messages[1]).toMatchObject({
    text: "order",
    headers: { JMS_IBM_Feedback: "260", JMS_IBM_MQMD_OriginalLength: "5" },
  });
  await sender.ask("SEND", { destination: "/queue/q", JMS_IBM_Report_COA: 256 });
  expect(sender.error?.reason).toBe("2027");
});

test("?get=complete joins segments that were sent out of order", async () => {
  const client = await StompPeer.connect(await SimulatedBroker.start());
  const segment = (JMS_IBM_MQMD_Offset, JMS_IBM_MQMD_MsgFlags, text) =>
    client.ask("SEND", { destination: "/queue/q", "group-id": "g", JMS_IBM_MQMD_Offset, JMS_IBM_MQMD_MsgFlags }, text);
  await client.ask("SUBSCRIBE", { id: 0, destination: "/queue/q?get=complete" });
  await segment(6, 6, "world");
  expect(client.messages).toEqual([]);
  await segment(0, 2, "hello ");
  expect(client.messages).toMatchObject([{ text: "hello world", headers: { destination: "/queue/q" } }]);
});
