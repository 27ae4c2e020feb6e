// Every operation is about the whole cluster, whichever node is asked.

import { expect, test } from "vitest";
import { scalar } from "../../../src/amqp/values.ts";
import { message } from "../messages.ts";
import { manage, operatorOf, previewsOf, refsOf, refusalOf } from "../operator.ts";
import {
  beginTransaction,
  bodiesOf,
  consumer,
  DMQ,
  delayed,
  LIMIT_EXCEEDED,
  lettered,
  REJECTED,
  verdict,
} from "../scenes.ts";
import { source } from "../sources.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

const destinations = [
  { name: "spread", distributed: true },
  { name: "news", kind: "topic", distributed: true },
  { name: "unused" },
];

async function threeNodes(settings = {}) {
  const cluster = await SimulatedCluster.start({ settings: { destinations, ...settings } });
  const [a, b, c] = cluster.nodes;
  return { cluster, a, b, c };
}

async function allPages(node, name, input) {
  const items = [];
  let after: string | undefined;
  do {
    const page = await manage(node, name, { ...input, after });
    items.push(...page.items);
    after = page.next;
  } while (after !== undefined);
  return items;
}

const sending = async (node, address: string, letters: string) =>
  (await node.send(address, ...lettered(letters))).map(verdict);

async function onEachMember(node, ...letters: string[]) {
  for (const [i, shard] of ["a", "b", "c"].entries()) await sending(node, `spread?member=${shard}`, letters[i]);
}

test("lists and totals count each destination once, add up its members, and page in any order", async () => {
  const { a, b, c } = await threeNodes();
  await sending(a, "on-a", "x");
  await sending(b, "on-b", "xxxx");
  await onEachMember(a, "ab", "c", "de");
  await consumer(a, "spread", 0);
  const rows = async (sort, limit) =>
    (await allPages(c, "queue.list", { sort, limit })).map(
      ({ name, messages, shards }) => `${name} ${messages} ${shards}`,
    );
  const byName = [`${DMQ} 0 a,b,c`, "on-a 1 a", "on-b 4 b", "spread 5 a,b,c", "unused 0 c"];
  for (const limit of [1, 2, 100]) {
    expect(await rows("name", limit)).toEqual(byName);
    expect(await rows("messages", limit)).toEqual([3, 2, 1, 0, 4].map((i) => byName[i]));
  }
  expect((await manage(c, "queue.list", { limit: 1 })).total).toBe(5);
  expect(await manage(b, "queue.show", { name: "spread" })).toMatchObject({ messages: 5, consumers: 1, messagesIn: 5 });
  const { figures } = await manage(b, "queue.metrics", { name: "spread" });
  expect(figures).toMatchObject({ numMsgs: 5, numMsgsIn: 5, numActiveConsumers: 1 });
  expect(await manage(b, "broker.show")).toMatchObject({ node: "b", queues: 5, topics: 1, messages: 10 });
  expect(await refusalOf(b, "queue.show", { name: "nowhere" })).toMatch(/^NOT_FOUND/);
});

test("a destination's settings hold on every shard, also on one that was away, and go when it is deleted", async () => {
  const { cluster, a, b, c } = await threeNodes({ cluster: { log: "local" } });
  await onEachMember(a, "a", "b", "c");
  await manage(a, "queue.create", { name: "made", settings: { shard: "b", maxMessages: 1 } });
  expect(await sending(c, "made", "xy")).toEqual(["accepted", LIMIT_EXCEEDED]);
  expect(await refusalOf(c, "queue.create", { name: "made" })).toMatch(/^IN_USE/);
  expect(await refusalOf(c, "queue.create", { name: "lost", settings: { shard: "z" } })).toMatch(/belongs on no shard/);
  expect(await manage(c, "queue.show", { name: "made" })).toMatchObject({ origin: "managed", shards: ["b"] });

  await c.stop();
  await manage(a, "queue.update", { name: "spread", settings: { maxMessages: 1 } });
  expect((await manage(b, "queue.delete", { name: "made" })).done).toBe('Deleted the queue "made" with 1 message.');
  const back = await cluster.startNode("c");
  await cluster.settle();
  expect(await sending(a, "spread?member=c", "x")).toEqual([LIMIT_EXCEEDED]);
  expect((await allPages(back, "queue.list", {})).map(({ name }) => name)).toEqual([DMQ, "spread", "unused"]);
  expect(await sending(back, "made", "xy")).toEqual(["accepted", "accepted"]);
});

