// The front: ordinary destinations, client ids and subscriptions, through any node.

import { describe, expect, test } from "vitest";
import { numberOf, scalar } from "../../../src/amqp/values.ts";
import { message } from "../messages.ts";
import { pattern } from "../mq.ts";
import { manage, refusalOf } from "../operator.ts";
import { bodiesOf, DMQ, lettered, REJECTED, verdict } from "../scenes.ts";
import { lookUpSubscription, source } from "../sources.ts";
import { clusterWith, depths, factsIn, receiver, SPREAD, sendAll, sender, sendFrom } from "./member-scenes.ts";

const to = (address: string, body: string | Buffer) => message(body, { fields: { to: address } });

describe("the catalogue", () => {
  test("a destination goes where it is first used, or where the settings say, and keeps its order through any node", async () => {
    const cluster = await clusterWith([{ name: "put", shard: "c" }]);
    const [a, b, c] = cluster.nodes;
    for (const [node, letters] of [
      [b, "ab"],
      [a, "cd"],
      [c, "ef"],
    ])
      await node.send("q", ...lettered(letters));
    await a.send("put", message("x"));
    expect([depths(cluster), depths(cluster, "put")]).toEqual([
      [0, 6, 0],
      [0, 0, 1],
    ]);
    expect(bodiesOf(await a.drain("q")).join("")).toBe("abcdef");
  });

  test("nodes that first use a name at the same moment agree on its shard and its kind", async () => {
    const cluster = await clusterWith();
    const [a, b, c] = cluster.nodes;
    const links = cluster.nodes.map((node) => node.session().sender("q"));
    await cluster.until(() => links.every(({ credit }) => credit > 0));
    for (const link of links) await sendAll(a, link, [message("m")]);
    expect(depths(cluster).sort()).toEqual([0, 0, 3]);

    const subscriber = await receiver(b, "/topic/news");
    await c.send("news", message("bare"));
    await cluster.until(() => subscriber.messages.length === 1);
  });

  test("a name that is refused leaves no trace", async () => {
    const cluster = await clusterWith([{ name: "lost", shard: "z" }], ["a", "b"], { autoCreate: { queues: false } });
    const [a] = cluster.nodes;
    expect((await sender(a, "typo")).condition).toBe("amqp:not-found");
    expect((await sender(a, "$temp.gone")).condition).toBe("amqp:not-found");
    expect((await sender(a, "lost")).detached.error.description).toMatch(/no shard of this cluster, which has a, b/);
    expect(await factsIn(a, "placements")).toEqual([]);
  });

  test("a reaped destination is forgotten, and one that is used meanwhile stays where it was", async () => {
    const cluster = await clusterWith([], ["a", "b"], { autoCreate: { reapAfter: "1s" } });
    const [a, b] = cluster.nodes;
    for (const name of ["q", "gone"]) await a.drain(name);
    await cluster.run(30_000);
    await b.send("q", message("m"));
    await cluster.run(40_000);
    expect((await factsIn(a, "placements")).map(({ key }) => key)).toEqual(["/queue/q"]);
    await b.send("gone", message("m"));
    expect([depths(cluster), depths(cluster, "gone")]).toEqual([
      [1, 0],
      [0, 1],
    ]);
  });

  test("messages on a shard where the catalogue does not expect them are still delivered", async () => {
    const cluster = await clusterWith([], ["a", "b"]);
    const [a, b] = cluster.nodes;
    await a.send("q", message("first"));
    const { placements } = a.core.cluster.front;
    const moved = (placement) => ({ ...placement, members: [{ shard: "b", weight: 1, state: "active" }] });
    await cluster.ask((reply) => placements.change({ kind: "queue", name: "q" }, moved, reply));
    const link = await receiver(b, "q", 10, {}, { senderSettleMode: 1 });
    await cluster.until(() => link.messages.length === 1);
    await cluster.until(() => placements.find({ kind: "queue", name: "q" }).members.length === 1);
  });

  test("B138: each node has its own local-only destination", async () => {
    const [a, b] = (await clusterWith([{ name: "q", localOnly: true }], ["a", "b"])).nodes;
    await a.send("q", message("a"));
    await b.send("q", message("b"));
    expect([bodiesOf(await b.drain("q")), bodiesOf(await a.drain("q"))]).toEqual([["b"], ["a"]]);
  });

  test.each([false, true])(
    "B138: a wildcard hears only its own node's local-only topic (durable: %s)",
    async (durable) => {
      const cluster = await clusterWith([{ name: "/topic/news.local", localOnly: true }], ["a", "b"]);
      const [a, b] = cluster.nodes;
      const link = await receiver(a, source("/topic/news.*", { durable }), 10, { containerId: "app" }, { name: "s" });
      for (const node of [a, b]) await node.send("/topic/news.local", message(node.name));
      await b.send("/topic/news.world", message("world"));
      await cluster.run();
      expect(link.bodies.sort()).toEqual(["a", "world"]);
    },
  );

  test("B143: consumers on other nodes get what no local one asks for, and all once that has left", async () => {
    const cluster = await clusterWith([{ name: "q", shard: "a", localDeliveryPreferred: true }], ["a", "b"]);
    const [a, b] = cluster.nodes;
    const [red, blue] = ["red", "blue"].map((colour) => source("q", { selector: `colour = '${colour}'` }));
    const [farRed, farBlue, near] = [await receiver(b, red), await receiver(b, blue), await receiver(a, red, 1)];
    await b.send("q", ...["red", "red", "blue"].map((colour) => message(colour, { properties: { colour } })));
    await cluster.run();
    expect([near.bodies, farRed.bodies, farBlue.bodies]).toEqual([["red"], [], ["blue"]]);
    await a.leave(near.session.peer);
    await cluster.until(() => farRed.messages.length === 2);
  });

  test("the dead message queue shows what has died on any shard", async () => {
    const cluster = await clusterWith();
    for (const node of cluster.nodes) {
      await node.send(node.name, message(node.name));
      const link = await receiver(node, node.name);
      link.settle(link.messages[0], REJECTED);
    }
    await cluster.run();
    expect(bodiesOf(await cluster.nodes[0].drain(DMQ)).sort()).toEqual(["a", "b", "c"]);
  });

  test("a queue's metrics come from its own shard, even if it is made after the subscription", async () => {
    const cluster = await clusterWith([], ["a", "b"]);
    const [a, b] = cluster.nodes;
    const link = await receiver(a, "/topic/mq.metrics.destination.queue.q");
    await b.send("q", message("m"));
    await cluster.until(() => link.messages.length > 0, 70_000);
    expect(link.messages[0].body.entries.map(([key]) => key)).toContain("numMsgsIn");
  });

  test.each([
    [false, "before"],
    [true, "before"],
    [true, "after"],
  ])("metrics come from another node's queue (durable: %s) that is made %s the subscription", async (durable, when) => {
    const cluster = await clusterWith([], ["a", "b"]);
    const [a, b] = cluster.nodes;
    if (when === "before") await b.send("q", message("m"));
    const topic = source("/topic/mq.metrics.destination.queue.q", { durable });
    const link = await receiver(a, topic, 10, { containerId: "app" }, { name: "s" });
    if (when === "after") await b.send("q", message("m"));
    await cluster.until(() => link.messages.length > 0 || link.detached, 70_000);
    expect(link.detached).toBeUndefined();
  });

  test("a temporary queue takes replies from any node, and ends with its connection", async () => {
    const cluster = await clusterWith([], ["a", "b"]);
    const [a, b] = cluster.nodes;
    const replies = await receiver(a, { dynamic: true });
    const { address } = replies.attached.source;
    const anonymous = await sender(b, {});
    expect(await sendAll(b, anonymous, [to(address, "reply")])).toEqual(["accepted"]);
    expect((await receiver(b, address)).condition).toBe("amqp:unauthorized-access");
    expect(replies.bodies).toEqual(["reply"]);
    await a.leave(replies.session.peer);
    await cluster.run();
    expect(await sendAll(b, anonymous, [to(address, "late")])).toEqual(["rejected"]);
    expect(await factsIn(b, "placements")).toEqual([]);
  });
});

