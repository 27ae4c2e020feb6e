// Work on a deep queue is done in slices, between which other clients are served, and churn leaves nothing behind.

import { describe, expect, test, vi } from "vitest";
import { message } from "./messages.ts";
import { EXCEPTION, EXPIRATION, mqMessage, segment } from "./mq.ts";
import { OpenMqPeer, queue } from "./openmq-peer.ts";
import { ACCEPTED, bodiesOf, consumer, depth, producer, withQueue } from "./scenes.ts";
import { encodeFrame } from "./scripted-peer.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";
import { StompPeer } from "./stomp-peer.ts";

/** Several times the largest slice. */
const DEPTH = 50_000;
const RED = { selector: "colour = 'red'" };
const red = (body: string) => message(body, { properties: { colour: "red" } });

function withDeepQueue(parts = {}): Promise<SimulatedBroker> {
  const bytes = message("x".repeat(100), { ...parts, properties: { colour: "blue" } });
  return filled({}, DEPTH, () => bytes);
}

async function filled(entry: object, count: number, make: (index: number) => Buffer): Promise<SimulatedBroker> {
  const broker = await withQueue(entry);
  const sender = await producer(broker, "q");
  for (let sent = 0; sent < count; sent++) {
    if (sender.credit === 0) await broker.until(() => sender.credit > 0);
    sender.send(make(sent), { settled: true });
  }
  await broker.leave(sender.session.peer);
  return broker;
}

/** Starts the work, and returns its progress at each moment that a client on another queue got a message through. */
async function progressSeenByABystander(
  broker: SimulatedBroker,
  start: () => unknown,
  progress: () => number,
  end: number,
) {
  const receiver = await consumer(broker, "other", 2 ** 30, {}, { senderSettleMode: 1 });
  const sender = await producer(broker, "other");
  const seen = [];
  await start();
  while (progress() !== end) {
    if (seen.length === 100_000) throw new Error(`The work stopped at ${progress()}.`);
    sender.send(message("ping", { durable: false }), { settled: true });
    await broker.until(() => receiver.messages.length > seen.length);
    seen.push(progress());
    // An exchange takes no simulated time, and the work may be waiting for the disk.
    if (seen.length % 100 === 0) await broker.clock.run(0.5, () => progress() !== seen.at(-1));
  }
  return seen;
}

/** The most that was done between two of the bystander's messages. */
const longestStride = (seen: number[], from: number) =>
  Math.max(...seen.map((at, i) => Math.abs(at - (seen[i - 1] ?? from))));

test.each([
  ["a consumer", "memory"],
  ["a consumer", "disk"],
  ["a browser", "memory"],
])(
  "F40, F41: %s finds the only match at the far end, in %s, and no arrival restarts the search",
  async (who, where) => {
    const browse = who === "a browser";
    const first = await withDeepQueue();
    await first.send("q", red("needle"));
    const broker = where === "disk" ? await first.restart("stop") : first;
    const receiver = await consumer(broker, source("q", { ...RED, browse }), 0);
    const seen = await progressSeenByABystander(
      broker,
      () => receiver.grant(9),
      () => receiver.messages.length,
      1,
    );
    expect(seen.filter((found) => found === 0).length).toBeGreaterThan(10);

    const looks = vi.spyOn(broker.core.store.bodies, "locate");
    await broker.send("q", message("blue"), red("next"));
    await broker.run();
    expect(receiver.bodies).toEqual(["needle", "next"]);
    expect(looks.mock.calls.length).toSatisfy((count) => count >= 2 && count < 10);
  },
);

test("F41: a purge lets others in", async () => {
  const broker = await withDeepQueue();
  const queue = broker.control("q");
  const seen = await progressSeenByABystander(
    broker,
    () => void queue.purge(),
    () => queue.counts().messages,
    0,
  );
  expect(longestStride(seen, DEPTH)).toBeLessThanOrEqual(DEPTH / 2);
});

test("F41: expiry lets others in", async () => {
  const broker = await withDeepQueue({ ttl: 20_000 });
  const left = () => broker.control("q").counts().messages;
  const seen = await progressSeenByABystander(broker, () => broker.until(() => left() < DEPTH), left, 0);
  expect([seen.length > 0, longestStride(seen, DEPTH) <= DEPTH / 2]).toEqual([true, true]);
});

const expiring = mqMessage("x", { report: EXPIRATION }, { ttl: 5000 });

