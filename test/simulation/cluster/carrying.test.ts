// What a planned move takes along that a restart would lose: open transactions, and what ends with its connection.

import { describe, expect, test } from "vitest";
import { message } from "../messages.ts";
import { ACCEPTED, beginTransaction, bodiesOf, consumer, decide, lettered, producer, summary } from "../scenes.ts";
import { migrate, migration, routerOf, threeQueues } from "./scenes.ts";
import type { ClusterOptions, SimulatedCluster } from "./simulated-cluster.ts";

const inUnit = { properties: { JMS_BEA_UnitOfOrder: "u" } };
const TRANSIENT = { durable: false };
const LARGE = Buffer.alloc(500_000, 7);

/** A transaction on the shard a that has taken "x" and "t" from `qa`, and sent "p" and "n" to `out`. */
async function working(through: string, options: ClusterOptions = {}) {
  const scene = await threeQueues(options);
  const { cluster, a } = scene;
  await a.drain("out");
  await a.send("qa", message("x", inUnit), message("t", TRANSIENT));
  const receiver = await consumer(cluster.node(through), "qa", 10);
  const sender = receiver.session.sender("out");
  const transaction = await beginTransaction(cluster.node(through), receiver.session);
  for (const received of receiver.messages) transaction.accept(receiver, received);
  transaction.send(sender, message("p"));
  transaction.send(sender, message("n", TRANSIENT));
  await cluster.run();
  return { ...scene, receiver, sender, transaction };
}

function passingOn(cluster: SimulatedCluster) {
  const { catalogue, subscriptions } = routerOf(cluster, "a");
  return [...catalogue.destinations()].filter(({ tenancy }) => tenancy).length + subscriptions.byId.size;
}

describe("an open transaction", () => {
  test.each(["a", "c"])("of a client of %s goes on through two moves, and commits whole", async (through) => {
    const { cluster, b, receiver, sender, transaction } = await working(through);
    const rival = await consumer(b, "qa");
    await migrate(b, "a", "b");
    await b.send("qa", message("y", inUnit));
    await cluster.run();
    transaction.accept(receiver, receiver.messages[2]);
    transaction.send(sender, message("q"));
    await migrate(b, "a", "c");
    await cluster.run(6000);
    expect([await b.drain("out"), await transaction.commit()]).toEqual([[], "accepted"]);
    expect([summary(receiver.messages), rival.messages]).toEqual([["x:0", "t:0", "y:0"], []]);
    expect([summary(await b.drain("out")), await b.drain("qa")]).toEqual([["p:0", "n:0", "q:0"], []]);
  });

  test("is rolled back, or prepared, after a move as before one", async () => {
    const first = await working("c");
    await migrate(first.b, "a", "b");
    await first.transaction.rollBack();
    expect([summary(first.receiver.messages).slice(2).sort(), await first.b.drain("out")]).toEqual([
      ["t:1", "x:1"],
      [],
    ]);

    const { b, transaction } = await working("c");
    await migrate(b, "a", "b");
    await transaction.prepare("xid");
    await migrate(b, "a", "a");
    await decide(b, "xid", true);
    expect([bodiesOf(await b.drain("out")), await b.drain("qa")]).toEqual([["p", "n"], []]);
  });

  test.each([
    ["its limit", { maxMessages: 5 }, "amqp:resource-limit-exceeded"],
    ["its time-out", { timeout: "3s" }, "amqp:transaction:timeout"],
  ])("counts what it did before the move towards %s", async (_, transactions, refusal) => {
    const { cluster, b, sender, transaction } = await working("c", { settings: { transactions } });
    await cluster.run(2000);
    await migrate(b, "a", "b");
    for (const more of lettered("qr")) transaction.send(sender, more);
    await cluster.run(2200);
    await migrate(b, "a", "a");
    expect([await transaction.commit(), await b.drain("out")]).toEqual([refusal, []]);
  });

  test("is whole or rolled back, whenever the old owner dies during the move", async () => {
    const outcomes = new Set();
    for (let afterMs = 0, isOver = false; !isOver; afterMs += 4) {
      const { cluster, a, b, transaction } = await working("c", { seed: 1 + afterMs });
      void migration(b, "a", "b").catch(() => {});
      await cluster.run(afterMs);
      isOver = b.view.local.has("a");
      a.kill();
      await cluster.settle();
      await cluster.run(300);
      const hasCommitted = (await transaction.commit()) === "accepted";
      outcomes.add(hasCommitted);
      expect(bodiesOf(await b.drain("out"))).toEqual(hasCommitted ? ["p", "n"] : []);
    }
    expect(outcomes).toEqual(new Set([false, true]));
  });
});

