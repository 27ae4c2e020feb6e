// Members that join, drain and go, while clients carry on.

import { expect, test } from "vitest";
import { message } from "../messages.ts";
import { manage, refusalOf } from "../operator.ts";
import { beginTransaction, bodiesOf, lettered, numbered } from "../scenes.ts";
import { SimulatedBroker } from "../simulated-broker.ts";
import { source } from "../sources.ts";
import {
  clusterWith,
  depths,
  factsIn,
  inUnit,
  receiver,
  SPREAD,
  sendAll,
  sender,
  sendFrom,
  statesOf,
} from "./member-scenes.ts";

const PRESETTLED = { senderSettleMode: 1 };
const change = async (node, verb: string, shard: string, more = {}) =>
  (await manage(node, `member.${verb}`, { destination: "q", shard, ...more })).done;
const untilMembers = (node, count: number, named = { kind: "queue", name: "q" }) =>
  node.cluster.until(() => {
    const { members, step } = node.core.cluster.front.placements.find(named);
    return members.length === count && step === undefined;
  });

test("D7, D118: a new node gets a member, which open links use and to which a consumer moves", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }], ["a", "b"]);
  const [a] = cluster.nodes;
  for (let i = 0; i < 3; i++) await receiver(a, "q", 0, SPREAD);
  const link = await sender(a, "q", SPREAD);
  await cluster.startNode("c");
  await untilMembers(a, 3);
  await sendAll(a, link, numbered(6));
  const { items } = await manage(a, "member.list", { destination: "q" });
  expect(items.map(({ shard, node, messages, consumers }) => [shard, node, messages, consumers].join(" "))).toEqual([
    "a a 2 3",
    "b b 2 3",
    "c c 2 3",
  ]);
});

test("D117: a member drains before it is removed, and stays away until it is added", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }]);
  const [a, b] = cluster.nodes;
  const link = await sender(b, "q");
  const direct = await sender(a, "q?member=b");
  await sendAll(b, link, numbered(3));
  expect(await change(a, "remove", "b")).toMatch(/is draining, with 3 messages left, and waits for consumers/);
  await sendAll(b, link, numbered(2));
  expect(await sendAll(a, direct, numbered(1))).toEqual(["rejected"]);
  await cluster.run(3000);
  expect([await statesOf(a), depths(cluster)]).toEqual([
    ["a:active", "b:removing", "c:active"],
    [1, 3, 1],
  ]);
  expect(await a.drain("q")).toHaveLength(5);
  await untilMembers(a, 2);
  await cluster.run(3000);
  expect([await statesOf(b), direct.condition]).toEqual([["a:active", "c:active"], "amqp:resource-deleted"]);
  expect(await change(a, "add", "b", { weight: 2 })).toBe('The member "b" of "q" is active, with weight 2.');
});

test("units stay with a member that was given a weight while it was alone, when others join", async () => {
  const cluster = await clusterWith([{ name: "q", members: ["a"] }], ["a", "b"]);
  const [a, b] = cluster.nodes;
  await change(a, "add", "a", { weight: 3 });
  await untilMembers(a, 1);
  await sendFrom(a, "q", [inUnit("u", "1")]);
  await change(a, "add", "b");
  await untilMembers(a, 2);
  await sendFrom(b, "q", [inUnit("u", "2")]);
  expect(depths(cluster)).toEqual([2, 0]);
});

test("a member waits for a transaction that has sent to it", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }], ["a", "b"]);
  const [a, b] = cluster.nodes;
  const link = await sender(b, "q");
  const transaction = await beginTransaction(b, link.session);
  transaction.send(link, message("late"));
  expect(await change(a, "remove", "b")).toMatch(/waits for node b/);
  await transaction.commit();
  expect(bodiesOf(await a.drain("q"))).toEqual(["late"]);
  await untilMembers(a, 1);
});

test("a connection that ends while it waits for a member holds up a change only for a while", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }], ["a", "b"]);
  const [a] = cluster.nodes;
  const pinned = await cluster.startNode("z", { settings: { ...cluster.options.settings, cluster: { log: "local" } } });
  await sendFrom(pinned, "q", [inUnit("u", "1")]);
  await pinned.stop();
  await cluster.run(500);
  const link = await sender(a, "q");
  const transaction = await beginTransaction(a, link.session);
  for (const bytes of [message("free"), inUnit("u", "2")]) transaction.send(link, bytes);
  await transaction.commit();
  link.session.peer.vanish();
  expect(await change(a, "remove", "b")).toMatch(/waits for node a/);
  await untilMembers(a, 2);
  expect(await change(a, "discard", "z")).toMatch(/^Removed/);
  expect([await statesOf(a), await a.drain("q")]).toEqual([["a:active"], []]);
});

