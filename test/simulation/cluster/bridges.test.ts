// Bridges that run on a shard of a cluster, and bridges that have a cluster at one end.

import { expect, test } from "vitest";
import { manage, refusalOf } from "../operator.ts";
import { bodiesOf, lettered, numbered } from "../scenes.ts";
import { simulatedPeer } from "../simulated-broker.ts";
import { Sites } from "../sites.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

const textOf = async (broker, address) => bodiesOf(await broker.drain(address)).join("");

test("a bridge runs on its one shard, is managed from any node, and fails over with what it has collected", async () => {
  const bridges = [{ name: "x", source: "/topic/t", target: "out", shard: "b" }];
  const cluster = await SimulatedCluster.start({ settings: { bridges } });
  const [a, b, c] = cluster.nodes;
  await cluster.run(500);
  await a.send("/topic/t", ...lettered("ab"));
  await cluster.run(500);
  await manage(c, "bridge.pause", { name: "x" });
  await c.send("/topic/t", ...lettered("cd"));
  b.kill();
  await cluster.until(() => cluster.ownerOf("b"));
  await cluster.run(2000);
  expect((await manage(a, "bridge.list")).items).toMatchObject([{ shard: "b", state: "paused", messages: 2 }]);
  await manage(a, "bridge.resume", { name: "x" });
  await cluster.run(500);
  expect(await textOf(c, "out")).toBe("abcd");
});

test("an added bridge goes to the shard of its end, and stops while an end is anywhere else", async () => {
  const cluster = await SimulatedCluster.start();
  const [a, , c] = cluster.nodes;
  await c.send("in", ...lettered("ab"));
  await a.send("elsewhere", ...lettered("z"));
  await cluster.run(500);
  await manage(a, "bridge.add", { name: "x", source: "in", target: "out" });
  expect(await refusalOf(c, "bridge.add", { name: "x", source: "p", target: "q" })).toMatch(/IN_USE/);
  await cluster.run(500);
  expect([(await manage(a, "bridge.show", { name: "x" })).shard, await textOf(a, "out")]).toEqual(["c", "ab"]);
  await manage(a, "bridge.update", { name: "x", settings: { target: "elsewhere" } });
  await cluster.run(500);
  const { state, lastError } = await manage(a, "bridge.show", { name: "x" });
  expect([state, lastError]).toEqual(["retrying", expect.stringMatching(/"elsewhere" is on "a".*shard "c"/)]);
  await manage(a, "bridge.remove", { name: "x", confirm: true });
  expect((await manage(c, "bridge.list")).items).toEqual([]);
});

test("a node does not start with a bridge that names no shard", async () => {
  const settings = { bridges: [{ name: "x", source: "in", target: "out" }] };
  await expect(SimulatedCluster.start({ settings })).rejects.toThrow(/needs a shard/);
});

test("a bridge pushes to and pulls from a distributed queue exactly once, through cuts", async () => {
  const cluster = await SimulatedCluster.start({ settings: { destinations: [{ name: "d", distributed: true }] } });
  const sites = Object.assign(new Sites(1), { clock: cluster.clock });
  await sites.start("cluster", {});
  sites.brokers.cluster.accept = (transport) => cluster.node("a").amqp.accept(transport, simulatedPeer());
  const url = "amqp://link:secret@cluster/d";
  const retry = { retryDelay: 1, maxRetryDelay: 1 };
  const bridges = [
    { name: "push", source: "out", target: url, ...retry },
    { name: "pull", source: url, target: "back", ...retry },
  ];
  const site = await sites.start("site", { bridges });
  const all = numbered(200);
  for (let round = 0; round < 5; round++) {
    await site.send("out", ...all.slice(40 * round, 40 * round + 40));
    await sites.run(15 + 11 * round);
    sites.cut("site");
  }
  await sites.run(5000);
  const arrived = bodiesOf(await site.drain("back")).map(Number);
  expect(arrived.sort((x, y) => x - y)).toEqual(all.map((_, i) => i));
  expect((await manage(site, "bridge.list")).items.map(({ gives }) => gives)).toEqual(["exactly-once", "exactly-once"]);
});
