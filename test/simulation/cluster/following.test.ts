// Clients of one node while the shard that they use, on another, moves or fails over.

import { Duplex } from "node:stream";
import { describe, expect, test } from "vitest";
import { MIB } from "../../../src/base/bytes.ts";
import { message } from "../messages.ts";
import {
  ACCEPTED,
  beginTransaction,
  bodiesOf,
  consumer,
  lettered,
  numbered,
  producer,
  summary,
  verdict,
} from "../scenes.ts";
import { simulatedPeer } from "../simulated-broker.ts";
import { StompPeer } from "../stomp-peer.ts";
import { depthOf, migrate, migration, routerOf, threeQueues, trickle } from "./scenes.ts";

const FORCED = "amqp:connection:forced";
const ROLLED_BACK = "amqp:transaction:rollback";
const counted = (count: number, deliveries: number) => Array.from({ length: count }, (_, i) => `${i}:${deliveries}`);
const inUnit = { properties: { JMS_BEA_UnitOfOrder: "u" } };

describe("when the owner fails", () => {
  test("F22: 40 unacknowledged messages come again, marked, and their old tags settle nothing", async () => {
    const { cluster, a, b } = await threeQueues();
    await a.send("qa", ...numbered(40));
    const receiver = await consumer(b, "qa", 100);
    a.kill();
    await cluster.until(() => receiver.messages.length === 80, 2000);
    expect(summary(receiver.messages)).toEqual([...counted(40, 0), ...counted(40, 1)]);
    for (const old of receiver.messages.slice(0, 40)) receiver.settle(old);
    await cluster.run();
    expect(depthOf(cluster, "a")).toBe(40);
    for (const again of receiver.messages.slice(40)) receiver.settle(again);
    await cluster.run();
    expect([depthOf(cluster, "a"), receiver.session.peer.ended]).toEqual([0, false]);
  });

  test("the messages that a dead node's clients held come again, marked, without counting as failures", async () => {
    const { cluster, a, b, c } = await threeQueues({ settings: { delivery: { maxAttempts: 1 } } });
    await a.send("qa", ...lettered("xy"));
    await consumer(b, "qa", 1);
    b.kill();
    await cluster.run();
    expect(summary(await c.drain("qa"))).toEqual(["x:1", "y:0"]);
  });

  test.each([
    ["is killed", ({ a }) => a.kill()],
    ["freezes", ({ a }) => a.freeze()],
    ["loses its link", ({ cluster }) => cluster.network.reset("a", "b")],
    ["is cut from its peers", ({ cluster }) => ["b", "c"].map((name) => cluster.network.cut("a", name))],
  ])("unanswered sends are stored once and in order, and are confirmed, if it %s", async (_, fail) => {
    for (let seed = 1; seed <= 2; seed++) {
      const scene = await threeQueues({ seed });
      const { cluster, b, c } = scene;
      const sending = trickle(cluster, await producer(b, "qa"), numbered(60));
      await cluster.run(3 + seed * 1.3);
      expect(sending.deliveries.at(-1).answers).toEqual([]);
      fail(scene);
      await cluster.until(sending.isAnswered, 10_000);
      expect(sending.deliveries.map(({ answers }) => answers)).toEqual(Array(60).fill([ACCEPTED]));
      expect(bodiesOf(await c.drain("qa")).map(Number)).toEqual([...Array(60).keys()]);
    }
  });

  test("a send that was stored or refused, but whose answer was lost, is answered for what became of it", async () => {
    const { cluster, a, b, c } = await threeQueues({
      settings: { destinations: [{ name: "qa", maxMessageSize: 50 }] },
    });
    const sender = await producer(b, "qa");
    cluster.network.cut("a", "b", "one-way");
    const deliveries = ["x", "long".repeat(50), "y"].map((body) => sender.send(message(body)));
    await cluster.until(() => depthOf(cluster, "a") === 2);
    await cluster.run();
    a.kill();
    await cluster.until(() => deliveries[2].answers.length > 0);
    expect(deliveries.map(({ answers }) => answers[0].kind)).toEqual(["accepted", "rejected", "accepted"]);
    expect(bodiesOf(await c.drain("qa"))).toEqual(["x", "y"]);
  });

  test.each([
    ["reached it", ["a", "b"], "accepted", ["y"]],
    ["did not", ["b", "a"], ROLLED_BACK, ["x"]],
  ])("a commit that %s is answered truly", async (_, [from, to], outcome, left) => {
    const { cluster, a, b, c } = await threeQueues();
    await a.send("qa", ...lettered("x"));
    const receiver = await consumer(b, "qa", 1);
    const sender = receiver.session.sender("qa");
    const transaction = await beginTransaction(b, receiver.session);
    transaction.accept(receiver, receiver.messages[0]);
    transaction.send(sender, message("y"));
    await cluster.run();
    cluster.network.cut(from, to, "one-way");
    const { answers } = transaction.coordinator.discharge(transaction.id, false);
    await cluster.run();
    a.kill();
    await cluster.until(() => answers.length > 0);
    expect([verdict(answers[0]), bodiesOf(await c.drain("qa"))]).toEqual([outcome, left]);
  });

  test.each([
    ["a non-persistent message", "qa", false],
    ["a publication that no durable subscription wants", "/topic/t", true],
  ])("%s, which leaves no trace of having been delivered, is sent again marked", async (_, address, durable) => {
    const { cluster, a, b, c } = await threeQueues();
    await a.drain(address);
    const receiver = await consumer(c, address, 10);
    const sender = await producer(b, address);
    cluster.network.cut("a", "b", "one-way");
    const { answers } = sender.send(message("x", { durable }));
    await cluster.until(() => receiver.messages.length === 1);
    a.kill();
    await cluster.until(() => answers.length > 0);
    sender.send(message("y", { durable }));
    await cluster.run();
    expect(summary(receiver.messages)).toEqual(["x:0", "x:1", "y:0"]);
  });

  test("a commit of non-persistent messages that have been delivered is not said to have been rolled back", async () => {
    const { cluster, a, b, c } = await threeQueues();
    const receiver = await consumer(c, "qa");
    const sender = await producer(b, "qa");
    const transaction = await beginTransaction(b, sender.session);
    transaction.send(sender, message("x", { durable: false }));
    await cluster.run();
    cluster.network.cut("a", "b", "one-way");
    const { answers } = transaction.coordinator.discharge(transaction.id, false);
    await cluster.until(() => receiver.messages.length > 0);
    a.kill();
    await cluster.until(() => answers.length > 0);
    expect(verdict(answers[0])).toBe("accepted");
  });

  test("an open transaction is rolled back whole, with what is added to it afterwards", async () => {
    const { cluster, a, b, c } = await threeQueues();
    const sender = await producer(b, "qa");
    const transaction = await beginTransaction(b, sender.session);
    transaction.send(sender, message("x"));
    await cluster.run();
    a.kill();
    await cluster.run(2000);
    transaction.send(sender, message("y"));
    expect([await transaction.commit(), await c.drain("qa")]).toEqual([ROLLED_BACK, []]);
  });

  test("F12: a client whose acknowledgement is in doubt is dropped, and not told that it took effect", async () => {
    const { cluster, a, b } = await threeQueues();
    await a.send("qa", ...lettered("xy"));
    const receiver = await consumer(b, "qa", 1);
    const stomp = await StompPeer.connect(b);
    await stomp.ask("SUBSCRIBE", { id: "0", destination: "/queue/qa", ack: "client" });
    await cluster.run();
    a.freeze();
    receiver.settle(receiver.messages[0], ACCEPTED, false);
    stomp.send("ACK", { id: stomp.messages[0].headers.ack, receipt: "acknowledged" });
    await cluster.until(() => receiver.session.peer.ended && stomp.ended, 5000);
    expect([receiver.messages[0].answers, receiver.session.peer.error.condition]).toEqual([[], FORCED]);
    expect(stomp.frames.at(-1)).toMatchObject({ command: "ERROR", headers: { code: "CONNECTION_LOST" } });
    expect(stomp.frames.map(({ headers }) => headers["receipt-id"])).not.toContain("acknowledged");
  });

  test("F12: so is one whose acknowledgement's answer waits behind a send that is being routed", async () => {
    const { cluster, a, b } = await threeQueues({ settings: { destinations: [{ name: "q", members: ["b", "c"] }] } });
    await a.send("qa", ...lettered("x"));
    const receiver = await consumer(b, "qa", 1);
    const sender = receiver.session.sender("q");
    await cluster.until(() => sender.credit > 0);
    sender.send(message("y", inUnit));
    receiver.settle(receiver.messages[0], ACCEPTED, false);
    a.kill();
    await cluster.run(3000);
    expect([receiver.messages[0].answers, receiver.session.peer.ended, depthOf(cluster, "a")]).toEqual([[], true, 1]);
  });

  test("a client in the middle of a large message is dropped, and nothing of the message is stored", async () => {
    const { cluster, a, b, c } = await threeQueues();
    const sender = await producer(b, "qa");
    const bytes = message(Buffer.alloc(MIB));
    const first = { deliveryId: sender.beginSending().id, tag: Buffer.of(1), format: 0 };
    for (let i = 0; i < 5; i++) sender.transfer({ ...first, more: true }, bytes.subarray(i * 1e5, (i + 1) * 1e5));
    await cluster.run();
    a.kill();
    await cluster.until(() => sender.session.peer.ended, 2000);
    expect([sender.session.peer.error.condition, await c.drain("qa")]).toEqual([FORCED, []]);
  });

  test("what an old node still holds of a numbered sender is not sent once the sender has come back elsewhere", async () => {
    const { cluster, a, b, c } = await threeQueues();
    const numberedLink = (node, next) => {
      const properties = new Map([
        ["waybill:sender", "s"],
        ["waybill:next", { type: "ulong", value: BigInt(next) }],
        ["waybill:resume", next > 1],
      ]);
      return node.session().sender("qa", { properties });
    };
    const old = numberedLink(b, 1);
    await cluster.run();
    cluster.network.cut("a", "b");
    old.send(message("x"));
    const again = numberedLink(c, 2);
    await cluster.run();
    expect(again.attached.properties.get("waybill:last").value).toBe(0n);
    again.send(message("x"));
    await cluster.run();
    cluster.network.heal();
    await cluster.run(1000);
    expect(bodiesOf(await a.drain("qa"))).toEqual(["x"]);
  });

  test("F17: a node that wakes acts on nothing that its clients sent while it stood still", async () => {
    const { cluster, b, c } = await threeQueues();
    const sender = await producer(b, "qa");
    b.freeze();
    sender.send(message("stale"));
    await cluster.run(2300);
    b.thaw();
    await cluster.until(() => sender.session.peer.ended);
    await cluster.run(500);
    expect(await c.drain("qa")).toEqual([]);
  });

  test("F17: nor on what a caller over plain HTTP sent", async () => {
    const { cluster, b, c } = await threeQueues();
    let answers = "";
    const write = (chunk, _, written) => {
      answers += chunk;
      written();
    };
    const socket = new Duplex({ read() {}, write });
    const head = `POST /send/queue/qb HTTP/1.1\r\nHost: localhost\r\nAuthorization: Basic ${btoa("guest:secret")}`;
    const post = (body: string) => socket.push(`${head}\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
    (await b.serve("web")).acceptSocket(socket, simulatedPeer());
    post("fresh");
    await cluster.until(() => answers !== "");
    expect(await c.drain("qb")).toHaveLength(1);
    b.freeze();
    await cluster.run(2300);
    post("stale");
    await cluster.run();
    b.thaw();
    await cluster.until(() => socket.destroyed);
    await cluster.run(500);
    expect(await c.drain("qb")).toEqual([]);
  });

  test("after 30 s without the shard a sender is dropped and a new link refused, each with the reason", async () => {
    const { cluster, b } = await threeQueues();
    const sender = await producer(b, "qa");
    const idle = await consumer(b, "qa");
    for (const node of cluster.nodes)
      node.tamper = (log) => Object.assign(log, { open: () => Promise.reject(new Error("Broken.")) });
    cluster.node("a").kill();
    const { answers } = sender.send(message("x"));
    const late = b.session().receiver("qa");
    await cluster.run(29_000);
    expect(sender.session.peer.ended).toBe(false);
    await cluster.run(2000);
    expect([answers, sender.session.peer.error.description]).toEqual([[], expect.stringMatching(/"a" has been away/)]);
    expect([late.session.peer.ended, late.detached.error.description]).toEqual([false, expect.stringMatching(/"a"/)]);
    expect(idle.session.peer.ended).toBe(false);
  });
});

describe.each(["a", "b", "c"])("when a shard moves from a to b, for a client of %s", (name) => {
  test("sends wait, and are stored once and in order", async () => {
    const { cluster, c } = await threeQueues();
    const sending = trickle(cluster, await producer(cluster.node(name), "qa"), numbered(300), 1);
    await migrate(c, "a", "b");
    await cluster.until(sending.isAnswered);
    expect(sending.deliveries.map(({ answers }) => answers)).toEqual(Array(300).fill([ACCEPTED]));
    expect([cluster.ownerOf("a").name, summary(await c.drain("qa"))]).toEqual(["b", counted(300, 0)]);
  });

  test("a subscriber that keeps up misses nothing, though its subscription is not durable", async () => {
    const { cluster, b, c } = await threeQueues();
    await cluster.node("a").drain("/topic/t");
    const subscriber = await consumer(cluster.node(name), "/topic/t", 1000);
    const sending = trickle(cluster, await producer(b, "/topic/t"), numbered(400), 0.3);
    await migrate(c, "a", "b");
    await cluster.until(sending.isAnswered);
    await cluster.run();
    expect(summary(subscriber.messages)).toEqual(counted(400, 0));
  });

  test("replies to a temporary queue wait, and none is lost or refused", async () => {
    const { cluster, a, c } = await threeQueues();
    const temporary = await consumer(a, { dynamic: true }, 1000);
    const replier = await producer(cluster.node(name), temporary.attached.source.address);
    const sending = trickle(cluster, replier, numbered(400), 0.3);
    await migrate(c, "a", "b");
    await cluster.until(() => sending.isAnswered() || replier.detached);
    await cluster.run();
    expect([replier.detached, summary(temporary.messages)]).toEqual([undefined, counted(400, 0)]);
  });

  test("a consumer keeps its messages and its unit, and no delivery count rises", async () => {
    const { cluster, a, c } = await threeQueues();
    await a.send("qa", ...lettered("xy", inUnit), ...lettered("pq"), message("t", { durable: false }));
    const receiver = await consumer(cluster.node(name), "qa", 10);
    const rival = await consumer(c, "qa", 10);
    await migrate(c, "a", "b");
    await cluster.run(10_000);
    expect([summary(receiver.messages), rival.messages]).toEqual([["x:0", "p:0", "q:0", "t:0"], []]);
    const [x, p, , t] = receiver.messages;
    for (const held of [x, p, t]) receiver.settle(held, ACCEPTED, false);
    await cluster.run();
    expect([x, p, t].map(({ answers }) => answers)).toEqual(Array(3).fill([ACCEPTED]));
    receiver.detach();
    await cluster.run();
    expect(summary(rival.messages).sort()).toEqual(["q:0", "y:0"]);
  });

  test("a half-sent message may finish first", async () => {
    const { cluster, c } = await threeQueues();
    const large = await producer(cluster.node(name), "qa");
    const bytes = message(Buffer.alloc(500_000));
    const { id, answers } = large.beginSending();
    const part = (i) =>
      large.transfer(
        { deliveryId: id, tag: Buffer.of(1), format: 0, more: i < 5 },
        bytes.subarray(i * 1e5, (i + 1) * 1e5),
      );
    [0, 1, 2, 3].forEach(part);
    const moving = migration(c, "a", "b");
    await cluster.run(1000);
    [4, 5].forEach(part);
    expect(cluster.ownerOf("a").name).toBe("a");
    await cluster.clock.finish(moving);
    expect([answers, (await c.drain("qa")).map(({ body }) => body.length)]).toEqual([[ACCEPTED], [500_000]]);
  });
});

describe("in a planned move", () => {
  test("messages that were carried over come again marked if the new owner fails", async () => {
    const { cluster, a, b, c } = await threeQueues();
    await a.send("qa", ...lettered("x"));
    const receiver = await consumer(b, "qa");
    await migrate(c, "a", "c");
    c.kill();
    await cluster.until(() => receiver.messages.length === 2);
    expect(summary(receiver.messages)).toEqual(["x:0", "x:1"]);
  });

  test("the messages of a consumer whose node dies meanwhile go to others, marked", async () => {
    const { cluster, a, b, c } = await threeQueues();
    await a.send("qa", ...lettered("x"));
    await consumer(b, "qa");
    const rival = await consumer(a, "qa");
    void migration(c, "a", "c");
    await cluster.until(() => !a.view.local.has("a"));
    b.kill();
    await cluster.until(() => rival.messages.length > 0, 7000);
    expect([summary(rival.messages), routerOf(cluster, "a").transactions.prepared.size]).toEqual([["x:1"], 0]);
  });

  test("a temporary queue and a durable subscription carry on, and a browser is told to start again", async () => {
    const { cluster, a, b, c } = await threeQueues();
    const temporary = await consumer(a, { dynamic: true });
    const subscriber = await consumer(a, { address: "/topic/t", durable: 1, capabilities: ["topic"] });
    await a.send("qa", ...lettered("xy"));
    const browser = await consumer(b, { address: "qa", distributionMode: "copy" }, 1);
    await migrate(c, "a", "b");
    await c.send(temporary.attached.source.address, message("reply"));
    await c.send("/topic/t", message("news"));
    await cluster.run();
    expect([temporary.bodies, subscriber.bodies]).toEqual([["reply"], ["news"]]);
    expect(browser.detached.error.description).toMatch(/Browse again/);
  });
});