test("an anonymous producer's messages keep their order while their destinations are looked up, large ones too", async () => {
  const cluster = await clusterWith([{ name: "far", shard: "b" }], ["a", "b"]);
  const [a, b] = cluster.nodes;
  const large = pattern(700_000);
  const link = await sender(a, {});
  const sent = [
    to("far", "1"),
    to("near", "2"),
    to("far", large),
    to("$temp.x", large),
    to("far", "3"),
    to("near", "4"),
  ];
  const deliveries = sent.map((bytes) => link.send(bytes));
  await a.leave(link.session.peer);
  expect(deliveries.map(({ answers }) => verdict(answers[0])).join()).toBe(
    "accepted,accepted,accepted,amqp:not-found,accepted,accepted",
  );
  const [first, second, third] = bodiesOf(await b.drain("far"));
  expect([first, large.equals(second), third, bodiesOf(await b.drain("near"))]).toEqual(["1", true, "3", ["2", "4"]]);
});

test("a numbered link learns through another node which sends took effect, on whichever member", async () => {
  const cluster = await clusterWith([{ name: "q", distributed: true, maxMessageSize: 10 }]);
  const [a, b] = cluster.nodes;
  const numbering = (next: number, resume: boolean) => ({
    properties: new Map(
      Object.entries({
        "waybill:sender": "me",
        "waybill:next": scalar("ulong", BigInt(next)),
        "waybill:resume": resume,
      }),
    ),
  });
  const first = await sender(a, "q", SPREAD, numbering(1, false));
  await sendAll(a, first, [...lettered("abcd"), message("x".repeat(99)), ...lettered("ef"), message("x".repeat(99))]);
  const { properties } = (await sender(b, "q", SPREAD, numbering(9, true))).attached;
  expect([properties.get("waybill:last"), ...properties.get("waybill:gaps")].map(numberOf)).toEqual([7, 5, 5]);
  expect(first.condition).toBe("amqp:resource-locked");
});

