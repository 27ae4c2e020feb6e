// Settlement, flow control and refusals as rhea sees them.

import type { Socket } from "node:net";
import type { AmqpError, Delivery } from "rhea";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { type Node, newNode } from "./clients/client.ts";
import { type Arrival, outcomeOf, RheaConnection, terminus } from "./clients/rhea.ts";
import { sharedBroker } from "./shared-broker.ts";

const SETTLED = 1;
const SECOND = 1;
const DEAD_MESSAGE_QUEUE: Node = { kind: "queue", address: "mq.sys.dmq" };

const broker = sharedBroker();
let client: RheaConnection;
let queue: Node;

beforeEach(() => {
  client = new RheaConnection(broker);
  queue = newNode("queue");
});
afterEach(() => client[Symbol.asyncDispose]());

const put = (...bodies: string[]) => client.put(queue, ...bodies.map((body) => ({ body, durable: true })));
const bodiesOf = (arrivals: Arrival[]) => arrivals.map(({ message }) => message.body);
const countsOf = (arrivals: Arrival[]) => arrivals.map(({ message }) => [message.body, message.delivery_count ?? 0]);
const socketOf = ({ connection }: RheaConnection): Socket => connection.socket;

/** What a new consumer finds in the queue, once the broker has read all that came before. */
async function waiting(): Promise<Arrival[]> {
  await client.roundTrip();
  return (await client.inbox(queue)).drain();
}

describe("settle modes", () => {
  test("a pre-settled send is delivered", async () => {
    const sender = await client.sender(queue, { snd_settle_mode: SETTLED });
    sender.send({ body: "fire and forget" });
    expect(sender.snd_settle_mode).toBe(SETTLED);
    expect((await (await client.inbox(queue)).fetch()).message.body).toBe("fire and forget");
  });

  test("a pre-settled delivery removes the message at once", async () => {
    await put("once");
    const inbox = await client.inbox(queue, { snd_settle_mode: SETTLED });
    expect((await inbox.fetch()).delivery.remote_settled).toBe(true);
    inbox.link.close();
    expect(await waiting()).toEqual([]);
  });

  test("in mode second the broker settles after the consumer's outcome", async () => {
    await put("twice");
    const inbox = await client.inbox(queue, { rcv_settle_mode: SECOND });
    expect(inbox.link.rcv_settle_mode).toBe(SECOND);
    const { delivery } = await inbox.fetch();
    expect(delivery.remote_settled).toBe(false);
    delivery.accept();
    expect((await client.event(inbox.link, "settled")).delivery).toBe(delivery);
    inbox.link.close();
    expect(await waiting()).toEqual([]);
  });
});

describe("outcomes", () => {
  test.each<[string, (delivery: Delivery) => void, unknown[]]>([
    ["accepted removes the message", (delivery) => delivery.accept(), []],
    ["released puts it back in its place", (delivery) => delivery.release(), [["first", 0]]],
    ["modified puts it back", (delivery) => delivery.modified({}), [["first", 0]]],
    [
      "modified as failed counts a delivery",
      (delivery) => delivery.modified({ delivery_failed: true }),
      [["first", 1]],
    ],
  ])("%s", async (_, settle, returned) => {
    await put("first", "second");
    const inbox = await client.inbox(queue);
    settle((await inbox.fetch()).delivery);
    inbox.link.close();
    expect(countsOf(await waiting())).toEqual([...returned, ["second", 0]]);
  });

  test("modified as undeliverable here keeps the message from that link only", async () => {
    await put("not here", "fine");
    const picky = await client.inbox(queue);
    (await picky.fetch()).delivery.modified({ undeliverable_here: true });
    await client.roundTrip();
    expect(bodiesOf(await picky.drain())).toEqual(["fine"]);
    expect(countsOf(await waiting())).toEqual([["not here", 0]]);
  });

  test("modified merges its annotations into the message", async () => {
    await client.put(queue, { body: "noted", message_annotations: { "x-opt-kept": "a", "x-opt-replaced": "b" } });
    const { delivery } = await (await client.inbox(queue)).fetch();
    delivery.modified({ message_annotations: { "x-opt-replaced": "c", "x-opt-added": "d" } });
    const [again] = await waiting();
    expect(again?.message.message_annotations).toMatchObject({
      "x-opt-kept": "a",
      "x-opt-replaced": "c",
      "x-opt-added": "d",
    });
  });

  test("rejected moves the message to the dead message queue, with the reason", async () => {
    await client.put(queue, { body: "poison", message_id: "m-1", durable: true, application_properties: { order: 7 } });
    const inbox = await client.inbox(queue);
    (await inbox.fetch()).delivery.reject({ condition: "app:unreadable", description: "no such order" });
    const { message } = await (await client.inbox(DEAD_MESSAGE_QUEUE, { autoaccept: true })).fetch();
    expect({ ...message }).toMatchObject({
      body: "poison",
      message_id: "m-1",
      application_properties: {
        order: 7,
        JMS_SUN_DMQ_UNDELIVERED_REASON: "UNDELIVERABLE",
        JMS_SUN_DMQ_UNDELIVERED_TIMESTAMP: expect.any(Number),
        JMS_SUN_DMQ_BODY_TRUNCATED: false,
      },
    });
    inbox.link.close();
    expect(await waiting()).toEqual([]);
  });

  test.each<[string, (consumer: RheaConnection) => unknown, number]>([
    ["an orderly close returns unsettled messages uncounted", (consumer) => consumer[Symbol.asyncDispose](), 0],
    ["a lost connection counts unsettled messages as failed", (consumer) => socketOf(consumer).end(), 1],
  ])("%s", async (_, leave, count) => {
    await put("held");
    const consumer = new RheaConnection(broker);
    await (await consumer.inbox(queue)).fetch();
    await leave(consumer);
    expect(countsOf([await (await client.inbox(queue)).fetch()])).toEqual([["held", count]]);
  });
});

