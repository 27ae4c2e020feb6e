// Distributed queues and topics: where messages go, and that consumers reach them all.

import { describe, expect, test } from "vitest";
import { message } from "../messages.ts";
import { COA, inGroup, messageM, mqMessage, pattern } from "../mq.ts";
import { manage } from "../operator.ts";
import { beginTransaction, bodiesOf, lettered, numbered } from "../scenes.ts";
import { source } from "../sources.ts";
import {
  clusterWith,
  depths,
  factsIn,
  inUnit,
  NEWS_MS,
  PER_NODE,
  receiver,
  SHARING,
  SPREAD,
  STICKY,
  sendAll,
  sender,
  sendFrom,
} from "./member-scenes.ts";

const withQueue = (entry = {}, ...others) => clusterWith([{ name: "q", distributed: true, ...entry }, ...others]);
const withTopic = (topicPolicy: string) => clusterWith([{ name: "/topic/t", distributed: true, topicPolicy }]);
const inOrder = (numbers: number[]) => numbers.toSorted((a, b) => a - b);
const PRESETTLED = { senderSettleMode: 1 };

describe("producers", () => {
  test("D17, D23: members take turns by weight, and with affinity the local one takes all", async () => {
    const cluster = await withQueue({ members: ["a", "b=2", "c=3"] });
    await sendFrom(cluster.node("a"), "q", numbered(600), SPREAD);
    expect(depths(cluster)).toEqual([100, 200, 300]);
    await sendFrom(cluster.node("b"), "q", numbered(10));
    expect(depths(cluster)).toEqual([100, 210, 300]);
  });

  test("D18: random follows the weights only in the long run", async () => {
    const cluster = await withQueue({ members: ["a", "c=3"], balancing: "random" });
    await sendFrom(cluster.node("b"), "q", numbered(800));
    const onA = bodiesOf(await cluster.node("a").drain("q?member=a")).map(Number);
    expect(Math.abs(onA.length - 200)).toBeLessThan(50);
    expect(new Set(onA.map((number) => number % 4)).size).toBe(4);
  });

  test("D25, D26: consumers spread over the members, and producers skip those that have none", async () => {
    const cluster = await withQueue();
    const [a, b] = cluster.nodes;
    const first = await receiver(b, "q", 0);
    await sendFrom(a, "q", numbered(4));
    expect(depths(cluster)).toEqual([0, 4, 0]);
    await b.leave(first.session.peer);
    for (let i = 0; i < 3; i++) await receiver(b, "q", 0, SPREAD);
    await sendFrom(a, "q", numbered(6), SPREAD);
    expect(depths(cluster)).toEqual([2, 6, 2]);
  });

  test("D22: a transaction keeps to one member and one node, and the next chooses anew", async () => {
    const cluster = await withQueue({}, { name: "r", distributed: true });
    const [a] = cluster.nodes;
    const q = await sender(a, "q", SPREAD);
    const r = q.session.sender("r");
    await sendFrom(a, "r", numbered(1), SPREAD);
    for (const count of [4, 5]) {
      const transaction = await beginTransaction(a, q.session);
      for (const bytes of numbered(count)) for (const link of [q, r]) transaction.send(link, bytes);
      expect(await transaction.commit()).toBe("accepted");
    }
    expect([depths(cluster), depths(cluster, "r")]).toEqual([
      [4, 5, 0],
      [5, 5, 0],
    ]);
  });

  test("D27, D28, D90: paused members are passed over, until none is left", async () => {
    const cluster = await withQueue();
    const [a] = cluster.nodes;
    const link = await sender(a, "q", SPREAD);
    const pause = (shard, what) => manage(a, "member.pause", { destination: "q", shard, what: [what] });
    await pause("a", "production");
    await pause("b", "consumption");
    await sendAll(a, link, numbered(3));
    await pause("c", "insertion");
    await sendAll(a, link, numbered(2));
    expect(depths(cluster)).toEqual([0, 2, 3]);
    expect(await a.drain("q")).toHaveLength(3);
    await pause("b", "production");
    await cluster.run();
    expect(await sendAll(a, link, numbered(1))).toEqual(["rejected"]);
    await manage(a, "member.resume", { destination: "q", shard: "b" });
    // The simulated database loses some notices, and a node then learns at its next poll.
    await cluster.run(2000);
    expect(await sendAll(a, link, numbered(1))).toEqual(["accepted"]);
    expect(await a.drain("q")).toHaveLength(3);
  });

  test("a member that is full is passed over, and the sender waits only when all are", async () => {
    const cluster = await withQueue({ maxMessages: 4, whenFull: "flow-control" });
    const [a, b] = cluster.nodes;
    const link = await sender(a, "q");
    for (let i = 0; i < 30 && link.credit > 0; i++) await sendAll(a, link, numbered(1)).then(() => cluster.run());
    expect(link.credit).toBe(0);
    for (const depth of depths(cluster)) expect(depth).toSatisfy((count) => count >= 4 && count <= 8);
    await b.drain("q?member=c");
    await cluster.until(() => link.credit > 0);
  });

  test("D29, D30, D85: after a failover each member gets its share, or each node does", async () => {
    const cluster = await withQueue();
    const [a, , c] = cluster.nodes;
    await sendFrom(a, "q", numbered(3), SPREAD);
    c.kill();
    await cluster.settle();
    await sendFrom(a, "q", numbered(6), SPREAD);
    await sendFrom(a, "q", numbered(6), PER_NODE);
    expect(depths(cluster)).toEqual([6, 6, 3]);
  });

  test("D33, D35, D88: without balancing a producer stays, until its member fails or it names another address", async () => {
    const cluster = await withQueue({ members: ["b", "c"] });
    const [a] = cluster.nodes;
    const link = await sender(a, "q", STICKY);
    await sendAll(a, link, numbered(10));
    expect(inOrder(depths(cluster))).toEqual([0, 0, 10]);
    cluster.nodes[depths(cluster).indexOf(10)].kill();
    await cluster.until(() => [...a.view.shards.values()].some(({ state }) => state !== "serving"));
    await sendAll(a, link, numbered(5));
    await cluster.settle();
    await sendAll(a, link, numbered(2));
    expect(inOrder(depths(cluster))).toEqual([0, 7, 10]);

    await a.drain("q");
    const anonymous = await sender(a, {}, STICKY);
    const to = (address: string) => message("m", { fields: { to: address } });
    await sendAll(a, anonymous, [to("q"), to("q"), to("q")]);
    expect(inOrder(depths(cluster))).toEqual([0, 0, 3]);
    await sendAll(
      a,
      anonymous,
      Array.from({ length: 60 }, (_, i) => to(i % 2 ? "q" : "other")),
    );
    expect(inOrder(depths(cluster))[1]).toBeGreaterThan(3);
  });

  test("D41: opening a producer chooses nothing, so it takes no turn and its first message finds the best member", async () => {
    const cluster = await withQueue();
    const [a, , c] = cluster.nodes;
    const links = [];
    for (let i = 0; i < 3; i++) {
      await sender(a, "q", SPREAD);
      await sender(a, "q", SPREAD);
      await sendFrom(a, "q", numbered(1), SPREAD);
      links.push(await sender(a, "q", STICKY));
    }
    expect(depths(cluster)).toEqual([1, 1, 1]);
    await receiver(c, "q", 0);
    for (const link of links) await sendAll(a, link, numbered(2));
    expect(depths(cluster)).toEqual([1, 1, 7]);
  });

  test("D36: an address can name a member", async () => {
    const cluster = await withQueue({ members: ["b", "c"] });
    const [a, b] = cluster.nodes;
    await sendFrom(b, "q?member=c", lettered("cc"));
    await sendFrom(b, "/queue/q?member=.", lettered("b"));
    expect(bodiesOf(await a.drain("q?member=b"))).toEqual(["b"]);
    expect(depths(cluster)).toEqual([0, 0, 2]);
    expect((await sender(a, "q?member=a")).detached.error.description).toBe('"q" has no member "a". Name one of b, c.');
    expect((await sender(a, "q?member=.")).condition).toBe("amqp:not-found");
  });

  test("a duplicate is known as one, whichever node it comes through", async () => {
    const cluster = await withQueue();
    const messages = [..."abcdefgh"].map((id) => message(id, { properties: { _AMQ_DUPL_ID: id } }));
    for (const node of cluster.nodes) await sendFrom(node, "q", messages);
    expect(await cluster.node("a").drain("q")).toHaveLength(8);
  });

  test("so is one in a unit of order whose route has gone with its sender's node", async () => {
    const cluster = await withQueue();
    const [a, b, c] = cluster.nodes;
    const messages = [..."abcdef"].map((id) =>
      message(id, { properties: { _AMQ_DUPL_ID: id, JMS_BEA_UnitOfOrder: id } }),
    );
    await sendFrom(a, "q", messages);
    expect(await c.drain("q")).toHaveLength(6);
    a.kill();
    await cluster.run(1500);
    expect(await factsIn(b, "routes")).toEqual([]);
    await sendFrom(b, "q", messages);
    expect(await c.drain("q")).toEqual([]);
  });
});