describe("what ends with its connection", () => {
  /** On the shard a, with consumers of a's that have one message each, and more waiting. */
  async function behind() {
    const scene = await threeQueues();
    const { a, c } = scene;
    const queue = await consumer(a, { dynamic: true }, 1);
    const subscriber = await consumer(a, "/topic/t", 1);
    const topic = await consumer(a, { dynamic: true, capabilities: ["temporary-topic"] }, 1);
    const receivers = [queue, subscriber, topic];
    for (const { attached } of receivers) {
      await c.send(attached.source.address, ...lettered("xy"), message("n", TRANSIENT), message(LARGE));
    }
    await a.run();
    return { ...scene, receivers };
  }

  test("keeps every message through two moves, in order and with no count raised", async () => {
    const { cluster, c, receivers } = await behind();
    await migrate(c, "a", "b");
    await migrate(c, "a", "c");
    await cluster.run(31_000);
    for (const receiver of receivers) {
      await c.send(receiver.attached.source.address, message("z"));
      receiver.settle(receiver.messages[0], ACCEPTED, false);
      receiver.grant(10);
      await cluster.run();
      const [x, y, n, large, z] = receiver.messages;
      expect([summary([x, y, n, z]), x.answers]).toEqual([["x:0", "y:0", "n:0", "z:0"], [ACCEPTED]]);
      expect([LARGE.equals(large.body), receiver.messages.length]).toEqual([true, 5]);
      receiver.detach();
    }
    await cluster.run();
    expect(passingOn(cluster)).toBe(0);
  });

  test("keeps them through a move that is under way as the wait for its client after the last one ends", async () => {
    const { cluster, c, receivers } = await behind();
    await migrate(c, "a", "b");
    const router = routerOf(cluster, "a");
    const flush = router.flush.bind(router);
    await cluster.run(29_300);
    router.flush = (done) => void cluster.clock.after(700, () => flush(done));
    await migrate(c, "a", "c");
    for (const receiver of receivers) receiver.grant(10);
    await cluster.run();
    expect(receivers.map(({ messages }) => messages.length)).toEqual([4, 4, 4]);
  });

  test("takes what a transaction had sent to it", async () => {
    const { cluster, b, c, receivers } = await behind();
    const sender = await producer(c, receivers[0].attached.source.address);
    const transaction = await beginTransaction(c, sender.session);
    transaction.send(sender, message("z"));
    await migrate(b, "a", "b");
    expect(await transaction.commit()).toBe("accepted");
    receivers[0].grant(10);
    await cluster.run();
    expect(receivers[0].bodies.at(-1)).toBe("z");
  });

  test("is not stored any longer once it has moved", async () => {
    const { cluster, b, receivers } = await behind();
    await migrate(b, "a", "b");
    b.kill();
    await cluster.settle();
    for (const receiver of receivers) receiver.grant(10);
    await cluster.run(500);
    expect(receivers.map(({ bodies }) => bodies)).toEqual([["x"], ["x"], ["x"]]);
  });

  test("goes if its client does not come to the new owner", async () => {
    const { cluster, a, b } = await behind();
    void migration(b, "a", "b");
    await cluster.until(() => b.view.shards.get("a").owner === "b");
    a.kill();
    await cluster.settle();
    expect(passingOn(cluster)).toBe(4);
    await cluster.run(31_000);
    expect(passingOn(cluster)).toBe(0);
  });
});

test("the duplicate ids of non-persistent messages move too, consumed or not, and keep their time", async () => {
  const { cluster, b } = await threeQueues({ settings: { duplicates: { window: "60s" } } });
  const withId = (id: string, parts = TRANSIENT) => message(id, { ...parts, properties: { _AMQ_DUPL_ID: id } });
  const all = [withId("consumed"), withId("stored", { durable: true }), withId("waiting")];
  await b.send("qa", all[0]);
  await b.drain("qa");
  await b.send("qa", ...all.slice(1));
  await migrate(b, "a", "b");
  await b.send("qa", ...all);
  expect(bodiesOf(await b.drain("qa"))).toEqual(["stored", "waiting"]);
  await cluster.run(62_000);
  await b.send("qa", ...all);
  expect(await b.drain("qa")).toHaveLength(3);
});
