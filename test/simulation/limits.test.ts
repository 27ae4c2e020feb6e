// The limits of a destination and of the broker.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { manage } from "./operator.ts";
import {
  beginTransaction,
  bodiesOf,
  consumer,
  DMQ,
  deaths,
  LIMIT_EXCEEDED,
  lettered,
  producer,
  settle,
  verdict,
  withQueue,
} from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";

const kilobyte = (letter: string) => message(letter.repeat(1000));
const verdicts = async (broker, address, ...messages) => (await broker.send(address, ...messages)).map(verdict);

test.each([{ maxMessages: 2 }, { maxSize: 2500 }])("%j refuses the newest, with cause and remedy", async (entry) => {
  const broker = await withQueue(entry, [kilobyte("a"), kilobyte("b")]);
  const again = await broker.restart("power cut");
  const [{ error }] = await again.send("q", kilobyte("c"));
  expect(error).toMatchObject({
    condition: LIMIT_EXCEEDED,
    description: expect.stringContaining(Object.keys(entry)[0]),
  });
  expect(await again.drain("q")).toHaveLength(2);
  expect(await verdicts(again, "q", kilobyte("d"))).toEqual(["accepted"]);
});

test("unsettled and uncommitted messages count towards a limit", async () => {
  const broker = await withQueue({ maxMessages: 2 }, lettered("a"));
  const receiver = await consumer(broker, "q", 1);
  const sender = await producer(broker, "q");
  const transaction = await beginTransaction(broker, sender.session);
  transaction.send(sender, message("b"));
  expect(await verdicts(broker, "q", message("c"))).toEqual([LIMIT_EXCEEDED]);
  await transaction.rollBack();
  await settle(broker, receiver, "a");
  expect(await verdicts(broker, "q", ...lettered("def"))).toEqual(["accepted", "accepted", LIMIT_EXCEEDED]);
});

test("a refused send that was pre-settled closes its link with the error", async () => {
  const broker = await withQueue({ maxMessages: 1 }, lettered("a"));
  const sender = await producer(broker, "q");
  sender.send(message("b"), { settled: true });
  await broker.run();
  expect(sender.condition).toBe(LIMIT_EXCEEDED);
});

test.each([
  ["reject-newest", "ab", "ab"],
  ["remove-oldest", "abcd", "cd"],
])("on a topic, %s applies to each subscription", async (whenFull, quickGets, slowGets) => {
  const broker = await withQueue({ kind: "topic", maxMessages: 2, whenFull });
  const quick = await consumer(broker, "q", 9, {}, { senderSettleMode: 1 });
  const slow = await consumer(broker, "q", 0);
  for (const bytes of lettered("abcd")) await broker.send("q", bytes);
  slow.grant(9);
  await broker.run();
  expect([quick.bodies.join(""), slow.bodies.join("")]).toEqual([quickGets, slowGets]);
});

test("F35: flow-control holds back only the sending link, and lets it go as its own connection consumes", async () => {
  const broker = await withQueue({ maxMessages: 10, whenFull: "flow-control" });
  const sender = await producer(broker, "q", { idleTimeoutMs: 1000 });
  const { session } = sender;
  const [receiver, other] = [session.receiver("q", 10_000), session.sender("other")];
  const sent = [];
  while (sender.credit > 0 && sent.length < 5000) {
    while (sender.credit > 0) sent.push(sender.send(message(`${sent.length}`)));
    await broker.run();
  }
  const elsewhere = other.send(message("m"));
  await broker.run(3000);
  expect([sender.credit, session.peer.paused, verdict(elsewhere.answers[0])]).toEqual([0, false, "accepted"]);
  expect(session.peer.of("heartbeat").length).toBeGreaterThan(0);
  expect(new Set(sent.map(({ answers }) => verdict(answers[0])))).toEqual(new Set(["accepted"]));
  for (const received of receiver.messages) receiver.settle(received);
  await broker.run();
  expect([receiver.messages.length, sender.credit > 0]).toEqual([sent.length, true]);
});

