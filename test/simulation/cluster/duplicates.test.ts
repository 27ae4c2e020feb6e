// A duplicate id holds for the whole of a distributed destination, whatever becomes of its members and routes.

import { expect, test } from "vitest";
import { scalar } from "../../../src/amqp/values.ts";
import { message } from "../messages.ts";
import { manage } from "../operator.ts";
import { beginTransaction, bodiesOf } from "../scenes.ts";
import { clusterWith, depths, factsIn, inUnit, sendAll, sender, sendFrom } from "./member-scenes.ts";
import type { SimulatedCluster } from "./simulated-cluster.ts";

const NAMES = [..."abcdefghijklmnop"];
const ALL_ACCEPTED = NAMES.map(() => "accepted");
const ROUTES_GO_MS = 7000;
const withId = (id: string, more = {}) => message(id, { properties: { _AMQ_DUPL_ID: id, ...more } });
const loose = NAMES.map((id) => withId(id));
const inUnits = NAMES.map((id) => withId(id, { JMS_BEA_UnitOfOrder: id }));
const sum = (counts: number[]) => counts.reduce((a, b) => a + b);
const placementIn = (cluster: SimulatedCluster) =>
  cluster.running[0].core.cluster.front.placements.find({ kind: "queue", name: "q" });

function change(cluster: SimulatedCluster, verb: string, shard: string, more = {}) {
  return manage(cluster.running[0], `member.${verb}`, { destination: "q", shard, ...more });
}

async function untilMembers(cluster: SimulatedCluster, shards: string) {
  const isSo = ({ members, step }) => members.map(({ shard }) => shard).join("") === shards && step === undefined;
  await cluster.until(() => isSo(placementIn(cluster)));
}

const CHANGES: Record<string, (cluster: SimulatedCluster) => Promise<unknown>> = {
  "a member is added": (cluster) => change(cluster, "add", "c"),
  "a member is reweighed": (cluster) => change(cluster, "add", "b", { weight: 20 }),
  "a member is drained": (cluster) => change(cluster, "drain", "b"),
  "a member is removed": (cluster) => change(cluster, "remove", "b").then(() => untilMembers(cluster, "a")),
  "a member is discarded": (cluster) => change(cluster, "discard", "b").then(() => untilMembers(cluster, "a")),
  async "a member is removed and its node killed"(cluster) {
    await CHANGES["a member is removed"](cluster);
    cluster.node("b").kill();
  },
};

test.each(Object.keys(CHANGES))("a resend is dropped after %s", async (what) => {
  const cluster = await clusterWith([{ name: "q", members: ["a", "b"], detectDuplicatesById: true }]);
  const [a, , c] = cluster.nodes;
  const messages = [
    ...loose,
    ...NAMES.map((id) => withId(`in ${id}`, { JMS_BEA_UnitOfOrder: id })),
    ...NAMES.map((id) => message(id, { fields: { messageId: `message ${id}` } })),
  ];
  await sendFrom(a, "q", messages);
  expect(await c.drain("q")).toHaveLength(messages.length);
  await cluster.run(ROUTES_GO_MS);
  await CHANGES[what](cluster);
  expect(await sendFrom(c, "q", [...messages, withId("new")])).toEqual([...messages, 0].map(() => "accepted"));
  expect(bodiesOf(await c.drain("q"))).toEqual(["new"]);
});

test("so is one whose unit's route a message without an id had opened, and one sent to each node's own member", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }]);
  const [a, b, c] = cluster.nodes;
  await sendFrom(a, "q", [...NAMES.map((unit) => inUnit(unit, "opener")), ...inUnits]);
  expect(depths(cluster)).toEqual([2 * NAMES.length, 0, 0]);
  await a.drain("q");
  await cluster.run(ROUTES_GO_MS);
  expect(await factsIn(a, "routes")).toEqual([]);
  expect(await sendFrom(b, "q", inUnits)).toEqual(ALL_ACCEPTED);
  expect(await sendFrom(c, "q?member=.", inUnits)).toEqual(ALL_ACCEPTED);
  expect(depths(cluster)).toEqual([0, 0, 0]);
});

test("it is dropped in a transaction and if it is large, but not if another user sends it, and costs no route", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }]);
  const [a, b] = cluster.nodes;
  const large = message(Buffer.alloc(600_000), { properties: { _AMQ_DUPL_ID: "large" } });
  await sendFrom(a, "q?member=a", [...loose, large]);
  await sendFrom(b, "q?member=b", [large]);
  const link = await sender(b, "q");
  const transaction = await beginTransaction(b, link.session);
  for (const bytes of loose) transaction.send(link, bytes);
  await transaction.commit();
  expect([depths(cluster), await factsIn(a, "routes")]).toEqual([[NAMES.length + 1, 0, 0], []]);
  await sendFrom(b, "q", loose, { user: "other" });
  expect(sum(depths(cluster))).toBe(2 * NAMES.length + 1);
});

