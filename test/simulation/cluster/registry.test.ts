import { expect, test } from "vitest";
import { SimulatedCluster, type SimulatedNode } from "./simulated-cluster.ts";

const spaceOf = (node: SimulatedNode, name = "cluster") => node.core.cluster.registry.space(name);

test("of two nodes that claim a key one has it, and every node's copy and watchers follow", async () => {
  const cluster = await SimulatedCluster.start();
  const [a, b, c] = cluster.nodes.map((node) => spaceOf(node));
  const seen = [];
  c.watch((key, fact, before) => key === "k" && seen.push([key, fact?.value, before?.value]));
  const claims = [a, b].map((space, i) => new Promise((reply) => space.claim("k", i, reply)));
  const answers = await cluster.clock.finish(Promise.all(claims));
  const { fact } = answers.find(({ isDone }) => isDone);
  expect(answers).toContainEqual({ isDone: false, fact });
  expect([a.peek("k"), b.peek("k")]).toEqual([fact, fact]);
  await cluster.until(() => c.peek("k"), 1100);

  expect(await cluster.ask((reply) => a.replace("k", fact.version, undefined, reply))).toEqual({ isDone: true });
  await cluster.ask((reply) => cluster.node("c").core.cluster.registry.catchUp(reply));
  expect(seen).toEqual([
    ["k", fact.value, undefined],
    ["k", undefined, fact.value],
  ]);
});

test("calls on one key take effect in the order made", async () => {
  const cluster = await SimulatedCluster.start({ nodes: ["a"] });
  const routes = spaceOf(cluster.node("a"), "routes");
  const answers = [];
  routes.read("k", (fact) => answers.push(fact));
  routes.list({ limit: 9 }, (facts) => answers.push(facts.length));
  routes.claim("k", "v", ({ isDone }) => answers.push(isDone));
  routes.read("k", (fact) => answers.push(fact.value));
  await cluster.run();
  expect(answers).toEqual([undefined, 0, true, "v"]);
});

test("F12: a claim whose answer was lost is told that it won", async () => {
  const cluster = await SimulatedCluster.start();
  cluster.database.cuts.set("a", "answers");
  const claim = new Promise((reply) => spaceOf(cluster.node("a"), "decisions").claim("k", "commit", reply));
  await cluster.run(12_000);
  cluster.database.cuts.clear();
  expect(await cluster.clock.finish(claim)).toMatchObject({ isDone: true, fact: { value: "commit" } });
});

test("a call waits out a short outage, and in a long one is told so and has no later effect", async () => {
  const cluster = await SimulatedCluster.start({ nodes: ["a"] });
  const space = spaceOf(cluster.node("a"));
  cluster.database.stop();
  await cluster.run();
  const error = await cluster.ask((reply) => space.claim("early", 1, reply));
  expect(error).toMatchObject({ code: "CLUSTER_UNAVAILABLE", message: expect.stringContaining("refused") });
  const late = new Promise((reply) => space.claim("late", 1, reply));
  await cluster.run(5000);
  cluster.database.start();
  await cluster.clock.finish(late);
  expect([space.peek("early"), space.peek("late")?.value]).toEqual([undefined, 1]);
});

test.each([10_000, 130_000])("F16: a node that was away for %i ms catches up, deletions included", async (awayMs) => {
  const cluster = await SimulatedCluster.start({ nodes: ["a", "b"] });
  const [a, b] = cluster.nodes.map((node) => spaceOf(node));
  const { fact } = await cluster.ask((reply) => b.claim("old", 1, reply));
  cluster.node("b").freeze();
  await cluster.ask((reply) => a.replace("old", fact.version, undefined, reply));
  await cluster.ask((reply) => a.claim("new", 1, reply));
  await cluster.run(awayMs);
  cluster.node("b").thaw();
  await cluster.until(() => b.peek("new"), 2000);
  expect(b.peek("old")).toBeUndefined();
});

test("a run of writes costs the other nodes few reads, and reaches them all the same", async () => {
  const cluster = await SimulatedCluster.start({ nodes: ["a", "b"] });
  const [a, b] = cluster.nodes.map((node) => spaceOf(node));
  const readTimes = new Set();
  b.watch(() => readTimes.add(cluster.clock.elapsed()));
  for (let i = 0; i < 200; i++) await cluster.ask((reply) => a.claim(`k${i}`, i, reply));
  await cluster.until(() => b.peek("k199"), 1100);
  expect(readTimes.size).toBeLessThan(50);
});

test("tied facts go with their node, and one that was only taken for failed gets back what is still free", async () => {
  const cluster = await SimulatedCluster.start();
  const [a, b, c] = cluster.nodes.map((node) => spaceOf(node, "client-ids"));
  const lost = [];
  const claim = (space, key) => cluster.ask((reply) => space.claim(key, 1, reply, { onLost: () => lost.push(key) }));
  const holders = async () => (await cluster.ask((reply) => b.list({ limit: 9 }, reply))).map((f) => f.key + f.holder);
  for (const key of ["free:", "released:", "taken:"]) await claim(a, key);
  await claim(c, "killed:");
  b.release("free:");
  cluster.node("c").kill();
  await cluster.run(500);
  expect(await holders()).toEqual(["free:a", "released:a", "taken:a"]);

  cluster.database.cuts.set("a", "both");
  a.release("released:");
  await cluster.run(7000);
  expect(await claim(b, "taken:")).toMatchObject({ isDone: true });
  cluster.database.cuts.clear();
  await cluster.until(() => lost.length > 0);
  expect([lost, await holders()]).toEqual([["taken:"], ["free:a", "taken:b"]]);
});