test.each([
  ["remove-oldest", ["a:OLDEST", "b:OLDEST"], "ecd"],
  ["remove-low-priority", ["b:LOW_PRIORITY", "d:LOW_PRIORITY"], "aec"],
])("%s makes room, but not from a consumer's hands", async (whenFull, dead, left) => {
  const broker = await withQueue({ maxMessages: 4, whenFull }, [message("held", { priority: 0 })]);
  await consumer(broker, "q", 1);
  for (const [body, priority] of Object.entries({ a: 9, b: 1, c: 5, d: 1, e: 7 }))
    expect(await verdicts(broker, "q", message(body, { priority }))).toEqual(["accepted"]);
  expect([bodiesOf(await broker.drain("q")).join(""), deaths(await broker.drain(DMQ))]).toEqual([left, dead]);
});

test("one large message pushes out as many small ones as it needs", async () => {
  const broker = await withQueue({ maxSize: 4500, whenFull: "remove-oldest" }, [..."abcd"].map(kilobyte));
  await broker.send("q", message("e".repeat(3000)));
  await broker.run();
  expect((await broker.drain("q")).map(({ body }) => body[0])).toEqual(["d", "e"]);
});

test.each([2000, 600_000])("maxMessageSize refuses a message of %i bytes, and the link carries on", async (size) => {
  const broker = await withQueue({ maxMessageSize: 1500 });
  expect(await verdicts(broker, "q", message("x".repeat(size)), kilobyte("a"))).toEqual([LIMIT_EXCEEDED, "accepted"]);
  expect(broker.core.store.tables.rowCount).toBe(1);
});

test("maxProducers refuses one more link, until another has left", async () => {
  const broker = await withQueue({ maxProducers: 1 });
  const [first, second] = [await producer(broker, "q"), await producer(broker, "q")];
  first.detach();
  expect([second.condition, (await producer(broker, "q")).condition]).toEqual([LIMIT_EXCEEDED, undefined]);
});

test.each([{ maxMessages: 2 }, { maxSize: 2000 }])(
  "the broker's %j refuses sends until the total falls",
  async (limits) => {
    const broker = await SimulatedBroker.start({ settings: { limits } });
    const sends = [];
    for (const name of "abc") sends.push(...(await verdicts(broker, name, message("x".repeat(980)))));
    await broker.drain("a");
    sends.push(...(await verdicts(broker, "c", message("x".repeat(980)))));
    expect(sends).toEqual(["accepted", "accepted", LIMIT_EXCEEDED, "accepted"]);
  },
);

test("flow-control holds back the relay too, though it sends to other destinations in between", async () => {
  const broker = await withQueue({ maxMessages: 10, whenFull: "flow-control" });
  const relay = await producer(broker, {});
  const firstCredit = relay.credit;
  for (let sent = 0; sent < 20_000 && relay.credit > 0; sent++) {
    relay.send(message("m", { durable: false, fields: { to: sent % 2 ? "other" : "q" } }));
    if (sent % 100 === 99) await broker.run(5);
  }
  await broker.run();
  expect([relay.credit, broker.control("q").counts().messages <= firstCredit]).toEqual([0, true]);
  await broker.drain("q");
  await broker.run();
  expect(relay.credit).toBeGreaterThan(0);
});

test("B36: credit that was given under flow-control overshoots the queue's limit, but not the broker's", async () => {
  const broker = await withQueue({ maxMessages: 2, whenFull: "flow-control" }, [], { limits: { maxMessages: 3 } });
  const senders = [await producer(broker, "q"), await producer(broker, "q")];
  const sent = senders.flatMap((sender) => lettered("ab").map((bytes) => sender.send(bytes)));
  await broker.run();
  expect(sent.map(({ answers }) => verdict(answers[0]))).toEqual(["accepted", "accepted", "accepted", LIMIT_EXCEEDED]);
});

