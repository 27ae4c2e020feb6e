// Work that spans shards: transactions, XA, numbered commits and reports.

import { describe, expect, test, vi } from "vitest";
import { scalar } from "../../../src/amqp/values.ts";
import { message } from "../messages.ts";
import { COA, COD, fieldsOf, mqMessage, pattern, WITH_FULL_DATA } from "../mq.ts";
import { beginTransaction, bodiesOf, consumer, DMQ, lettered, producer, summary, verdict } from "../scenes.ts";
import { ScriptedCoordinator } from "../scripted-coordinator.ts";
import { migrate, routerOf, threeQueues } from "./scenes.ts";
import type { ClusterOptions, SimulatedCluster, SimulatedNode } from "./simulated-cluster.ts";

const numbering = (next: number) => ({
  properties: new Map([
    ["waybill:sender", "commits"],
    ["waybill:next", scalar("ulong", BigInt(next))],
    ["waybill:resume", next > 1],
  ]),
});

/** Through c, a transaction that has taken "x" from `qa` and sent "y" to `qb`. */
async function working(options: ClusterOptions = {}, fields = {}) {
  const scene = await threeQueues(options);
  const { cluster, a, c } = scene;
  await a.send("qa", ...lettered("x"));
  const receiver = await consumer(c, "qa", 1, { user: "clerk" });
  const sender = receiver.session.sender("qb");
  const transaction = await beginTransaction(c, receiver.session, undefined, fields);
  transaction.accept(receiver, receiver.messages[0]);
  transaction.send(sender, message("y"));
  await cluster.run();
  return { ...scene, transaction, sender };
}

const contents = async (node: SimulatedNode) =>
  bodiesOf([...(await node.drain("qa")), ...(await node.drain("qb"))]).join("");
const preparedIn = (cluster: SimulatedCluster) =>
  ["a", "b", "c"].flatMap((shard) => [...routerOf(cluster, shard).transactions.prepared.keys()]);
const decisionsOf = (node: SimulatedNode) =>
  node.cluster.ask((reply) => node.core.cluster.registry.space("decisions").list({ limit: 10 }, reply));

async function command(node: SimulatedNode, user: string, name: string, ...fields) {
  const { answers } = (await beginTransaction(node, node.session({ user }))).coordinator.ask(name, ...fields);
  await node.until(() => answers.length > 0);
  return answers[0].xids ?? (answers[0].kind === "recovered" ? [] : verdict(answers[0]));
}

describe("a transaction on two shards", () => {
  test("shows nothing before its commit, all of it after, and leaves no decision behind", async () => {
    const { cluster, a, transaction } = await working();
    expect([await contents(a), await transaction.commit(), await contents(a)]).toEqual(["", "accepted", "y"]);
    expect([preparedIn(cluster), await decisionsOf(a)]).toEqual([[], []]);
  });

  test("is rolled back on both if one refuses", async () => {
    const { cluster, a, transaction, sender } = await working({
      settings: { destinations: [{ name: "qb", maxMessages: 1 }] },
    });
    transaction.send(sender, message("z"));
    expect(await transaction.commit()).toBe("amqp:resource-limit-exceeded");
    expect([summary(await a.drain("qa")), await a.drain("qb"), preparedIn(cluster)]).toEqual([["x:1"], [], []]);
  });

  test.each(["a", "b", "c"])(
    "F31: is whole or nothing, and its client can learn which, whenever %s dies",
    async (victim) => {
      const outcomes = new Set<string>();
      for (let afterMs = 0, isOver = false; !isOver; afterMs += 1.5) {
        const { cluster, transaction } = await working({ seed: 1 + afterMs * 10 }, numbering(1));
        const { answers } = transaction.coordinator.discharge(transaction.id, false);
        await cluster.run(afterMs);
        isOver = answers.length > 0;
        cluster.node(victim).kill();
        await cluster.until(() => victim === "c" || answers.length > 0, 2000);
        const [survivor] = cluster.running;
        const { link } = new ScriptedCoordinator(survivor.session({ user: "clerk" }), undefined, numbering(2));
        await cluster.until(() => link.attached, 3000);
        await cluster.run(victim === "c" ? 1100 : 50);
        const hasCommitted = link.attached.properties.get("waybill:last").value === 1n;
        if (answers.length > 0) expect(verdict(answers[0]) === "accepted").toBe(hasCommitted);
        expect([await contents(survivor), preparedIn(cluster)]).toEqual([hasCommitted ? "y" : "x", []]);
        outcomes.add(hasCommitted ? "committed" : "rolled back");
      }
      expect(outcomes.size).toBe(2);
    },
  );

  test("cannot be committed by a coordinator that wakes after the shards have given up on it", async () => {
    const { cluster, a, c, transaction } = await working();
    const { answers } = transaction.coordinator.discharge(transaction.id, false);
    await cluster.until(() => preparedIn(cluster).length === 2);
    c.freeze();
    await cluster.run(9000);
    expect(await contents(a)).toBe("x");
    c.thaw();
    await cluster.run(2000);
    expect([answers.map(verdict).includes("accepted"), await contents(a)]).toEqual([false, ""]);
  });
});

