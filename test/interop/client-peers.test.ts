// waybill/client and bridges against other brokers, where they have only standard AMQP 1.0 to work with.

import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connect } from "../../src/client/index.ts";
import { failsWith, numerals, PATIENTLY, sendAll, texts } from "../client/scene.ts";
import { startArtemis } from "../support/peers/artemis.ts";
import type { Peer } from "../support/peers/peer.ts";
import { startRabbitMq } from "../support/peers/rabbitmq.ts";
import { Relay } from "../support/relay.ts";
import { BRIDGED_QUEUES, testBridges } from "./peer-bridges.ts";

const QUEUES = numerals(20).map((n) => ({ name: `q${n}`, topic: false, durable: true, consumers: 1 }));
const TOPIC = { name: "t", topic: true, durable: true, consumers: 2 };

describe.each([
  ["RabbitMQ", startRabbitMq],
  ["Artemis", startArtemis],
])("against %s", (name, start) => {
  let peer: Peer;
  let queuesUsed = 0;
  beforeAll(async () => {
    const destinations = [...QUEUES, ...BRIDGED_QUEUES, TOPIC];
    peer = await start({ destinations, detectsDuplicates: true, isBrief: true });
  });
  afterAll(() => peer?.[Symbol.asyncDispose]());

  describe("bridges", () => testBridges(name, () => peer));

  async function open(options = {}, port = peer.port) {
    const { user, password } = peer;
    const connection = await connect(`amqp://127.0.0.1:${port}`, { user, password, onError() {}, ...options });
    onTestFinished(() => connection.close());
    const { address } = peer.addressesOf(QUEUES[queuesUsed++]!);
    // Artemis takes a bare name for a topic's.
    return { connection, queue: { kind: "queue", name: address } as const };
  }

  async function take(receiver, from, limit, options = {}) {
    const messages = [];
    for await (const message of receiver.messages(from, { limit, ...options })) messages.push(message);
    return messages;
  }

  /** A last message that comes first shows that the queue was empty. */
  async function expectEmpty(connection, queue) {
    await connection.send(queue, "last");
    expect(await texts(take(connection, queue, 1))).toEqual(["last"]);
  }

  test("bodies, fields and properties arrive", async () => {
    const { connection, queue } = await open();
    const large = randomBytes(3_000_000);
    const fields = { correlationId: "c", subject: "s", groupId: "g", properties: { n: 7, big: 2n ** 60n, on: true } };
    const bodies = [{ text: "héllo" }, { json: { a: [1] } }, { map: { a: 1.5 } }, { stream: ["x", 2] }];
    const ids = await Promise.all(
      [...bodies, { bytes: large }].map((b) => connection.send(queue, { ...b, ...fields })),
    );
    const received = await take(connection, queue, 5);
    expect(received).toMatchObject(ids.map((messageId) => ({ ...fields, messageId, persistent: true })));
    expect(received.pop().bytes().equals(large)).toBe(true);
    expect(received.map(({ bodyType, body }) => ({ [bodyType]: body }))).toEqual(bodies);
  });

  test("overlapping sends are confirmed, and arrive once and in order", async () => {
    const { connection, queue } = await open();
    await sendAll(connection, queue, numerals(3000));
    expect(await texts(take(connection, queue, 3000))).toEqual(numerals(3000));
    await expectEmpty(connection, queue);
  });

  test("receive waits, or does not", async () => {
    const { connection, queue } = await open({ prefetch: 0 });
    const consumer = await connection.consumer(queue);
    expect(await consumer.receive({ timeoutMs: 0 })).toBeUndefined();
    expect(await consumer.receive({ timeoutMs: 20 })).toBeUndefined();
    const waiting = consumer.receive();
    await connection.send(queue, "a");
    expect((await waiting).text()).toBe("a");
  });

  test("what is not acknowledged comes again", async () => {
    const { connection, queue } = await open();
    await sendAll(connection, queue, ["a", "b", "c"]);
    const session = await connection.session({ acknowledge: "individual" });
    (await take(session, queue, 3))[1].acknowledge();
    await session.close();
    const again = await take(connection, queue, 2);
    expect(
      again
        .map((message) => [message.text(), message.redelivered])
        .sort()
        .join(" "),
    ).toBe("a,true c,true");
    await expectEmpty(connection, queue);
  });

  test("a listener that throws gets its message again", async () => {
    const { connection, queue } = await open({ listenerRetries: 0 });
    const counts = [];
    await connection.listen(queue, ({ deliveryCount }) => {
      if (counts.push(deliveryCount) === 1) throw new Error("once");
    });
    await connection.send(queue, "a");
    await expect.poll(() => counts, PATIENTLY).toEqual([0, 1]);
  });

  test("a topic reaches each subscriber", async () => {
    const { connection } = await open();
    const { address, source } = peer.addressesOf(TOPIC);
    const topic = (name) => ({ kind: "topic", name }) as const;
    const consumers = await Promise.all(["0", "1"].map((n) => connection.consumer(topic(source.replace("%d", n)))));
    await connection.send(topic(address), "news");
    expect(await texts(await Promise.all(consumers.map((consumer) => consumer.receive())))).toEqual(["news", "news"]);
  });

  test("a request gets its reply", async () => {
    const { connection, queue } = await open();
    await connection.listen(queue, (request) => connection.reply(request, request.text().toUpperCase()));
    expect((await connection.request(queue, "ping")).text()).toBe("PING");
  });

  test("after a cut, what was unconfirmed is sent again and consumers go on", async () => {
    const relay = await Relay.to(peer.port);
    const { connection, queue } = await open({ reconnectDelayMs: 1 }, relay.port);
    const [producer, consumer] = [await connection.producer(queue), await connection.consumer(queue)];
    void relay.lose("client").then(() => relay.cut());
    await producer.send("a");
    expect([(await consumer.receive()).text(), relay.arrivals]).toEqual(["a", 2]);
  });

  test("what the broker lacks is refused, and the connection goes on", async () => {
    const { connection, queue } = await open({ reconnectDelayMs: 1 });
    await expect(connection.xaSession()).rejects.toEqual(failsWith("NOT_SUPPORTED"));
    if (name === "RabbitMQ") {
      await expect(connection.send("/queues/missing", "")).rejects.toEqual(failsWith("NOT_FOUND"));
      await expect(connection.transactedSession()).rejects.toEqual(failsWith("NOT_SUPPORTED"));
      await expect(connection.consumer(queue, { selector: "a = 1" })).rejects.toEqual(failsWith("NOT_SUPPORTED"));
      await expect(connection.browse(queue)[Symbol.asyncIterator]().next()).rejects.toEqual(failsWith("NOT_SUPPORTED"));
    }
    await expectEmpty(connection, queue);
  });

  if (name !== "Artemis") return;

  test("transactions commit and roll back", async () => {
    const { connection, queue } = await open();
    const session = await connection.transactedSession();
    const consumer = await session.consumer(queue);
    await session.send(queue, "dropped");
    await session.rollback();
    await session.send(queue, "kept");
    await session.commit();
    expect((await consumer.receive()).text()).toBe("kept");
    await session.rollback();
    expect(await consumer.receive()).toMatchObject({ body: "kept", redelivered: true });
    await session.commit();
    await session.close();
    await expectEmpty(connection, queue);
  });

  test("selectors and browsing work", async () => {
    const { connection, queue } = await open();
    for (const n of [1, 2]) await connection.send(queue, { text: String(n), properties: { n } });
    const browsed = [];
    for await (const message of connection.browse(queue, { limit: 2 })) browsed.push(message);
    expect(await texts([...browsed, ...(await take(connection, queue, 1, { selector: "n = 2" }))])).toEqual([
      "1",
      "2",
      "2",
    ]);
  });

  test("a durable subscription collects until it is removed", async () => {
    const { connection } = await open({ clientId: "desk" });
    const topic = { kind: "topic", name: "prices" } as const;
    await (await connection.consumer(topic, { subscription: "s" })).close();
    await connection.send(topic, "kept");
    expect(await texts(take(connection, topic, 1, { subscription: "s" }))).toEqual(["kept"]);
    await connection.unsubscribe("s");
    await expect(connection.unsubscribe("s")).rejects.toEqual(failsWith("NOT_FOUND"));
  });
});