describe("flow", () => {
  test("a drain gives what is waiting, up to its credit, and is always answered", async () => {
    const inbox = await client.inbox(queue);
    expect(await inbox.drain(5)).toEqual([]);
    await put("a", "b", "c");
    expect(bodiesOf(await inbox.drain(2))).toEqual(["a", "b"]);
    expect(bodiesOf(await inbox.drain(5))).toEqual(["c"]);
  });

  test("competing consumers each get their own messages", async () => {
    const [one, other] = [await client.inbox(queue), await client.inbox(queue)];
    await put("a", "b", "c");
    expect(bodiesOf([await one.fetch(), await other.fetch(), await one.fetch()])).toEqual(["a", "b", "c"]);
  });

  test("a topic accepts a message that nobody subscribes to, and keeps nothing for later subscribers", async () => {
    const topic = newNode("topic");
    await client.put(topic, { body: "early" });
    const subscriber = await client.inbox(topic);
    await client.put(topic, { body: "late" });
    expect(bodiesOf(await subscriber.drain())).toEqual(["late"]);
  });

  test("a client that asks for heartbeats gets empty frames while idle", async () => {
    await using idle = new RheaConnection(broker, { idle_time_out: 1000 });
    await idle.event(idle.connection, "connection_open");
    for (let beat = 0; beat < 3; beat++) {
      const bytes = (await idle.event(socketOf(idle), "data")) as unknown as Buffer;
      expect(bytes.toString("hex")).toMatch(/^(0000000802000000)+$/);
    }
  });
});

describe("the anonymous relay", () => {
  test("is offered, and routes each message by its address", async () => {
    const topic = newNode("topic");
    const subscriber = await client.inbox(topic);
    const relay = await client.sender(null);
    await client.send(relay, { to: `/queue/${queue.address}`, body: "for the queue" });
    await client.send(relay, { to: `/topic/${topic.address}`, body: "for the topic" });
    expect(client.connection.offered_capabilities).toContain("ANONYMOUS-RELAY");
    expect(bodiesOf(await waiting())).toEqual(["for the queue"]);
    expect(bodiesOf(await subscriber.drain())).toEqual(["for the topic"]);
  });

  test("rejects a bad or missing address and keeps the link", async () => {
    const relay = await client.sender(null);
    const outcomes = [];
    for (const to of ["orders.*", undefined, queue.address]) {
      outcomes.push(outcomeOf(await client.send(relay, { to, body: "routed" })));
    }
    expect(outcomes).toEqual(["rejected", "rejected", "accepted"]);
    expect(bodiesOf(await waiting())).toEqual(["routed"]);
  });
});

describe("refusals", () => {
  test("a wrong password never opens a connection", async () => {
    const intruder = new RheaConnection({ ...broker, password: "wrong" });
    await expect(intruder.event(intruder.connection, "connection_open")).rejects.toThrow("amqp:unauthorized-access");
  });

  test.each([
    ["sender", "target"],
    ["receiver", "source"],
  ] as const)("a %s on a wildcard gets a null %s, then the reason, and its session goes on", async (role, end) => {
    const link = client.connection[`open_${role}`]({ [end]: terminus({ kind: "queue", address: "orders.*" }) });
    await client.event(link, `${role}_error`);
    expect(link[end]?.address).toBeUndefined();
    expect((link.error as AmqpError).description).toContain("orders.*");
    await put("still here");
    expect(bodiesOf(await waiting())).toEqual(["still here"]);
  });
});