test("a numbered link whose node died with its queue learns which numbers are doubtful", async () => {
  const [a, b] = (await clusterWith([], ["a", "b"])).nodes;
  const numbering = (next: number) => ({
    properties: new Map([
      ["waybill:sender", "me"],
      ["waybill:next", scalar("ulong", BigInt(next))],
      ["waybill:resume", next > 1],
    ]),
  });
  await sendAll(a, await sender(a, "q", {}, numbering(1)), [message("x", { durable: false })]);
  a.kill();
  const { properties } = (await sender(b, "q", {}, numbering(2))).attached;
  expect(["waybill:last", "waybill:doubtful-below"].map((name) => numberOf(properties.get(name)))).toEqual([0, 2]);
});

describe("D95: client ids", () => {
  const SOLE = { containerId: "app", desiredCapabilities: ["sole-connection-for-container"] };
  const REPLACING = { ...SOLE, properties: new Map([["sole-connection-enforcement-policy", scalar("uint", 1)]]) };
  async function opened(node, open) {
    const peer = node.connect(open);
    await node.until(() => peer.of("open").length > 0);
    return peer;
  }

  test("one is refused on every node until its holder leaves, or its holder's node dies", async () => {
    const [a, b, c] = (await clusterWith()).nodes;
    const first = await opened(a, SOLE);
    expect((await opened(b, SOLE)).error.description).toMatch(/"app" is in use/);
    expect((await opened(c, { containerId: "app" })).error.description).toMatch(/"app" is in use/);
    await a.leave(first);
    expect((await opened(b, SOLE)).error).toBeUndefined();
    b.kill();
    expect((await opened(c, SOLE)).error).toBeUndefined();
  });

  test("a sole claim is refused while any node has a sharer, and a takeover ends them all", async () => {
    const [a, b, c] = (await clusterWith()).nodes;
    const [first, second] = [await opened(a, { containerId: "app" }), await opened(b, { containerId: "app" })];
    await a.leave(first);
    for (const node of [a, c]) expect((await opened(node, SOLE)).error?.description).toMatch(/in use/);
    const third = await opened(c, { containerId: "app" });
    expect((await opened(c, REPLACING)).error).toBeUndefined();
    for (const { error } of [second, third]) expect(error?.description).toMatch(/taken over/);
    expect((await opened(a, { containerId: "app" })).error?.description).toMatch(/in use/);
  });

  test("those who do not insist share one, and only the same user may take it over", async () => {
    const [a, b] = (await clusterWith([], ["a", "b"])).nodes;
    const sharing = [await opened(a, { containerId: "both" }), await opened(b, { containerId: "both" })];
    expect(sharing.map(({ error }) => error)).toEqual([undefined, undefined]);
    const first = await opened(a, SOLE);
    expect((await opened(b, { ...REPLACING, user: "other" })).error.description).toMatch(/in use/);
    expect((await opened(b, REPLACING)).error).toBeUndefined();
    expect(first.error.description).toMatch(/taken over/);
  });
});