test("two operators who change one queue through two nodes at once both have their way", async () => {
  const { cluster, a, b } = await threeNodes();
  const update = (node, settings) => operatorOf(node)("queue.update", { name: "unused", settings });
  await cluster.clock.finish(Promise.all([update(a, { maxMessages: 7 }), update(b, { maxAttempts: 3 })]));
  const { settings } = await manage(a, "queue.show", { name: "unused" });
  expect(
    settings
      .filter((one) => one.source === "operator")
      .map(({ value }) => value)
      .sort(),
  ).toEqual(["3", "7"]);
});

test("pauses of one queue, of all and of the broker reach every shard, and follow one that moves", async () => {
  const { cluster, a, b, c } = await threeNodes();
  await sending(a, "on-a", "x");
  await onEachMember(a, "a", "b", "c");
  expect((await manage(c, "queue.pause", { all: true })).done).toBe("Paused 3 queues.");
  expect([await b.drain("spread"), await b.drain("on-a")]).toEqual([[], []]);
  await manage(b, "queue.resume", { name: "spread" });
  const reader = await consumer(b, "spread", 0);
  await manage(a, "broker.pause");
  await manage(a, "cluster.migrate", { shard: "c", node: "a" });
  reader.grant(10);
  await cluster.run(1000);
  expect([reader.bodies, (await manage(c, "broker.show")).state]).toEqual([[], "paused"]);
  await manage(c, "broker.resume");
  await cluster.until(() => reader.bodies.length === 3);
});

test("the messages of all members can be listed, shown, deleted and purged", async () => {
  const { a, c } = await threeNodes();
  await onEachMember(a, "ab", "c", "de");
  for (const limit of [1, 2, 3]) {
    const listed = await allPages(c, "message.list", { queue: "spread", limit });
    expect(listed.map(({ preview }) => preview).join("")).toBe("abcde");
  }
  const refs = await refsOf(c, "spread", "ad");
  expect(await manage(a, "message.show", { queue: "spread", ref: refs[1] })).toMatchObject({ body: "d" });
  const stale = [refs[0], refs[1].replace(/-\d+/, "-99")];
  expect(await refusalOf(a, "message.delete", { queue: "spread", refs: stale })).toMatch(/^NOT_FOUND/);
  expect(await manage(a, "message.delete", { queue: "spread", refs })).toMatchObject({ count: 2 });
  expect(await previewsOf(a, "spread")).toBe("bce");
  expect(await refusalOf(a, "queue.purge", { name: "spread", confirm: false })).toMatch(/On shard a: .*On shard c: /);
  expect(await manage(a, "queue.purge", { name: "spread" })).toMatchObject({ count: 3 });
});

test("a move to another shard keeps order, delays, large bodies and reports, and is whole after a kill", async () => {
  const { cluster, a, b, c } = await threeNodes();
  const large = "large".repeat(100_000);
  const wish = { fields: { replyTo: "/queue/receipts" }, properties: { JMS_IBM_Report_COD: scalar("int", 2048) } };
  await a.send("from", message("first", wish), message(large), message("later", delayed(60_000)), message("z"));
  await manage(b, "queue.create", { name: "to" });
  await manage(b, "queue.pause", { name: "to" });
  expect(await refusalOf(c, "message.move", { queue: "from", to: "to", all: true })).toMatch(/^PAUSED/);
  await manage(b, "queue.resume", { name: "to" });
  const refs = await refsOf(c, "from", ["first", "large", "later"]);
  expect((await manage(c, "message.move", { queue: "from", to: "to", refs })).done).toMatch(
    /^Moved 3 .*"\/queue\/to"\.$/,
  );
  expect((await manage(c, "scheduled.list", { queue: "to" })).items).toMatchObject([{ preview: "later" }]);

  const moving = operatorOf(c)("message.move", { queue: "from", to: "to", all: true, confirm: true }).catch(() => {});
  await cluster.until(() => a.view.local.get("a").router.catalogue.find({ name: "from" }).queues[0].messages === 0);
  a.kill();
  await cluster.clock.finish(moving);
  await cluster.settle();
  await cluster.run(15_000);
  const arrived = bodiesOf([...(await c.drain("to")), ...(await c.drain("from"))]);
  expect(arrived).toEqual(["first", large, "z"]);
  await cluster.run(1000);
  expect(await c.drain("receipts")).toHaveLength(1);
});