test.each([
  ["expiry", () => expiring],
  ["the end of many orphans", (i: number) => segment(0, 1, 9, { group: `${i}`, report: EXCEPTION })],
  ["the end of one orphan of many segments", (i: number) => segment(i, i + 1, 1e6, { report: EXCEPTION })],
])("F41: %s lets others in while each is reported", async (_, make) => {
  const count = 8000;
  const broker = await filled({ orphanTimeout: "5s" }, count, make);
  const done = () => count - depth(broker, "q") + depth(broker, "replies");
  await consumer(broker, "replies", 0);
  const seen = await progressSeenByABystander(broker, () => broker.until(() => done() > 0), done, 2 * count);
  expect([seen.length > 0, longestStride(seen, 0) <= count]).toEqual([true, true]);
});

test.each(["complete", "all-segments,logical-order"])(
  "F40: under %s, neither completing a message nor attaching again looks at the others that wait",
  async (get) => {
    const looksAmong = async (waiting: number) => {
      const broker = await filled({}, waiting, (i) => segment(0, 1, 2, { group: `${i}` }));
      await broker.drain(`q?get=${get}`);
      const { table } = broker.core.router.catalogue.find({ name: "q", kind: "queue" }).queues[0];
      const looks = [vi.spyOn(table, "find"), vi.spyOn(table, "seekState")];
      await broker.send("q", segment(1, 2, 2, { group: "50" }));
      expect(Buffer.concat(bodiesOf(await broker.drain(`q?get=${get}`)))).toEqual(Buffer.of(0, 1));
      return looks.map(({ mock }) => mock.calls.length);
    };
    expect(await looksAmong(3000)).toEqual(await looksAmong(100));
  },
);

test("F41: the return of all that a lost consumer held lets others in, and keeps their order", async () => {
  const broker = await withDeepQueue();
  const holder = await consumer(broker, "q", DEPTH);
  await broker.until(() => holder.messages.length === DEPTH);
  await broker.send("q", message("last"));
  const heir = await consumer(broker, "q", 0, {}, { senderSettleMode: 1 });
  const start = () => {
    holder.session.peer.vanish();
    heir.grant(DEPTH + 1);
  };
  const seen = await progressSeenByABystander(broker, start, () => heir.messages.length, DEPTH + 1);
  expect(longestStride(seen, 0)).toBeLessThanOrEqual(DEPTH / 2);
  expect(heir.messages.findIndex(({ deliveryCount }) => deliveryCount !== 1)).toBe(DEPTH);
});

test("F41: a purge does not overtake the return of what a lost consumer held", async () => {
  const broker = await withDeepQueue();
  const holder = await consumer(broker, "q", DEPTH);
  await broker.until(() => holder.messages.length === DEPTH);
  const queue = broker.control("q");
  holder.session.peer.vanish();
  let purged: number | undefined;
  void queue.purge().then((count) => (purged = count));
  await broker.until(() => purged !== undefined);
  expect([purged, queue.counts().messages]).toEqual([DEPTH, 0]);
});

/** Its `left` is how many of the consumers the router still has. */
async function crowdedConnection(count: number) {
  const broker = await withQueue({}, [message("held")]);
  const { session } = await consumer(broker, "q", 1);
  for (let i = 1; i < count; i++) session.receiver("q", 1);
  const left = () => broker.core.router.control({ name: "q", kind: "queue" }).counts().consumers;
  await broker.until(() => left() === count);
  return { broker, peer: session.peer, left };
}

test.each(["vanishes", "closes"])("F41: a connection with many links that %s lets others in", async (how) => {
  const { broker, peer, left } = await crowdedConnection(5000);
  const start = () => (how === "closes" ? peer.send({ kind: "close" }) : peer.vanish());
  expect(longestStride(await progressSeenByABystander(broker, start, left, 0), 5000)).toBeLessThan(5000);
  // None of its other consumers was given what the first one left.
  expect(await broker.drain("q")).toMatchObject([{ deliveryCount: how === "closes" ? 0 : 1 }]);
  expect(peer.of("close")).toHaveLength(how === "closes" ? 1 : 0);
});

const crowds = {
  async STOMP(broker: SimulatedBroker, count: number) {
    const peer = await StompPeer.connect(broker, { "client-id": "app" });
    for (let id = 0; id < count; id++) peer.send("SUBSCRIBE", { id, destination: "/queue/q", ack: "client" });
    return peer;
  },
  async "Open MQ"(broker: SimulatedBroker, count: number) {
    const peer = await OpenMqPeer.connect(broker);
    await peer.ask("setClientId", { JMQClientID: "app" });
    const { JMQSessionID } = await peer.consumer(queue("q"));
    for (let i = 1; i < count; i++) peer.tell("addConsumer", { ...queue("q"), JMQSessionID });
    return peer;
  },
};

