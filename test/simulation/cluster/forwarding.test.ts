// Forwarding between a cluster and a lone broker, while nodes are killed.

import { expect, test } from "vitest";
import { message } from "../messages.ts";
import { COA, COD, fieldsOf, mqMessage, pattern } from "../mq.ts";
import { manage } from "../operator.ts";
import { Random } from "../random.ts";
import { bodiesOf, consumer, DMQ, lettered, numbered, producer } from "../scenes.ts";
import { remote, Sites } from "../sites.ts";
import { migrate, routerOf, threeQueues } from "./scenes.ts";

/** The cluster's `out` leads to `q` at the lone broker, whose `in` leads to `qb` through whichever node is `hq`. */
async function clusterAndSite(inward = {}) {
  let sites: Sites;
  const { cluster, a, b, c } = await threeQueues({
    settings: { remotes: [remote("out", "lone/q")] },
    dialFor(node) {
      sites ??= new Sites(1, node.clock);
      return sites.dialFrom(node.name, () => node.processClock.isDead);
    },
  });
  const enterBy = (node) => sites.adopt("hq", node, { isOver: false });
  enterBy(a);
  const lone = await sites!.start("lone", { remotes: [remote("in", "hq/qb", inward)] });
  await cluster.run(6000);
  return { cluster, sites: sites!, lone, enterBy, a, b, c };
}

test("what a cluster's shard had in doubt is settled by the node that takes the shard over", async () => {
  const { cluster, sites, lone, a, b } = await clusterAndSite();
  await a.send("out", message("a"));
  await cluster.run();
  sites.mute("lone");
  await b.send("out", ...lettered("bc"));
  await cluster.run();
  expect(lone.control("q").counts().messages).toBe(3);
  a.kill();
  sites.cut("lone", "a");
  await cluster.settle();
  await b.send("out", message("d"));
  await cluster.run(1000);
  expect(bodiesOf(await lone.drain("q")).join("")).toBe("abcd");
});

test("replies and reports come back to a queue and a temporary queue on other shards", async () => {
  const { cluster, lone, a, c } = await clusterAndSite();
  await a.send("out", message("placed"));
  const asker = await consumer(c, { dynamic: true });
  const replyTo = asker.attached.source.address;
  await c.send("out", mqMessage("x", { report: COA, replyTo: "qb" }), message("ask", { fields: { replyTo } }));
  await cluster.run(200);
  await lone.send((await lone.drain("q")).at(-1).fields.replyTo, message("answer"));
  await cluster.run(500);
  expect([fieldsOf(await c.drain("qb"), "feedback"), asker.bodies]).toEqual([[259], ["answer"]]);
});

test.each(["out", "in"])("in an exchange that begins by %s, each reply is reported on and answered", async (first) => {
  const { cluster, lone, a, b, c } = await clusterAndSite();
  const atSite = { sender: lone, reader: lone, queue: "q" };
  const inCluster = (sender) => ({ sender, reader: a, queue: "qb" });
  const turns = [inCluster(a), atSite, inCluster(c), atSite, inCluster(b), atSite].slice(first === "in" ? 1 : 0);
  let to = first;
  for (const [i, { sender, queue: replyTo }] of turns.slice(0, -1).entries()) {
    await sender.send(to, mqMessage(`${i}`, { report: COA, replyTo }));
    await cluster.run(1000);
    const own = await turns[i].reader.drain(replyTo);
    const next = await turns[i + 1].reader.drain(turns[i + 1].queue);
    expect([fieldsOf(own, "feedback"), bodiesOf(next)]).toEqual([[259], [`${i}`]]);
    to = next[0].fields.replyTo;
  }
});

test("what goes into a cluster arrives once, although the node that it entered by and its shard's owner die", async () => {
  const { cluster, sites, lone, enterBy, a, b, c } = await clusterAndSite();
  sites.mute("hq");
  await lone.send("in", ...lettered("abc"));
  await cluster.run(200);
  a.kill();
  b.kill();
  enterBy(c);
  sites.cut("lone", "hq");
  await lone.send("in", message("d"));
  await cluster.settle();
  await cluster.run(6000);
  expect([bodiesOf(await c.drain("qb")).join(""), lone.control("in").counts().messages]).toEqual(["abcd", 0]);
});

test.each([
  ["at-least-once", "ab"],
  ["exactly-once", "aab"],
])("what is forwarded %s into a cluster has its ids judged as on a lone broker", async (quality, expected) => {
  const { cluster, lone, c } = await clusterAndSite({ quality });
  const withId = (id: string) => message(id, { properties: { _AMQ_DUPL_ID: id } });
  await lone.send("in", withId("a"));
  const other = await producer(lone, "in", { user: "other" });
  for (const id of "ab") other.send(withId(id));
  await cluster.run(1000);
  expect(bodiesOf(await c.drain("qb")).join("")).toBe(expected);
});