describe("XA", () => {
  test.each([
    [true, "y"],
    [false, "x"],
  ])(
    "F32: a branch on two shards outlasts a failover and a move, and is decided once (commit: %s)",
    async (commit, left) => {
      const { cluster, a, b, c, transaction } = await working({ settings: { transactions: { timeout: "1s" } } });
      await transaction.prepare("xid");
      c.kill();
      await migrate(b, "a", "b");
      await cluster.run(12_000);
      expect([await command(a, "clerk", "recover"), await command(a, "other", "recover")]).toEqual([["xid"], []]);
      expect([await contents(a), await command(a, "other", "decide", "xid", commit)]).toEqual(["", "amqp:not-found"]);
      expect(await command(a, "clerk", "decide", "xid", commit)).toBe("accepted");
      expect(await command(b, "clerk", "decide", "xid", commit)).toBe("amqp:not-found");
      expect([await contents(a), preparedIn(cluster), await decisionsOf(a)]).toEqual([left, [], []]);
    },
  );

  test("a prepare lists none of the other prepared transactions, on one shard or on several", async () => {
    const { cluster, c } = await threeQueues();
    const session = c.session();
    const senders = [session.sender("qa"), session.sender("qb")];
    const prepare = async (xid: string, links = senders) => {
      const transaction = await beginTransaction(c, session);
      for (const link of links) transaction.send(link, message(xid));
      await transaction.prepare(xid);
    };
    await prepare("on one", senders.slice(0, 1));
    await prepare("on both");
    const onShard = vi.spyOn(routerOf(cluster, "a").transactions, "recover");
    const inDatabase = vi.spyOn(cluster.database.tables, "list");
    await prepare("another");
    for (const { mock } of [onShard, inDatabase]) {
      expect(mock.results.length).toBeGreaterThan(0);
      expect(JSON.stringify(mock.results)).not.toMatch(/on one|on both/);
    }
    expect((await command(c, "admin", "recover")).sort()).toEqual(["another", "on both", "on one"]);
  });

  test("a branch on one shard is found and decided through any node", async () => {
    const { cluster, a, b, c } = await threeQueues();
    const session = c.session();
    const sender = session.sender("qa");
    const transaction = await beginTransaction(c, session);
    transaction.send(sender, message("y"));
    await transaction.prepare("xid");
    a.kill();
    await cluster.settle();
    expect([await command(b, "admin", "recover"), await contents(b)]).toEqual([["xid"], ""]);
    expect([await command(b, "admin", "decide", "xid", true), await contents(b)]).toEqual(["accepted", "y"]);
  });

  test.each([0, 100])(
    "one xid is prepared once through two nodes, %d ms apart, and is free once decided",
    async (gapMs) => {
      const { cluster, a, b, c } = await threeQueues();
      const begun = async (node: SimulatedNode) => {
        const session = node.session();
        const sender = session.sender(`q${node.name}`);
        const transaction = await beginTransaction(node, session);
        await cluster.until(() => sender.credit > 0);
        transaction.send(sender, message("y"));
        return () => transaction.coordinator.ask("prepare", transaction.id, "xid").answers;
      };
      const [throughA, throughB, later] = [await begun(a), await begun(b), await begun(b)];
      const first = throughA();
      await cluster.run(gapMs);
      const second = throughB();
      await cluster.run(200);
      expect([...first, ...second].map(verdict).sort()).toEqual(["accepted", "amqp:resource-locked"]);
      expect(await command(c, "admin", "decide", "xid", true)).toBe("accepted");
      expect([await contents(c), preparedIn(cluster)]).toEqual(["y", []]);
      const third = later();
      await cluster.run(200);
      expect(third.map(verdict)).toEqual(["accepted"]);
    },
  );

  test("an xid on a shard that is down is refused while others are not, and is free once decided", async () => {
    const { cluster, a, b } = await threeQueues();
    const onItsDisk = { settings: { cluster: { log: "local" } } } as const;
    const prepare = async (node: SimulatedNode, xid: string) => {
      const sender = await producer(node, `q${node.name}`);
      const transaction = await beginTransaction(node, sender.session);
      transaction.send(sender, message(xid));
      const { answers } = transaction.coordinator.ask("prepare", transaction.id, xid);
      await cluster.until(() => answers.length > 0);
      return answers[0].error?.description ?? verdict(answers[0]);
    };
    const notes = () => cluster.ask((reply) => a.core.cluster.registry.space("xid-shards").list({ limit: 9 }, reply));
    const d = await cluster.startNode("d", onItsDisk);
    expect(await prepare(d, "x")).toBe("accepted");
    expect([await prepare(a, "w"), await command(b, "admin", "decide", "w", false)]).toEqual(["accepted", "accepted"]);
    await cluster.run(121_000);
    expect((await notes()).map(({ value }) => value)).toEqual(["d"]);
    d.kill();
    await cluster.until(() => a.view.shards.get("d").state === "down");
    expect(await prepare(a, "x")).toContain('on the shard "d", which is away');
    expect(await prepare(a, "y")).toBe("accepted");

    await cluster.startNode("d", onItsDisk);
    await cluster.settle();
    for (const xid of "xy") expect(await command(b, "admin", "decide", xid, true)).toBe("accepted");
    expect(await prepare(a, "x")).toBe("accepted");
    expect(await command(a, "admin", "decide", "x", true)).toBe("accepted");
    expect([await contents(a), bodiesOf(await a.drain("qd"))]).toEqual(["yx", ["x"]]);
  });

  test("an xid that is taken is refused, whenever the shard that has it dies", async () => {
    for (let afterMs = 0, isOver = false; !isOver; afterMs += 2) {
      const { cluster, a, c } = await threeQueues();
      const sender = await producer(c, "qa");
      const [first, second] = [await beginTransaction(c, sender.session), await beginTransaction(c, sender.session)];
      first.send(sender, message("first"));
      second.send(sender, message("second"));
      await first.prepare("xid");
      const { answers } = second.coordinator.ask("prepare", second.id, "xid");
      await cluster.run(afterMs);
      isOver = answers.length > 0;
      a.kill();
      await cluster.until(() => answers.length > 0);
      expect(verdict(answers[0]), `after ${afterMs} ms`).not.toBe("accepted");
    }
  });

  test("an xid that is taken, or is of the broker's own kind, is refused", async () => {
    const { c, transaction } = await working();
    await transaction.prepare("xid");
    const refusalOf = async (xid: string) => {
      const { coordinator, id } = await beginTransaction(c, c.session());
      const { answers } = coordinator.ask("prepare", id, xid);
      await c.run();
      return verdict(answers[0]);
    };
    expect([await refusalOf("xid"), await refusalOf("mq.sys.tx.1")]).toEqual([
      "amqp:resource-locked",
      "amqp:invalid-field",
    ]);
  });
});