describe.each(Object.entries(crowds))("F41: a connection of %s with many consumers", (_, connect) => {
  async function crowded(count = 200) {
    const broker = await withQueue({}, [message("held")]);
    const peer = await connect(broker, count);
    const left = () => broker.control("q").counts().consumers;
    await broker.until(() => left() === count && peer.messages.length === 1);
    return { broker, peer, left };
  }

  test("lets others in as it ends, and is not given what its first consumer leaves", async () => {
    const { broker, peer, left } = await crowded(2500);
    const seen = await progressSeenByABystander(broker, () => peer.endpoint.shutDown(), left, 0);
    expect(longestStride(seen, 2500)).toBeLessThan(2500);
    expect(await broker.drain("q")).toMatchObject([{ deliveryCount: 1 }]);
    expect([peer.messages.length, peer.ended]).toEqual([1, true]);
  });

  test("has gone as soon as it is cut off", async () => {
    const { peer, left } = await crowded();
    peer.endpoint.cutOff();
    expect(left()).toBe(0);
  });

  test("has gone before another has taken over its client id", async () => {
    const { broker, left } = await crowded();
    const rival = { user: { name: "admin", admin: true }, clientId: "app", rivals: "replace-them", onReplaced() {} };
    const reply = vi.fn(left);
    broker.core.router.connect(rival, reply);
    expect(reply).toHaveReturnedWith(0);
  });
});

test("F41: a LIKE with 30 wildcards is decided, where backtracking would never end", async () => {
  const sent = ["a".repeat(5000), `${"a".repeat(5000)}b`].map((text) => message(text.at(-1), { properties: { text } }));
  const broker = await withQueue({}, sent);
  expect(bodiesOf(await broker.drain(source("q", { selector: `text LIKE '${"%a".repeat(29)}%b'` })))).toEqual(["b"]);
});

test("F42: rounds of connect, temporary queue, request and abrupt close leave nothing behind", async () => {
  const broker = await withQueue({}, [], { limits: { maxDestinations: 10 }, services: { amqp: { idleTimeout: 0 } } });
  const server = await consumer(broker, "q", 2 ** 30, {}, { senderSettleMode: 1 });
  const replier = await producer(broker, {});
  const holdingsAfter = async (rounds: number) => {
    for (let round = 0; round < rounds; round++) {
      const session = broker.session({ desiredCapabilities: ["sole-connection-for-container"], containerId: "app" });
      const [replies, requests] = [session.receiver({ dynamic: true }, 1), session.sender("q")];
      session.receiver("/topic/events", 1);
      await broker.until(() => requests.credit > 0 && replies.attached);
      requests.send(message("request", { fields: { replyTo: replies.attached.source.address } }));
      await broker.until(() => server.messages.length > 0);
      const fields = { to: server.messages.pop().fields.replyTo };
      for (const body of ["reply", "unread"]) replier.send(message(body, { fields }));
      await broker.until(() => replies.messages.length > 0);
      session.peer.vanish();
    }
    await broker.run(5200 - (broker.clock.elapsed() % 1000));
    const { rowCount, byId } = broker.core.store.tables;
    return { rowCount, tables: byId.size, timers: broker.clock.pendingTimers, counts: broker.control("q").counts() };
  };
  const idle = await holdingsAfter(1);
  expect(await holdingsAfter(2000)).toEqual(idle);
  expect(broker.disk.usedBytes(/log$/)).toBeLessThan(2 ** 21);
});

test("F41: a burst of dispositions with wide ranges lets others in", async () => {
  const broker = await withDeepQueue();
  const holder = await consumer(broker, "q", DEPTH);
  await broker.until(() => holder.messages.length === DEPTH);
  const { session } = holder;
  const wide = { kind: "disposition", isReceiver: true, first: 1e6, last: 2e6, settled: true, state: ACCEPTED };
  const pair = Buffer.concat([encodeFrame(wide), encodeFrame({ kind: "flow", ...session.windows, echo: true })]);
  const answered = () => session.peer.frames.slice(-20).filter(({ kind }) => kind === "flow").length;
  const start = () => session.peer.sendBytes(Buffer.concat(new Array(20).fill(pair)));
  expect(longestStride(await progressSeenByABystander(broker, start, answered, 20), 0)).toBeLessThanOrEqual(10);
});

test("a crowd of queues that have work at once is served over several turns, and none is left out", async () => {
  const broker = await withQueue({});
  const session = broker.session();
  const subscribers = Array.from({ length: 600 }, () => session.receiver("/topic/t", 1));
  await broker.run();
  const served = () => subscribers.filter(({ messages }) => messages.length > 0).length;
  (await producer(broker, "/topic/t")).send(message("news", { durable: false }), { settled: true });
  await broker.until(() => served() > 0);
  expect(served()).toBeLessThan(200);
  await broker.until(() => served() === 600);
});
