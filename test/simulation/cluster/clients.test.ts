// What clients see of the nodes' failures and moves.

import { expect, test } from "vitest";
import { FAILOVER_LIST, readFailoverList } from "../../../src/amqp/failover-list.ts";
import { scalar } from "../../../src/amqp/values.ts";
import { message } from "../messages.ts";
import { source } from "../sources.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

const settings = { destinations: [{ name: "orders", shard: "a" }] };
const migrate = (cluster: SimulatedCluster, shard: string, node: string) =>
  cluster.ask((reply) => cluster.node(node).core.cluster.control.migrate(shard, node, reply));

test("a planned move takes non-persistent messages along, in their places, unmarked and whole", async () => {
  const cluster = await SimulatedCluster.start({ settings: { ...settings, store: { cacheSize: "8MiB" } } });
  const [a, b] = cluster.nodes;
  const subscribe = () =>
    b.session({ containerId: "id" }).receiver(source("/topic/news", { durable: true }), 0, { name: "s" });
  await a.send("/topic/news", message("puts it on a"));
  const first = subscribe();
  await cluster.until(() => first.attached);
  await b.leave(first.session.peer);
  await a.send("/topic/news", message("news", { durable: false }));
  // Enough that some are read back from the spill.
  const bodies = Array.from({ length: 60 }, (_, i) => Buffer.alloc(i % 10 === 1 ? 600_000 : 100_000, i));
  await a.send("orders", ...bodies.map((body, i) => message(body, { durable: i % 4 === 3 })));

  expect(await migrate(cluster, "a", "c")).toBeUndefined();
  const found = await b.drain("orders");
  expect(found.map(({ body, deliveryCount }, i) => bodies[i].equals(body) && deliveryCount)).toEqual(
    bodies.map(() => 0),
  );
  expect(found.map(({ durable }) => durable === true)).toEqual(bodies.map((_, i) => i % 4 === 3));
  const second = subscribe();
  second.grant(9);
  await cluster.until(() => second.bodies[0] === "news");
});

test("F17: an owner that wakes confirms nothing that waited in its sockets, and stores none of it", async () => {
  const cluster = await SimulatedCluster.start({ settings });
  const [a, b] = cluster.nodes;
  await a.send("orders", message("before"));
  const sender = a.session().sender("orders");
  await cluster.until(() => sender.credit > 0);
  // Its write has left for the database, and takes as long as the freeze.
  cluster.database.cuts.set("a", "requests");
  const sent = [sender.send(message("in flight"))];
  await cluster.run();
  a.freeze();
  sent.push(sender.send(message("in the socket")));
  await cluster.settle();
  await b.send("orders", message("after"));
  cluster.database.cuts.clear();
  a.thaw();
  await cluster.run(1000);
  expect(sent.map(({ answers }) => answers)).toEqual([[], []]);
  expect(sender.session.peer.ended).toBe(true);
  expect((await b.drain("orders")).map(({ body }) => body)).toEqual(["before", "after"]);
});

test("a node that wakes does not pass on a delivery that has since gone to another consumer", async () => {
  const cluster = await SimulatedCluster.start({ settings });
  const [a, b, c] = cluster.nodes;
  const stale = b.session().receiver("orders", 1);
  await cluster.run();
  b.freeze();
  await a.send("orders", message("one"));
  const fresh = c.session().receiver("orders", 1);
  await cluster.until(() => fresh.messages.length > 0, 4500);
  b.thaw();
  await cluster.run();
  expect([fresh.messages[0].deliveryCount, stale.messages, stale.session.peer.ended]).toEqual([1, [], true]);
});

test.each([
  ["all its peers", ["b", "c"], "a"],
  ["one peer", ["b"], "b"],
])("when a node is cut from %s, one stands down, and delivery resumes within 10 s", async (_, peers, loser) => {
  const cluster = await SimulatedCluster.start({ settings });
  const client = cluster.node(loser).connect();
  for (const peer of peers) cluster.network.cut("a", peer);
  await cluster.until(() => client.ended && cluster.ownerOf(loser) && cluster.ownerOf(loser).name !== loser, 8000);
  await cluster.node("c").send("orders", message("one"));
  await cluster.run(30_000);
  expect(cluster.nodes.filter(({ view }) => !view.isServing).map(({ name }) => name)).toEqual([loser]);
  expect(await cluster.node("c").drain("orders")).toHaveLength(1);
  cluster.network.heal();
  await cluster.until(() => cluster.ownerOf(loser)?.name === loser && cluster.node(loser).view.isServing);
});

test("F19: a shard whose store hangs goes to another node, and a send through a third waits for it", async () => {
  const cluster = await SimulatedCluster.start({ settings: { ...settings, cluster: { stallTimeout: "3s" } } });
  const [, b, c] = cluster.nodes;
  let isHung = false;
  b.tamper = (log) => ({ ...log, append: (...values) => (isHung ? new Promise(() => {}) : log.append(...values)) });
  await migrate(cluster, "a", "b");
  await c.send("orders", message("before"));
  isHung = true;
  expect(await c.send("orders", message("meanwhile"))).toEqual([{ kind: "accepted" }]);
  await cluster.run(20_000);
  expect(cluster.ownerOf("a").name).not.toBe("b");
  expect((await c.drain("orders")).map(({ body }) => body)).toEqual(["before", "meanwhile"]);
});

test("F13: a shard on its node's own disk confirms and delivers while the database is away", async () => {
  const cluster = await SimulatedCluster.start({ settings: { ...settings, cluster: { log: "local" } } });
  const [a, b] = cluster.nodes;
  await a.send("orders", message("before"));
  await cluster.run(1100);
  cluster.database.stop();
  await cluster.run(20_000);
  await b.send("orders", message("meanwhile"));
  expect((await a.drain("orders")).map(({ body }) => body)).toEqual(["before", "meanwhile"]);
});

test("A9: a client is told the other nodes, live ones first, unless it could not use the list", async () => {
  const cluster = await SimulatedCluster.start();
  const told = async (node: string) => {
    const peer = cluster.node(node).connect();
    await cluster.until(() => peer.of("open").length > 0);
    return readFailoverList(peer.of("open")[0].properties.get(FAILOVER_LIST), "amqp");
  };
  await cluster.node("b").stop();
  await cluster.settle();
  expect(await told("a")).toEqual(["c:5672", "b:5672"]);
  await cluster.startNode("d", { settings: { cluster: { advertiseNodes: false } } });
  expect(await told("d")).toEqual([]);
  await cluster.node("c").core.begin({ amqp: "amqp://0.0.0.0:5672" });
  await cluster.run(500);
  expect(await told("a")).toEqual([]);
});

test("a client that asks for it hears from its node each second, and others only as they announced", async () => {
  const cluster = await SimulatedCluster.start();
  const properties = new Map([["waybill:node-timeout", scalar("uint", 2000)]]);
  const peers = [{ properties }, {}].map((open) => cluster.node("a").connect({ idleTimeoutMs: 60_000, ...open }));
  await cluster.run(10_000);
  expect(peers[0].of("open")[0].properties.get("waybill:node-timeout")).toBe(true);
  expect(peers[0].of("heartbeat").length).toBeGreaterThanOrEqual(9);
  expect(peers[1].of("heartbeat")).toEqual([]);
});