describe("a report for another shard", () => {
  const asking = (count: number, replyTo = "qb") =>
    Array.from({ length: count }, (_, i) => mqMessage("m", { report: COA, id: `${i}`, replyTo }));
  const idsOf = (reports) => reports.map(({ fields }) => Number(fields.correlationId));
  const transitsOf = (cluster) =>
    [...routerOf(cluster, "a").catalogue.destinations()].filter(({ name }) => name.includes("transit"));

  test("arrives there, with all its data, and leaves nothing behind", async () => {
    const { cluster, a, b, c } = await threeQueues();
    await c.send("qa", mqMessage(pattern(700_000), { report: COA | (COD * WITH_FULL_DATA), replyTo: "qb" }));
    await a.drain("qa");
    await cluster.run(6000);
    const reports = await b.drain("qb");
    expect(fieldsOf(reports, "feedback", "size")).toEqual([
      [259, 0],
      [260, 700_000],
    ]);
    expect([reports[1].body.equals(pattern(700_000)), reports[1].deliveryCount, transitsOf(cluster)]).toEqual([
      true,
      0,
      [],
    ]);
  });

  test.each(["a", "b"])("arrives once and in order, whenever %s dies", async (victim) => {
    for (let afterMs = 0; afterMs < 16; afterMs += 4) {
      const { cluster, a, c } = await threeQueues({ seed: afterMs + 1 });
      await a.send("qa", ...asking(5));
      await cluster.run(afterMs);
      cluster.node(victim).kill();
      await cluster.run(2500);
      expect(idsOf(await c.drain("qb"))).toEqual([0, 1, 2, 3, 4]);
    }
  });

  test("that its queue refuses is dead, and one for a temporary queue that has gone is dropped", async () => {
    const { cluster, a, b, c } = await threeQueues({ settings: { destinations: [{ name: "qb", maxMessages: 2 }] } });
    const temporary = await consumer(c, { dynamic: true });
    const { address } = temporary.attached.source;
    await a.send("qa", ...asking(4), ...asking(1, address));
    await cluster.run(200);
    await c.leave(temporary.session.peer);
    await a.send("qa", ...asking(1, address));
    await cluster.run(2000);
    const dead = await a.drain(DMQ);
    expect([idsOf(await b.drain("qb")), idsOf(dead), idsOf(temporary.messages)]).toEqual([[0, 1], [2, 3], [0]]);
    expect(dead[0].properties).toMatchObject({
      JMS_WAYBILL_DMQ_DESTINATION: "qb",
      JMS_SUN_DMQ_UNDELIVERED_COMMENT: "The report could not be put.",
    });
    expect(routerOf(cluster, "a").discards.get("undeliverable-report")).toBe(1);
  });
});