test("a message is traced, and replayed from the shard where it died, through any node", async () => {
  const { cluster, a, b, c } = await threeNodes();
  await sending(a, "work", "x");
  await a.drain("work");
  const { id } = await manage(b, "message.send", { address: "work", body: "poison" });
  const worker = await consumer(b, "work");
  worker.settle(worker.messages[0], REJECTED);
  await cluster.run();
  worker.detach();
  const path = await manage(c, "trace", { id });
  expect(path.summary).toBe(`On shard a: It is ready in "${DMQ}".`);
  expect(path.events.map(({ step }) => step)).toEqual(expect.arrayContaining(["arrived", "delivered", "died"]));
  expect((await manage(c, "message.replay", { all: true })).done).toBe(
    "Replayed 1 message from the dead message queue.",
  );
  expect(bodiesOf(await c.drain("work"))).toEqual(["poison"]);
});

test("a connection is one row with its node, and what why names can be closed through another node", async () => {
  const { cluster, a, b, c } = await threeNodes();
  await onEachMember(a, "a", "b", "c");
  const holder = await consumer(b, "spread", 10, { user: "slow" });
  await cluster.run(10_000);
  const [connection, ...others] = (await manage(a, "connection.list", { search: "slow" })).items;
  expect([connection, others]).toMatchObject([{ node: "b", unsettled: 3 }, []]);
  const consumers = await allPages(c, "consumer.list", { connection: connection.id, limit: 2 });
  expect(consumers.map(({ id }) => id)).toEqual(["a", "b", "c"].map((shard) => `${connection.id}.1@${shard}`));

  const { summary, findings } = await manage(c, "why", { queue: "spread" });
  expect(summary).toContain("has 3 messages, 3 of them out with 1 consumer");
  expect(findings[0].text).toContain(`connection ${connection.id} `);
  await manage(c, findings[0].mends[0].operation, findings[0].mends[0].input);
  await cluster.until(() => holder.detached);
  await manage(a, "connection.close", { id: connection.id });
  await cluster.until(() => holder.session.peer.ended);
  expect(bodiesOf(await a.drain("spread")).sort()).toEqual(["a", "b", "c"]);
});

test("a subscription on three members is one, and ends on all", async () => {
  const { a, b, c } = await threeNodes();
  const terminus = source("/topic/news", { durable: true });
  (await consumer(a, terminus, 0, { containerId: "reader" }, { name: "all" })).detach(false);
  for (const node of [a, b, c]) await sending(node, "/topic/news", "x");
  expect((await manage(b, "subscription.list")).items).toMatchObject([{ name: "all", messages: 3 }]);
  const { id } = await manage(c, "subscription.show", { id: "all" });
  expect(await previewsOf(c, `/subscription/${id}`)).toBe("xxx");
  expect((await manage(c, "broker.show")).subscriptions).toBe(1);
  expect((await manage(b, "subscription.delete", { id: "all" })).done).toContain("with 3 messages");
  expect(await manage(a, "broker.show")).toMatchObject({ subscriptions: 0, messages: 0 });
});

test("F32: a transaction that is prepared on two shards is listed once by its xid, and an operator commits it whole", async () => {
  const { cluster, a, b, c } = await threeNodes();
  const session = a.session();
  const senders = ["a", "b"].map((shard) => session.sender(`spread?member=${shard}`));
  const transaction = await beginTransaction(a, session);
  await cluster.until(() => senders.every(({ credit }) => credit > 0));
  for (const sender of senders) transaction.send(sender, message("x"));
  await cluster.run();
  expect((await manage(c, "transaction.list")).items.map(({ id }) => id.split("@")[1])).toEqual(["a", "b"]);
  await transaction.prepare("xid-1");
  await cluster.run(200);
  expect((await manage(c, "transaction.list")).items).toMatchObject([{ id: "xid-1", state: "prepared", messages: 2 }]);
  await manage(b, "transaction.commit", { id: "xid-1" });
  expect(await previewsOf(c, "spread")).toBe("xx");
  expect(await refusalOf(b, "transaction.commit", { id: "xid-1" })).toMatch(/^NOT_FOUND/);
});

