// A node whose shard is on its own disk serves without the database, but not by users and rules that may be stale.

import { expect, test } from "vitest";
import { message } from "../messages.ts";
import { producer } from "../scenes.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

const LIMIT_MS = 20_000;

async function withOwnDisk() {
  const cluster = await SimulatedCluster.start({ nodes: ["a", "c"] });
  const b = await cluster.startNode("b", { settings: { cluster: { log: "local", isolationLimit: LIMIT_MS } } });
  await cluster.settle();
  const sender = await producer(b, "qb");
  const a = cluster.node("a");
  const { relay } = a.core.cluster;
  const setUsers = (text: string) =>
    cluster.ask((reply) => relay.write("users.json", relay.peek("users.json"), text, reply));
  const usersOfB = () => b.core.cluster.relay.peek("users.json")?.value;
  await setUsers("with eve");
  await cluster.until(usersOfB);
  return { cluster, a, b, peer: sender.session.peer, setUsers, usersOfB };
}

test("cut from the database, it has each change from its peers, and serves on", async () => {
  const { cluster, b, peer, setUsers, usersOfB } = await withOwnDisk();
  cluster.database.cuts.set("b", "both");
  cluster.node("c").kill();
  await setUsers("without eve");
  await cluster.until(() => usersOfB() === "without eve", 4000);
  await cluster.run(2 * LIMIT_MS);
  await setUsers("with ana");
  await cluster.until(() => usersOfB() === "with ana", 1000);
  expect([b.view.isServing, peer.ended]).toEqual([true, false]);
});

test("with the database down for all, it serves for as long as every node answers", async () => {
  const { cluster, a, b, peer } = await withOwnDisk();
  for (const { name } of cluster.nodes) cluster.database.cuts.set(name, "both");
  await cluster.run(2 * LIMIT_MS);
  await b.send("qb", message("x"));
  expect([(await b.drain("qb")).length, peer.ended]).toEqual([1, false]);
  a.freeze();
  expect(await cluster.until(() => peer.ended)).toBeGreaterThan(LIMIT_MS);
});

test("cut from both, it admits no user after the limit, and serves again once it has caught up", async () => {
  const { cluster, b, peer, setUsers, usersOfB } = await withOwnDisk();
  cluster.database.cuts.set("b", "both");
  for (const other of "ac") cluster.network.cut("b", other);
  await setUsers("without eve");
  await cluster.run(LIMIT_MS);
  expect([usersOfB(), peer.ended]).toEqual(["with eve", false]);
  await cluster.until(() => peer.ended && !b.view.isServing, 4000);
  const late = b.session().peer;
  await cluster.until(() => late.ended);
  expect(b.logs.map(({ text }) => text).join("\n")).toMatch(/turned away.*raise cluster.isolationLimit/);

  cluster.database.cuts.clear();
  cluster.network.heal();
  await cluster.until(() => b.view.isServing);
  expect(usersOfB()).toBe("without eve");
});