test("a copy meets an original that is still uncommitted as the members change", async () => {
  const cluster = await clusterWith([{ name: "q", members: ["a", "b"] }]);
  const [a, b, c] = cluster.nodes;
  const link = await sender(a, "q");
  const earlier = await beginTransaction(a, link.session);
  earlier.send(link, message("holds the change back"));
  await change(cluster, "add", "c", { weight: 20 });
  const transaction = await beginTransaction(a, link.session);
  for (const bytes of loose) transaction.send(link, bytes);
  await cluster.run(500);
  await earlier.rollBack();
  await cluster.until(() => placementIn(cluster).step === "switched");
  expect(await sendFrom(b, "q", loose)).toEqual(ALL_ACCEPTED);
  await transaction.commit();
  expect(await c.drain("q")).toHaveLength(NAMES.length);
});

const inOtherUnits = NAMES.map((id) => withId(id, { JMS_BEA_UnitOfOrder: `other ${id}` }));

test.each([
  ["members", "q?member=.", loose, loose],
  ["members, in opposite orders", "q?member=.", loose, loose.toReversed()],
  ["units", "q", inUnits, inOtherUnits],
  ["a unit and none", "q", inOtherUnits, loose],
])("of two copies on their way at once that name different %s, one is stored", async (_, address, ones, others) => {
  const cluster = await clusterWith([{ name: "q", distributed: true }]);
  const [a, b] = cluster.nodes;
  const links = [await sender(a, address), await sender(b, address)];
  const sent = [ones, others].flatMap((messages, i) => messages.map((bytes) => links[i].send(bytes)));
  await cluster.until(() => sent.every(({ answers }) => answers.length > 0));
  expect(sent.map(({ answers }) => answers[0].kind)).toEqual([...ALL_ACCEPTED, ...ALL_ACCEPTED]);
  expect(bodiesOf(await a.drain("q")).sort()).toEqual(NAMES);
});

test.each([
  ["commit", [1, 0, 0]],
  ["rollBack", [0, 1, 0]],
])("a copy for another member waits for the %s of its original", async (ending, expected) => {
  const cluster = await clusterWith([{ name: "q", distributed: true }]);
  const [a, b] = cluster.nodes;
  const link = await sender(a, "q?member=a");
  const transaction = await beginTransaction(a, link.session);
  transaction.send(link, withId("x"));
  await cluster.run(1000);
  const { answers } = (await sender(b, "q?member=b")).send(withId("x"));
  await cluster.run(2000);
  expect(answers).toEqual([]);
  await transaction[ending]();
  await cluster.until(() => answers.length > 0);
  expect([answers, depths(cluster)]).toEqual([[{ kind: "accepted" }], expected]);
});

test("one transaction's copies for two members are stored once", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true }]);
  const [a] = cluster.nodes;
  const link = await sender(a, "q?member=b");
  const other = link.session.sender("q?member=c");
  const transaction = await beginTransaction(a, link.session);
  await a.until(() => other.credit > 0);
  for (const each of [link, other]) transaction.send(each, withId("x"));
  expect([await transaction.commit(), depths(cluster)]).toEqual(["accepted", [0, 1, 0]]);
});

test("a former member is asked until it has forgotten its ids", async () => {
  const cluster = await clusterWith([{ name: "q", members: ["a", "b"] }], undefined, { duplicates: { window: "20s" } });
  const [a] = cluster.nodes;
  await sendFrom(a, "q", loose);
  await a.drain("q");
  await CHANGES["a member is removed"](cluster);
  await cluster.run(10_000);
  expect(placementIn(cluster).remembering).toEqual(["b"]);
  await cluster.run(12_000);
  expect(placementIn(cluster).remembering).toBeUndefined();
});

test.each([
  ["a producer", "q?member=a"],
  ["an anonymous producer", {}],
])(
  "while a member cannot be asked, messages without ids go on, and one of %s with an id is neither stored nor refused",
  async (_, target) => {
    const cluster = await clusterWith([{ name: "q", distributed: true }]);
    const [a, b] = cluster.nodes;
    const link = await sender(a, target);
    b.core.cluster.peers.answer("known-ids", () => {});
    const { answers } = link.send(message("x", { properties: { _AMQ_DUPL_ID: "x" }, fields: { to: "q?member=a" } }));
    expect(await sendFrom(a, "q", [message("plain")])).toEqual(["accepted"]);
    await cluster.run(32_000);
    expect([answers, sum(depths(cluster))]).toEqual([[], 1]);
    expect(link.session.peer.error?.description).toMatch(
      /the shard "b" could not say whether a message to "q" is a duplicate/,
    );
  },
);