test("with a shard down, reads say what they lack, why names it, and a purge changes nothing", async () => {
  const { cluster, a, b, c } = await threeNodes({ cluster: { log: "local" } });
  await sending(c, "on-c", "x");
  await onEachMember(a, "a", "b", "c");
  c.kill();
  await cluster.until(() => [a, b].every(({ view }) => view.shards.get("c").state === "down"));
  expect(await manage(a, "queue.list")).toMatchObject({ missing: ["c"] });
  expect(await manage(a, "queue.show", { name: "spread" })).toMatchObject({ messages: 2, missing: ["c"] });
  expect((await manage(a, "why", { queue: "on-c" })).findings).toMatchObject([{ cause: "shard", blocking: true }]);
  expect(await refusalOf(b, "queue.purge", { name: "spread" })).toMatch(/^CLUSTER_UNAVAILABLE.*"c"/);
  expect(await previewsOf(b, "spread")).toBe("ab");
  const { summary, warnings } = await manage(b, "cluster.status");
  expect(summary).toBe("2 of 3 nodes live, and 2 of 3 shards serving.");
  expect(warnings).toEqual([expect.stringContaining("Start node c"), expect.stringContaining("Node c is down")]);
});

test("while the database is away, why still answers, and a change is refused and not left waiting", async () => {
  const { cluster, a, b } = await threeNodes();
  await sending(a, "on-a", "x");
  await cluster.run(1000);
  cluster.database.stop();
  const since = cluster.clock.elapsed();
  expect((await manage(b, "why", { queue: "on-a" })).summary).toContain("has 1 message");
  expect(cluster.clock.elapsed() - since).toBeLessThan(2000);
  await cluster.until(() => !a.view.isServing);
  expect(await refusalOf(a, "queue.pause", { name: "on-a" })).toMatch(/^CLUSTER_UNAVAILABLE: Nothing was changed/);
});

test("a drained node still answers for the cluster, and status names nodes whose settings differ", async () => {
  const { cluster, a, b } = await threeNodes();
  await sending(a, "on-a", "x");
  expect((await manage(a, "cluster.drain", { node: "A" })).done).toMatch(/The shard a is on [bc]\./);
  expect(await previewsOf(a, "on-a")).toBe("x");
  await manage(b, "cluster.resume", { node: "a" });
  await manage(b, "setting.set", { settings: { "limits.maxMessages": 1 } });
  expect(await sending(a, "on-a", "y")).toEqual([LIMIT_EXCEEDED]);
  expect((await manage(a, "cluster.status")).warnings).toEqual([]);
  await cluster.startNode("d");
  await cluster.run(3000);
  expect((await manage(a, "cluster.status")).warnings).toEqual([
    expect.stringContaining("a and d differ in limits.maxMessages"),
  ]);
});

test("a destination's metrics topic gives its figures through a node that does not have it", async () => {
  const { cluster, a, b } = await threeNodes();
  await sending(b, "on-b", "xy");
  await cluster.run(2000);
  const reader = await consumer(a, "/topic/mq.metrics.destination.queue.on-b", 1, { user: "admin" });
  await cluster.until(() => reader.messages.length > 0);
  expect(reader.bodies[0].entries).toContainEqual(["numMsgs", scalar("long", 2n)]);
});

test("the audit logs of all nodes are one list, latest first, however it is paged", async () => {
  const { cluster, a, b, c } = await threeNodes();
  for (const [i, node] of [a, b, a, a, c, b].entries()) {
    await manage(node, "queue.create", { name: `q${i}` });
    await cluster.run(10);
  }
  for (const limit of [1, 2, 100]) {
    const entries = await allPages(c, "audit.list", { limit });
    expect(entries.map(({ node, input }) => node + JSON.parse(input).name).join()).toBe("bq5,cq4,aq3,aq2,bq1,aq0");
  }
  expect(await refusalOf(c, "audit.list", { after: "7" })).toMatch(/^USAGE/);
});