describe("consumers", () => {
  test("D116: one consumer, or one browser, reaches every member's messages", async () => {
    const cluster = await withQueue();
    const [a, b, c] = cluster.nodes;
    for (const node of cluster.nodes) await sendFrom(node, "q", lettered(node.name.repeat(2)));
    expect(
      bodiesOf(await b.drain(source("q", { browse: true })))
        .sort()
        .join(""),
    ).toBe("aabbcc");
    await receiver(c, source("q", { selector: "colour = 'none'" }));
    const link = await receiver(a, "q");
    for (const received of link.messages) link.settle(received);
    await cluster.run();
    expect([link.bodies.sort().join(""), depths(cluster)]).toEqual(["aabbcc", [0, 0, 0]]);
  });

  test("a browser waits for a member that fails over, and names one that stays away", async () => {
    const cluster = await withQueue();
    const [a, b] = cluster.nodes;
    const browse = async () => bodiesOf(await a.drain(source("q", { browse: true }))).sort();
    const untilAway = (shard: string) => cluster.until(() => a.view.shards.get(shard).state !== "serving");
    for (const node of cluster.nodes) await sendFrom(node, "q", lettered(node.name));
    b.kill();
    await untilAway("b");
    expect(await browse()).toEqual([..."abc"]);

    const d = await cluster.startNode("d", { settings: { ...cluster.options.settings, cluster: { log: "local" } } });
    await cluster.run(2000);
    d.kill();
    await untilAway("d");
    const link = a.session().receiver(source("q", { browse: true }), 10);
    await cluster.run(31_000);
    expect(link.detached.error.description).toMatch(/The shard "d" has been away for 30 s/);
  });

  test("D19, D38: a member's own consumer comes first, and others get what that cannot take", async () => {
    const cluster = await withQueue();
    const [a, b] = cluster.nodes;
    const [far, near] = [await receiver(a, "q"), await receiver(b, "q", 12)];
    await sendFrom(b, "q", numbered(4));
    await cluster.run();
    expect([near.messages.length, far.messages.length]).toEqual([4, 0]);
    await sendFrom(b, "q", numbered(20));
    await cluster.run(NEWS_MS);
    expect([near.messages.length, far.messages.length]).toEqual([12, 12]);
  });

  test("a deep local member does not keep a slow consumer from the others", async () => {
    const cluster = await withQueue();
    const [a, b] = cluster.nodes;
    await sendFrom(a, "q", numbered(400));
    await sendFrom(b, "q", lettered("b"));
    const link = await receiver(a, "q", 0, {}, PRESETTLED);
    while (link.messages.length < 300 && !link.bodies.includes("b")) {
      link.grant(1);
      await cluster.until(() => link.granted === 0);
    }
    expect(link.bodies).toContain("b");
  });

  test("large messages from several members do not mix, and a rollback returns each to its own", async () => {
    const cluster = await withQueue();
    const [a] = cluster.nodes;
    for (const [i, node] of cluster.nodes.entries())
      await sendFrom(node, "q", [message(pattern(600_000, i)), message("s")]);
    const link = await receiver(a, "q", 6);
    const large = link.bodies.filter((body) => body !== "s");
    expect(large.map((body) => body.equals(pattern(600_000, body[0])))).toEqual([true, true, true]);
    for (const [end, left] of [
      ["rollBack", 2],
      ["commit", 0],
    ]) {
      const transaction = await beginTransaction(a, link.session);
      for (const received of link.messages.slice(-6)) transaction.accept(link, received);
      await transaction[end]();
      link.grant(6);
      await cluster.run(NEWS_MS);
      expect(depths(cluster)).toEqual([left, left, left]);
    }
  });
});