/** The lone broker has asked through the node `a`. */
async function asked() {
  const scene = await clusterAndSite();
  await scene.lone.send("in", mqMessage("ask", { report: COA | COD }));
  await scene.cluster.run(1000);
  const [{ fields }] = await scene.c.drain("qb");
  await scene.cluster.run(1000);
  return { ...scene, replyTo: fields.replyTo };
}

test("replies and reports find their way back from a cluster, whichever node they are sent through", async () => {
  const { cluster, lone, replyTo, a, b, c } = await asked();
  expect(fieldsOf(await lone.drain("replies"), "feedback")).toEqual([259, 260]);
  await a.send(replyTo, message("a"));
  await b.send(replyTo, message(pattern(900_000)));
  await c.send(replyTo, ...numbered(1200));
  await cluster.run(1000);
  const bodies = bodiesOf(await lone.drain("replies"));
  const isNumber = (body) => typeof body === "string" && body !== "a";
  expect(bodies.filter(isNumber)).toEqual(Array.from({ length: 1200 }, (_, i) => String(i)));
  expect([bodies.length, bodies.find((body) => typeof body !== "string").equals(pattern(900_000))]).toEqual([
    1202,
    true,
  ]);
});

test.each(["a", "c"])(
  "replies in doubt arrive once, though %s dies and the site enters by another node",
  async (dead) => {
    const scene = await asked();
    const { cluster, sites, lone, enterBy, replyTo, b, c } = scene;
    await c.send(replyTo, message("first"));
    await cluster.run(200);
    await lone.drain("replies");
    sites.mute("lone");
    await c.send(replyTo, ...lettered("xyz"));
    await cluster.run(200);
    expect(lone.control("replies").counts().messages).toBe(3);
    await c.send(replyTo, message("!"));
    scene[dead].kill();
    enterBy(b);
    sites.cut("lone", "hq");
    await cluster.settle();
    await cluster.run(6000);
    expect(bodiesOf(await lone.drain("replies")).join("")).toBe("xyz!");
  },
);

test("a reply waits in a cluster while its site is away, and one with a forged address is dead there", async () => {
  const { cluster, sites, lone, replyTo, b } = await asked();
  await lone.drain("replies");
  const start = await sites.end("lone", "kill");
  await cluster.run(500);
  await b.send(replyTo.replace(/replies$/, "payroll"), message("forged"));
  await b.send(replyTo, message("late"));
  await cluster.run(2000);
  const again = await start();
  await cluster.run(1000);
  const found = [await again.drain("replies"), await again.drain("payroll"), await b.drain(DMQ)];
  expect(found.map(bodiesOf)).toEqual([["late"], [], ["forged"]]);
});

test("why says through any node whether the site of a queue of replies is connected", async () => {
  const { cluster, sites, replyTo, a, b, c } = await asked();
  sites.mute("lone");
  await c.send(replyTo, message("held"));
  await cluster.run(200);
  const queue = [...routerOf(cluster, "c").catalogue.destinations()].find(({ name }) => name.includes("return")).name;
  const why = async (node) => (await manage(node, "why", { queue })).findings.map(({ text }) => text).join(" ");
  for (const node of [a, b, c])
    expect(await why(node)).toMatch(/^(?!.*not connected).*On shard c: It is connecting to its site/);
  await sites.end("lone", "kill");
  await cluster.run(2000);
  expect(await why(a)).toContain("not connected");
});

test("replies leave a cluster once each and in order, through cuts, moves and deaths at either end", async () => {
  for (let seed = 1; seed <= Number(process.env.FORWARDING_SEEDS ?? 1); seed++) {
    const { cluster, sites, lone, enterBy, replyTo, c } = await asked();
    const random = new Random(seed);
    const all = numbered(400);
    await lone.drain("replies");
    for (let round = 0; round < 20; round++) {
      const fault = random.pick(["cut", "half cut", "move", "site dies", "node dies"]);
      const name = random.pick(["a", "b"]);
      if (fault !== "move" && random.chance(0.5)) sites.mute(random.pick(["lone", "hq"]));
      await c.send(replyTo, ...all.slice(20 * round, 20 * round + 20));
      await cluster.run(random.below(8));
      if (fault === "move") await migrate(c, "c", cluster.ownerOf("c")!.name === name ? "c" : name);
      else if (fault === "node dies") cluster.node(name).kill();
      enterBy(cluster.node(name === "a" ? "b" : "a"));
      if (fault === "site dies") await sites.restart("lone", "power cut");
      else if (fault !== "move") sites.cut("lone", fault === "cut" ? undefined : "hq");
      if (fault === "node dies") await cluster.startNode(name);
      await cluster.settle();
      await cluster.run(random.below(2000));
    }
    await cluster.run(6000);
    expect(bodiesOf(await sites.brokers.lone.drain("replies")), `seed ${seed}`).toEqual(all.map((_, i) => String(i)));
  }
});
