// Bridges to and from another maker's broker, through a relay that loses bytes and cuts connections.

import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { connect } from "../../src/client/index.ts";
import { numerals, PATIENTLY, sendAll, texts } from "../client/scene.ts";
import type { Peer } from "../support/peers/peer.ts";
import { Relay } from "../support/relay.ts";
import { connectRhea } from "../support/rhea-connection.ts";
import { testDirectory } from "../support/test-directory.ts";

export const BRIDGED_QUEUES = numerals(12).map((n) => ({ name: `b${n}`, topic: false, durable: true, consumers: 1 }));

/** How that frame begins. */
const DISPOSITION = "\0S\x15";

export function testBridges(product: string, peerOf: () => Peer): void {
  const unused = [...BRIDGED_QUEUES];

  async function scene() {
    const peer = peerOf();
    const { user, password } = peer;
    const [relay, broker] = await Promise.all([Relay.to(peer.port), startBroker({ data: testDirectory() })]);
    const here = await connect(broker.url, { reconnectDelayMs: 1, onError() {} });
    const there = await connect(`amqp://127.0.0.1:${peer.port}`, { user, password });
    onTestFinished(async () => void (await Promise.all([here.close(), there.close()]).finally(broker.stop)));
    const queue = unused.shift()!;
    const origin = `amqp://${user}:${password}@127.0.0.1:${relay.port}`;
    const status = () => broker.manage("bridge.show", { name: "x" });
    const until = (wanted: object) => expect.poll(status, PATIENTLY).toMatchObject(wanted);
    const add = async (source: string, target: string, given: object, state = "forwarding") => {
      const settings = { retryDelay: "5ms", maxRetryDelay: "50ms", ...given };
      await broker.manage("bridge.add", { name: "x", source, target, settings });
      await until({ state });
    };
    const far = { kind: "queue", name: peer.addressesOf(queue).address } as const;
    return {
      peer,
      relay,
      broker,
      here,
      there,
      origin,
      status,
      until,
      add,
      far,
      name: queue.name,
      url: `${origin}/${queue.name}`,
    };
  }

  async function take(connection, from, limit) {
    const messages = [];
    for await (const message of connection.messages(from, { limit })) messages.push(message);
    return messages;
  }

  /** All that comes before a last message, which the test has sent the same way. */
  async function untilLast(connection, from): Promise<string[]> {
    const seen = [];
    for await (const message of connection.messages(from)) {
      message.acknowledge();
      if (message.text() === "last") break;
      seen.push(message.text());
    }
    return seen;
  }

  test("a bridge each way keeps bodies, fields, properties and order, with its ends looked up by name", async () => {
    const { broker, here, add, peer, name, url } = await scene();
    const { user, password, port } = peer;
    const factory = { url: `amqp://127.0.0.1:${port}`, user, password };
    await broker.manage("object.add", { type: "factory", name: "jms/Peer", attributes: factory });
    await broker.manage("object.add", { type: "queue", name: "jms/Far", attributes: { name } });
    await broker.manage("object.add", { type: "queue", name: "jms/Near", attributes: { name: "out" } });
    await add("object:jms/Near", "object:jms/Far", { targetFactory: "jms/Peer", quality: "at-least-once" });
    await broker.manage("bridge.add", {
      name: "y",
      source: url,
      target: "back",
      settings: { quality: "at-least-once" },
    });
    const large = randomBytes(3_000_000);
    const fields = { correlationId: "c", subject: "s", properties: { n: 7, big: 2n ** 60n, on: true } };
    const ids = await Promise.all(
      [{ bytes: large }, { json: { a: [1] } }].map((body) => here.send("out", { ...body, ...fields })),
    );
    await sendAll(here, "out", numerals(1000));
    const [first, second, ...rest] = await take(here, "back", 1002);
    expect([first, second]).toMatchObject(ids.map((messageId) => ({ ...fields, messageId, persistent: true })));
    expect([first.bytes().equals(large), second.json(), await texts(rest)]).toEqual([true, { a: [1] }, numerals(1000)]);
  });

  test("D72: a bridge refuses exactly-once either way, unless it may degrade", async () => {
    const { broker, here, there, add, until, url, far } = await scene();
    await here.send("out", "a");
    await add("out", url, {}, "refused");
    await until({
      messages: 1,
      gives: undefined,
      lastError: expect.stringMatching(/cannot give exactly-once.*allowDegrade/),
    });
    await broker.manage("bridge.update", { name: "x", settings: { allowDegrade: true } });
    await until({ messages: 0, gives: "at-least-once" });
    await broker.manage("bridge.update", {
      name: "x",
      settings: { source: url, target: "in" },
      unset: ["allowDegrade"],
    });
    await until({ state: "refused", lastError: expect.stringMatching(/sourceIdsAreUnique/) });
    expect(await take(there, far, 1)).toMatchObject([{ body: "a", deliveryCount: 0 }]);
  });

  test.each([
    ["at-least-once", {}, "a a"],
    ["at-most-once", {}, "a"],
    ["exactly-once", { targetDetectsDuplicates: true, allowDegrade: true }, product === "Artemis" ? "a" : "a a"],
  ])("D72: a push whose answers are lost, asked for %s", async (quality, more, expected) => {
    const { broker, relay, here, there, add, until, url, far } = await scene();
    await add("out", url, { quality, ...more });
    await until({ gives: expected === "a" ? quality : "at-least-once" });
    const answered = relay.lose("broker");
    await here.send("out", "a");
    await answered;
    // What it said may have been only credit.
    const [arrived] = await take(there, far, 1);
    await broker.crash();
    relay.cut();
    await broker.restart();
    await here.send("out", "last");
    expect([arrived.text(), ...(await untilLast(there, far))].join(" ")).toBe(expected);
  });

  test.each([
    ["at-least-once", { forwarded: 2 }, "a a"],
    ["at-most-once", { forwarded: 1 }, "a"],
    ["exactly-once", { repeats: 1 }, "a"],
  ])("D72: a pull that is cut as it accepts a message, asked for %s", async (quality, counts, expected) => {
    const { broker, relay, here, there, add, until, url, far } = await scene();
    await add(url, "in", { quality, sourceIdsAreUnique: true });
    relay.cutAt("client", DISPOSITION);
    await there.send(far, "a");
    await until({ ...counts, gives: quality });
    await broker.restart();
    await there.send(far, "last");
    expect((await untilLast(here, "in")).join(" ")).toBe(expected);
  });

  test("D72: through many cuts and crashes, a pull by ids loses and repeats nothing", async () => {
    const { broker, relay, here, there, add, url, far } = await scene();
    const depth = () => broker.destination("in").counts().messages;
    await add(url, "in", { sourceIdsAreUnique: true });
    for (let round = 0; round < 6; round++) {
      const sending = sendAll(
        there,
        far,
        numerals(500).map((n) => `${round}.${n}`),
      );
      await expect.poll(depth, { ...PATIENTLY, interval: 1 }).toBeGreaterThan(500 * round);
      if (round % 3 === 2) await broker.crash().then(broker.restart);
      else relay.cut();
      await sending;
    }
    await expect.poll(depth, PATIENTLY).toBeGreaterThanOrEqual(3000);
    await there.send(far, "last");
    const arrived = await untilLast(here, "in");
    expect([arrived.length, new Set(arrived).size]).toEqual([3000, 3000]);
  });

  test("a message with no id is left at the source, and is still there when the bridge has gone", async () => {
    const { broker, peer, there, add, until, url, far } = await scene();
    await add(url, "in", { sourceIdsAreUnique: true });
    const stock = await connectRhea({ ...peer, ports: { amqp: peer.port } });
    stock.open_sender({ target: { address: far.name, capabilities: "queue" } }).send({ body: "a", durable: true });
    await until({ leftAtSource: 1, forwarded: 0, lastError: expect.stringMatching(/no message-id/) });
    stock.close();
    await broker.manage("bridge.remove", { name: "x", confirm: true });
    expect(await texts(take(there, far, 1))).toEqual(["a"]);
  });

  if (product === "RabbitMQ") {
    test("a selector or a topic that RabbitMQ cannot serve is refused, and a missing queue loses nothing", async () => {
      const { broker, here, add, until, origin, url } = await scene();
      const change = (settings, unset = []) => broker.manage("bridge.update", { name: "x", settings, unset });
      await add(url, "in", { quality: "at-least-once", selector: "n = 1" }, "refused");
      await until({ lastError: expect.stringMatching(/selectors/) });
      await change({ source: `${origin}/topic/t` }, ["selector"]);
      await until({ state: "refused", lastError: expect.stringMatching(/Bind a queue/) });
      await here.send("out", "a");
      await change({ source: "out", target: `${origin}/missing` });
      await until({ state: "retrying", messages: 1, lastError: expect.stringMatching(/missing/) });
    });
    return;
  }

  test("D73: a bridge's durable subscription on Artemis collects what it selects, until it is removed", async () => {
    const { broker, peer, here, there, add, status, origin } = await scene();
    const topic = { kind: "topic", name: "bridged.prices" } as const;
    await add(`${origin}/topic/${topic.name}`, "in", { quality: "at-least-once", selector: "n > 1" });
    await broker.stop();
    for (const n of [1, 2]) await there.send(topic, { text: String(n), properties: { n } });
    await broker.restart();
    expect(await texts(take(here, "in", 1))).toEqual(["2"]);
    const { clientId } = await status();
    await broker.manage("bridge.remove", { name: "x", confirm: true });
    await using heir = await connect(`amqp://127.0.0.1:${peer.port}`, {
      clientId,
      user: peer.user,
      password: peer.password,
    });
    await expect(heir.unsubscribe("x")).rejects.toMatchObject({ code: "NOT_FOUND" });
  });
}