describe("units of order", () => {
  const units = Array.from({ length: 30 }, (_, i) => `u${i}`);

  test.each(["stored", "hash"])("D52: by %s route, a unit has one member, whoever sends", async (unitRouting) => {
    const cluster = await withQueue({ unitRouting });
    for (const node of cluster.nodes) {
      await sendFrom(
        node,
        "q",
        units.map((unit) => inUnit(unit, `${unit} ${node.name}`)),
        SPREAD,
      );
    }
    for (const { name } of cluster.nodes) {
      const bodies = bodiesOf(await cluster.node("a").drain(`q?member=${name}`));
      const here = new Set(bodies.map((body) => body.split(" ")[0]));
      expect(here.size).toBeGreaterThan(3);
      for (const unit of here)
        expect(bodies.filter((body) => body.startsWith(`${unit} `))).toEqual(
          [..."abc"].map((from) => `${unit} ${from}`),
        );
    }
    expect(await factsIn(cluster.node("a"), "routes")).toHaveLength(unitRouting === "hash" ? 0 : 30);
  });

  test("D55: a route lasts while it has a message, an open transaction or a recent sender", async () => {
    const cluster = await withQueue();
    const [a, b] = cluster.nodes;
    const link = await sender(a, "q");
    const transaction = await beginTransaction(a, link.session);
    await sendAll(a, link, [inUnit("taken", "1")]);
    await b.drain("q");
    await sendAll(a, link, [inUnit("waiting", "2")]);
    transaction.send(link, inUnit("open", "3"));
    await cluster.run(8000);
    expect((await factsIn(a, "routes")).map(({ value }) => value.unit).sort()).toEqual(["open", "waiting"]);
    await transaction.commit();
    await b.drain("q");
    await cluster.run(8000);
    expect(await factsIn(a, "routes")).toEqual([]);
  });

  test("D56, D57: a unit waits for its member's failover, and a send to a member asks for no route", async () => {
    const cluster = await withQueue();
    const [a, b] = cluster.nodes;
    await sendFrom(b, "q", [inUnit("u", "1")]);
    const link = await sender(a, "q");
    b.kill();
    await cluster.until(() => a.view.shards.get("b").state !== "serving");
    expect(await sendAll(a, link, [inUnit("u", "2")])).toEqual(["accepted"]);
    await sendFrom(a, "q?member=a", [inUnit("u", "apart")]);
    expect(depths(cluster)).toEqual([1, 2, 0]);
  });

  test("a node that serves on without the database does not send by a route that it has lost", async () => {
    const cluster = await clusterWith([{ name: "q", members: ["b", "c"] }], ["b", "c"]);
    const a = await cluster.startNode("a", { settings: { ...cluster.options.settings, cluster: { log: "local" } } });
    const link = await sender(a, "q");
    await sendAll(a, link, [inUnit("u", "first")]);
    cluster.database.cuts.set("a", "both");
    await cluster.run(3500);
    await sendAll(a, link, [inUnit("u", "keeps its route in use")]);
    await cluster.node("b").drain("q");
    await cluster.run(4000);
    expect(await factsIn(cluster.node("b"), "routes")).toEqual([]);
    const { answers } = link.send(inUnit("u", "second"));
    await cluster.run(1000);
    expect(answers).toEqual([]);
    cluster.database.cuts.clear();
    await cluster.until(() => answers.length > 0);
    expect([answers[0].kind, (await factsIn(a, "routes")).length]).toEqual(["accepted", 1]);
    cluster.database.cuts.set("a", "both");
    await cluster.run(10_000);
    expect(await sendAll(a, link, [inUnit("u", "too late"), message("free")])).toEqual(["rejected", "accepted"]);
  });

  test.each(["at once", "late"])(
    "a send that was on its way as its node was taken for failed never follows its successor (rejoining %s)",
    async (when) => {
      const cluster = await clusterWith([{ name: "q", members: ["b", "c"] }]);
      const [a, b] = cluster.nodes;
      const link = await sender(a, "q");
      await sendAll(a, link, [inUnit("u", "first")]);
      const member = depths(cluster)[1] === 1 ? "b" : "c";
      await b.drain("q");
      cluster.network.cut("a", member);
      const { answers } = link.send(inUnit("u", "second"));
      await cluster.run(10);
      cluster.database.endSessions("a");
      if (when === "late") cluster.database.cuts.set("a", "both");
      await cluster.run(1500);
      expect(await factsIn(b, "routes")).toEqual([]);
      cluster.network.heal();
      await cluster.run(1000);
      cluster.database.cuts.clear();
      await cluster.run(4000);
      expect([answers, link.session.peer.ended, depths(cluster)]).toEqual([[], true, [0, 0, 0]]);
    },
  );

  test("groups and segments are whole on one member, and so are the reports on them", async () => {
    const cluster = await withQueue({}, { name: "replies", distributed: true });
    const [a] = cluster.nodes;
    const byProperty = (offset: number) =>
      mqMessage(
        pattern(10, offset),
        { offset, flags: offset === 20 ? 6 : 2 },
        { properties: { JMS_IBM_MQMD_GroupId: Buffer.alloc(24, 7) } },
      );
    for (const [i, node] of cluster.nodes.entries()) {
      await sendFrom(node, "q", [messageM({ report: COA })[i], inGroup("G", i + 1, 3), byProperty(10 * i)]);
    }
    const bodies = bodiesOf(await a.drain("q?get=complete,all-messages"));
    expect(bodies.filter((body) => typeof body === "string")).toEqual(["G1", "G2", "G3"]);
    expect(inOrder(bodies.filter(Buffer.isBuffer).map(({ length }) => length))).toEqual([30, 2500]);
    await cluster.run(NEWS_MS);
    expect(inOrder(depths(cluster, "replies"))).toEqual([0, 0, 3]);
  });
});