describe("subscriptions", () => {
  const APP = { containerId: "app" };
  const subscribe = (node, topic: string, open = APP) =>
    receiver(node, source(`/topic/${topic}`, { durable: true }), 100, open, { name: "s", senderSettleMode: 1 });
  const leave = async (node, link) => node.leave((await link).session.peer);
  async function unsubscribe(node) {
    const link = lookUpSubscription(node.session(APP), "s");
    await node.until(() => link.attached);
    if (!link.detached) link.detach();
    await node.until(() => link.detached);
    return link.condition;
  }

  test("a durable one is found, guarded, replaced and removed through any node", async () => {
    const cluster = await clusterWith();
    const [a, b, c] = cluster.nodes;
    const first = await subscribe(a, "t");
    expect((await subscribe(b, "t")).condition).toBe("amqp:resource-locked");
    expect((await subscribe(b, "other")).condition).toBe("amqp:resource-locked");
    expect(await unsubscribe(c)).toBe("amqp:resource-locked");
    await leave(a, first);
    await c.send("/topic/t", message("kept"));
    expect((await subscribe(b, "t", { ...APP, user: "eve" })).condition).toBe("amqp:unauthorized-access");
    const second = await subscribe(b, "t");
    expect(second.bodies).toEqual(["kept"]);
    await leave(b, second);

    await leave(c, subscribe(c, "other"));
    for (const topic of ["t", "other"]) await a.send(`/topic/${topic}`, message("m"));
    expect([depths(cluster, "t", "topic"), depths(cluster, "other", "topic")]).toEqual([
      [0, 0, 0],
      [0, 1, 0],
    ]);
    expect([await unsubscribe(a), await unsubscribe(c)]).toEqual([undefined, "amqp:not-found"]);
    await cluster.run(500);
    expect([depths(cluster, "other", "topic"), await factsIn(a, "subscriptions")]).toEqual([[0, 0, 0], []]);
  });

  test("one that an operator makes collects at once, and goes to the first user who opens it", async () => {
    const [a, b] = (await clusterWith([{ name: "/topic/t", distributed: true }], ["a", "b"])).nodes;
    const wanted = { topic: "t", name: "s", clientId: "app" };
    await manage(a, "subscription.create", wanted);
    await b.send("/topic/t", message("early"));
    expect(await refusalOf(b, "subscription.create", wanted)).toMatch(/^IN_USE/);
    const first = await subscribe(a, "t", { ...APP, user: "ann" });
    expect(first.bodies).toEqual(["early"]);
    await leave(a, first);
    expect((await subscribe(b, "t", { ...APP, user: "eve" })).condition).toBe("amqp:unauthorized-access");
  });

  test("a non-durable one misses nothing that is published while its topic moves", async () => {
    const cluster = await clusterWith([{ name: "/topic/t", shard: "a" }]);
    const [a, b, c] = cluster.nodes;
    const [subscriber, publisher] = [await receiver(c, "t"), await sender(b, "t")];
    a.core.cluster.control.migrate("a", "b", () => {});
    await cluster.until(() => b.view.shards.get("a").state === "moving" && !a.view.local.has("a"));
    await sendAll(b, publisher, lettered("abc"));
    await cluster.run();
    expect(subscriber.bodies).toEqual(["a", "b", "c"]);
  });

  test("one that the rules forbid is not made anywhere", async () => {
    const cluster = await clusterWith([{ name: "/topic/t", distributed: true }], ["a", "b"]);
    const [a] = cluster.nodes;
    a.setRules("connection.NORMAL.allow.user=*", "topic.t.produce.allow.user=*", "topic.create.allow.user=*");
    expect((await subscribe(a, "t", { ...APP, user: "eve" })).condition).toBe("amqp:unauthorized-access");
    expect((await subscribe(a, "t?member=b", { ...APP, user: "eve" })).condition).toBe("amqp:unauthorized-access");
    expect(await factsIn(a, "subscriptions")).toEqual([]);
  });

  test("a wildcard hears topics on every shard, also on one that is added while its subscriber is away", async () => {
    const cluster = await clusterWith([], ["a", "b"]);
    const [a, b] = cluster.nodes;
    const passing = await receiver(a, "/topic/news.>");
    await leave(a, subscribe(a, "news.*"));
    const c = await cluster.startNode("c");
    for (const node of [c, b, a]) await sendFrom(node, `/topic/news.${node.name}`, [message(node.name)]);
    const durable = await subscribe(b, "news.*");
    expect([passing.bodies.sort(), durable.bodies.sort()]).toEqual([[..."abc"], [..."abc"]]);
  });

  test("a shard that was away ends its part of one that was removed meanwhile", async () => {
    const cluster = await clusterWith([{ name: "/topic/t", distributed: true }], ["a"]);
    const onFiles = { settings: { ...cluster.options.settings, cluster: { log: "local" } } };
    const [a, b] = [cluster.nodes[0], await cluster.startNode("b", onFiles)];
    await leave(a, subscribe(a, "t"));
    await cluster.run(2000);
    await sendFrom(b, "/topic/t?member=b", [message("old")]);
    await b.stop();
    expect(await unsubscribe(a)).toBeUndefined();
    await leave(a, subscribe(a, "t"));
    await sendFrom(await cluster.startNode("b", onFiles), "/topic/t?member=b", [message("new")]);
    expect((await subscribe(a, "t")).bodies).toEqual(["new"]);
  });
});
