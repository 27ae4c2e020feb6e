// Forwarding between a cluster and a lone broker, while nodes are killed.

import { expect, test } from "vitest";
import { message } from "../messages.ts";
import { COA, fieldsOf, mqMessage } from "../mq.ts";
import { bodiesOf, consumer, lettered } from "../scenes.ts";
import { remote, Sites } from "../sites.ts";
import { threeQueues } from "./scenes.ts";

/** The cluster's `out` leads to `q` at the lone broker, whose `in` leads to `qb` through whichever node is `hq`. */
async function clusterAndSite() {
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
  const lone = await sites!.start("lone", { remotes: [remote("in", "hq/qb")] });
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