describe("topics", () => {
  test("D11, D34: a replicated topic shows every member all messages, in each publisher's order", async () => {
    const cluster = await withTopic("replicated");
    const [a, b, c] = cluster.nodes;
    const subscribers = [await receiver(a, "t"), await receiver(b, "t?member=b"), await receiver(c, "t?member=a")];
    await sendFrom(a, "t", numbered(50), SPREAD);
    await sendFrom(a, "t?member=c", lettered("x"));
    await cluster.run();
    expect(inOrder(depths(cluster, "t", "topic")).at(-1)).toBeGreaterThanOrEqual(150);
    for (const { bodies } of subscribers) expect(bodies.join()).toBe(`${Array.from({ length: 50 }, (_, i) => i)},x`);
  });

  test("D13, D124: a partitioned topic balances; a member shows its own part, and the topic all", async () => {
    const cluster = await withTopic("partitioned");
    const [a] = cluster.nodes;
    const parts = [];
    for (const node of cluster.nodes) parts.push(await receiver(node, "t?member=."));
    const whole = await receiver(a, "t");
    await sendFrom(a, "t", lettered("abcabc"), SPREAD);
    await cluster.run();
    expect(parts.map(({ bodies }) => bodies.join(""))).toEqual(["aa", "bb", "cc"]);
    expect(whole.bodies.sort().join("")).toBe("aabbcc");
  });

  test("D15: like subscribers on every member share one durable subscription", async () => {
    const cluster = await withTopic("partitioned");
    const join = (node, address) =>
      receiver(
        node,
        source(address, { durable: true }),
        100,
        { ...SHARING, containerId: "app" },
        { name: "s", ...PRESETTLED },
      );
    const links = [];
    for (const node of cluster.nodes) links.push(await join(node, "/topic/t?member=."));
    await sendFrom(cluster.node("a"), "t", lettered("abc"), SPREAD);
    await cluster.run();
    expect(links.map(({ bodies }) => bodies.join(""))).toEqual(["a", "b", "c"]);
  });

  test("B156: a message crosses to a node once, however many subscribe there", async () => {
    const cluster = await clusterWith([{ name: "/topic/t", shard: "a" }], ["a", "b"]);
    const [a, b] = cluster.nodes;
    const subscribers = [];
    for (let i = 0; i < 8; i++)
      subscribers.push(await receiver(b, source("t", { durable: i % 2 === 0 }), 1000, {}, PRESETTLED));
    const bodies = [...Array.from({ length: 100 }, (_, i) => pattern(10_000, i)), pattern(1_000_000)];
    const before = cluster.network.bytesCarried;
    await sendFrom(
      a,
      "t",
      bodies.map((body) => message(body)),
    );
    await cluster.until(() => subscribers.every(({ messages }) => messages.length === bodies.length));
    for (const subscriber of subscribers)
      expect(subscriber.bodies.every((body, i) => body.equals(bodies[i]))).toBe(true);
    expect((cluster.network.bytesCarried - before) / 2_000_000).toSatisfy((times) => times >= 1 && times < 1.1);
  });
});