test("discarding takes a confirmation, and the last member cannot go", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }], ["a", "b"]);
  const [a, b] = cluster.nodes;
  await sendFrom(b, "q", numbered(2));
  const refusal = (verb, shard, more = {}) => refusalOf(a, `member.${verb}`, { destination: "q", shard, ...more });
  expect(await refusal("discard", "b", { confirm: false })).toMatch(/^CONFIRMATION_NEEDED: .* its 2 messages/);
  expect(await refusal("add", "z")).toBe('NOT_FOUND: The cluster has no shard "z". Name one of a, b.');
  expect(await refusal("drain", "a", { destination: "nothing" })).toMatch(/^NOT_FOUND/);
  expect(await refusal("drain", "a", { destination: "mq.sys.dmq" })).toMatch(/^NOT_SUPPORTED/);
  expect(await change(a, "discard", "b")).toBe('Removed the member "b" of "q".');
  expect(await refusal("drain", "a")).toMatch(/^IN_USE: .* last member/);
  expect(depths(cluster)).toEqual([0, 0]);
});

test("a lone broker takes the same settings and addresses, and has no members to manage", async () => {
  const broker = await SimulatedBroker.start({ settings: { destinations: [{ name: "q", members: "a, b = 2" }] } });
  await broker.send("q?member=b", message("m"));
  expect(bodiesOf(await broker.drain("q"))).toEqual(["m"]);
  expect(await refusalOf(broker, "member.list", { destination: "q" })).toMatch(/^NOT_SUPPORTED: .*--cluster/);
});

test.each([
  ["one member", {}],
  ["hashed units", { members: ["a", "b"], unitRouting: "hash" }],
  ["stored routes", { members: ["a", "b"] }],
])("D121: with %s, no unit that has messages moves to a new member", async (_, entry) => {
  const cluster = await clusterWith([{ name: "q", ...entry }]);
  const [a, b] = cluster.nodes;
  const link = await sender(a, "q", SPREAD);
  const round = (prefix: string) => Array.from({ length: 40 }, (_, i) => inUnit(`${prefix}${i}`, `${prefix}${i}`));
  await sendAll(a, link, round("old"));
  await change(b, "add", "c", { weight: 5 });
  await cluster.run(7000);
  await sendAll(a, link, [...round("old"), ...round("new")]);
  const onNew = bodiesOf(await b.drain("q?member=c"));
  expect([onNew.length > 10, onNew.filter((body) => body.startsWith("old"))]).toEqual([true, []]);
  await b.drain("q");
  await untilMembers(a, entry.members ? 3 : 2);
  await cluster.run(7000);
  await sendAll(a, link, round("old"));
  expect(depths(cluster)[2]).toBeGreaterThan(10);
  expect(await factsIn(a, "routes")).toHaveLength(entry.unitRouting ? 0 : 40);
});

test("a unit that two nodes never stop sending to leaves a draining member, in order", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }]);
  const [a, b, c] = cluster.nodes;
  const links = [await sender(a, "q"), await sender(b, "q")];
  await sendAll(a, links[0], [inUnit("u", "0")]);
  const taker = await receiver(c, "q", 10_000, {}, PRESETTLED);
  await change(c, "remove", "a");
  let sent = 1;
  while (c.core.cluster.front.placements.find({ kind: "queue", name: "q" }).members.length === 3 && sent < 500) {
    await sendAll(a, links[sent % 2], [inUnit("u", `${sent++}`)]);
    await cluster.run(40);
  }
  expect(sent).toBeLessThan(500);
  expect(taker.bodies.map(Number)).toEqual(Array.from({ length: sent }, (_, i) => i));
});

test("D124: subscriptions span a member that joins later, whether or not their subscribers are there", async () => {
  const cluster = await clusterWith([{ name: "/topic/q", members: ["a"], topicPolicy: "partitioned" }], ["a", "b"]);
  const [a, b] = cluster.nodes;
  const subscribe = (node) =>
    receiver(node, source("q", { durable: true }), 1000, { containerId: "app" }, { name: "s", ...PRESETTLED });
  await a.leave((await subscribe(a)).session.peer);
  const present = await receiver(a, "q", 1000, {}, PRESETTLED);
  const link = await sender(b, "q?member=a");
  await change(a, "add", "b");
  await sendAll(b, link, lettered("a"));
  await sendFrom(b, "q?member=b", lettered("b"));
  expect(await change(a, "remove", "b")).toMatch(/1 message left/);
  expect([(await subscribe(a)).bodies.sort(), present.bodies]).toEqual([
    ["a", "b"],
    ["a", "b"],
  ]);
  await untilMembers(a, 1, { kind: "topic", name: "q" });
  await cluster.run(1500);
  expect(cluster.nodes.map(({ view, name }) => view.local.get(name).router.subscriptions.byId.size)).toEqual([2, 0]);
});