test("a large message whose end waits behind another link's message holds up no change of members", async () => {
  const cluster = await clusterWith([{ name: "q", members: ["a", "b"] }]);
  const [a] = cluster.nodes;
  const link = await sender(a, "q");
  const other = link.session.sender("q");
  const large = message(Buffer.alloc(600_000), { properties: { _AMQ_DUPL_ID: "large" } });
  const { id, answers } = link.beginSending();
  const piece = (i: number) => large.subarray(i * 1e5, (i + 1) * 1e5);
  for (let i = 0; i < 6; i++) link.transfer({ deliveryId: id, tag: Buffer.of(1), format: 0, more: true }, piece(i));
  await cluster.run();
  other.send(withId("small"));
  link.transfer({ more: false }, piece(6));
  await cluster.until(() => answers.length > 0);
  await change(cluster, "add", "c");
  await untilMembers(cluster, "abc");
  expect(sum(depths(cluster))).toBe(2);
});

test.each([
  ["on one shard", []],
  ["with a member that an operator added", ["b"]],
])("an idle queue %s keeps its place until its ids have expired", async (_, added) => {
  const settings = { autoCreate: { reapAfter: "1s" }, duplicates: { window: "80s" } };
  const cluster = await clusterWith([], ["a", "b"], settings);
  const [a] = cluster.nodes;
  const link = await sender(a, "q");
  for (const shard of added) await change(cluster, "add", shard);
  await untilMembers(cluster, ["a", ...added].join(""));
  await sendFrom(a, `q?member=${added[0] ?? "a"}`, [withId("x")]);
  await a.leave(link.session.peer);
  expect(await a.drain("q")).toHaveLength(1);
  await cluster.run(72_000);
  expect(placementIn(cluster)?.absentFrom?.toSorted()).toEqual(["a", ...added]);
  await cluster.until(() => placementIn(cluster) === undefined, 15_000);
});

test("a numbered link hears what a member took that the settings have since removed, though its node has died", async () => {
  const cluster = await clusterWith([{ name: "q", members: ["a", "b"] }]);
  const [a, b, c] = cluster.nodes;
  const numbering = (next: bigint) => ({
    properties: new Map().set("waybill:sender", "s").set("waybill:next", scalar("ulong", next)),
  });
  const link = await sender(b, "q", {}, numbering(1n));
  await sendAll(b, link, [message("once")]);
  expect(depths(cluster)).toEqual([0, 1, 0]);
  link.session.peer.vanish();
  await a.drain("q");
  await manage(a, "queue.update", { name: "q", settings: { members: ["a"] } });
  await untilMembers(cluster, "a");
  b.kill();
  await cluster.until(() => c.view.shards.get("b").state !== "serving");
  const again = await sender(c, "q", {}, numbering(2n));
  expect(again.attached.properties?.get("waybill:last")).toEqual(scalar("ulong", 1n));
});

test("messages that share a duplicate id all survive an operator's move to another shard", async () => {
  const cluster = await clusterWith([
    { name: "q", shard: "a" },
    { name: "far", shard: "b" },
  ]);
  const [a] = cluster.nodes;
  for (const user of ["one", "another"]) await sendFrom(a, "q", [withId("x")], { user });
  await manage(a, "message.move", { queue: "q", to: "far", all: true, confirm: true });
  await cluster.run(2000);
  expect(depths(cluster, "far")).toEqual([0, 2, 0]);
});

test("an ended connection's unanswered send is not repeated at the next owner, though later ones still wait", async () => {
  const cluster = await clusterWith([
    { name: "q", members: ["a", "b"] },
    { name: "plain", shard: "a" },
  ]);
  const [a, , c] = cluster.nodes;
  const waiting = await sender(c, "q");
  const plain = waiting.session.sender("plain");
  await c.until(() => plain.credit > 0);
  a.freeze();
  plain.send(message("its client may be sending this elsewhere"));
  for (const bytes of loose) waiting.send(bytes);
  plain.send(message("and this must not overtake it"));
  waiting.session.peer.vanish();
  await cluster.until(() => cluster.ownerOf("a"));
  await cluster.run(20_000);
  expect(depths(cluster, "plain")).toEqual([0, 0, 0]);
});