test.each(["reject-newest", "flow-control"])(
  "B148: a queue that is full under %s is logged, once a minute",
  async (whenFull) => {
    const broker = await withQueue({ maxMessages: 2, whenFull }, lettered("a"));
    const warnings = () => broker.logs.filter(({ text }) => /is full.*\/queue\/q/.test(text)).length;
    const counts = [warnings()];
    await broker.send("q", message("b"));
    for (const waitMs of [0, 50_000, 11_000]) {
      await broker.run(waitMs);
      const sender = await producer(broker, "q");
      if (sender.credit > 0) sender.send(message("refused"));
      await broker.leave(sender.session.peer);
      counts.push(warnings());
    }
    expect(counts).toEqual([0, 1, 1, 2]);
  },
);

const sharing = (entry) =>
  SimulatedBroker.start({ settings: { destinations: [{ name: "shop.*", quota: "shop", maxMessages: 3, ...entry }] } });

test("D112: the queues of a quota fill it together, until one is consumed from, leaves it or is deleted", async () => {
  const broker = await sharing({});
  await broker.send("shop.a", ...lettered("ab"));
  const again = await broker.restart("power cut");
  expect(await verdicts(again, "shop.b", ...lettered("cd"))).toEqual(["accepted", LIMIT_EXCEEDED]);
  expect(JSON.stringify(await manage(again, "why", { queue: "shop.b" }))).toContain("other queues of the quota");
  await consumer(again, "/topic/shop.t", 0);
  expect(await verdicts(again, "/topic/shop.t", ...lettered("tuv"))).toEqual(Array(3).fill("accepted"));
  await manage(again, "queue.update", { name: "shop.a", settings: { quota: "other" } });
  expect(await verdicts(again, "shop.c", ...lettered("efg"))).toEqual(["accepted", "accepted", LIMIT_EXCEEDED]);
  await manage(again, "queue.delete", { name: "shop.b", confirm: true });
  expect(await verdicts(again, "shop.c", ...lettered("hi"))).toEqual(["accepted", LIMIT_EXCEEDED]);
});

test("D112: a quota's count follows its queues, however messages come and go", async () => {
  const broker = await sharing({ maxMessages: 100 });
  const [a, b] = ["shop.a", "shop.b"].map(
    (name) => () => broker.core.router.catalogue.find({ kind: "queue", name }).queues[0],
  );
  const expectCounted = (messages: number) =>
    expect(a().load).toMatchObject({ messages, bytes: a().bytes + b().bytes });
  await broker.send("shop.a", ...lettered("abc"), message("d", { ttl: 500 }));
  await broker.send("shop.b", ...lettered("efg"));
  expectCounted(7);
  await broker.run(3000);
  expectCounted(6);
  const receiver = await consumer(broker, "shop.b", 2);
  await settle(broker, receiver, "e", { kind: "rejected" });
  await settle(broker, receiver, "f");
  expectCounted(4);
  await broker.clock.finish(broker.control("shop.a").purge());
  expectCounted(1);
});

test("D112: a sender that a quota holds back goes on when another of its queues has room", async () => {
  const broker = await sharing({ whenFull: "flow-control" });
  await broker.send("shop.a", ...lettered("abc"));
  const sender = await producer(broker, "shop.b");
  expect(sender.credit).toBe(0);
  await broker.drain("shop.a");
  expect(sender.credit).toBeGreaterThan(0);
});

test.each([{ warnAtMessages: 4 }, { warnAtSize: 4000, clearAtSize: 2500 }])(
  "D108: %j warns once at its threshold, and says when the queue has drained",
  async (entry) => {
    const broker = await withQueue(entry, [..."abc"].map(kilobyte));
    const levelsAfter = async (change) => {
      await change;
      await broker.run(2500);
      return broker.logs.filter(({ text }) => text.includes("threshold")).map(({ level }) => level);
    };
    const takeOne = async () => {
      const receiver = await consumer(broker, "q", 1);
      await settle(broker, receiver, receiver.bodies[0]);
    };
    expect(await levelsAfter(undefined)).toEqual([]);
    expect(await levelsAfter(broker.send("q", kilobyte("d")))).toEqual(["warn"]);
    expect(await levelsAfter(takeOne())).toEqual(["warn"]);
    expect(await levelsAfter(takeOne())).toEqual(["warn", "info"]);
  },
);
