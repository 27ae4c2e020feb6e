// Who has which shard, through failures and an operator's requests.

import { describe, expect, test } from "vitest";
import { WaybillError } from "../../../src/base/errors.ts";
import { SimulatedCluster } from "./simulated-cluster.ts";

const owners = (cluster: SimulatedCluster) =>
  [...cluster.database.tables.shards.keys()].map((shard) => cluster.ownerOf(shard)?.name ?? "-").join("");
const epochs = (cluster: SimulatedCluster) => [...cluster.database.tables.shards.values()].map(({ epoch }) => epoch);
const ask = (cluster: SimulatedCluster, through: string, verb: string, ...values) =>
  cluster.ask((reply) => cluster.node(through).core.cluster.control[verb](...values, reply));
const failingTo = (call: string, answer: () => Promise<never>) => (log) =>
  new Proxy(log, { get: (_, name) => (name === call ? answer : (log[name]?.bind?.(log) ?? log[name])) });
const broken = async (): Promise<never> => {
  throw new WaybillError("STORE_FAILED", "The disk is broken.");
};

describe("failover and failback", () => {
  test("a killed node's shard is served elsewhere within half a second, and returns once the node has been back", async () => {
    const cluster = await SimulatedCluster.start();
    cluster.node("a").kill();
    expect(await cluster.settle()).toBeLessThan(500);
    expect(cluster.node("c").view.nodes.get("a").state).toBe("down");
    await cluster.startNode("a");
    await cluster.run(9000);
    expect(owners(cluster)).toBe("bbc");
    await cluster.until(() => owners(cluster) === "abc", 2000);
    expect(cluster.node("a").view.local.get("a").wasHandedOver).toBe(true);
  });

  test("shards go to the nodes that have the fewest, and stay there if failback is off", async () => {
    const settings = { cluster: { failback: false } };
    const cluster = await SimulatedCluster.start({ nodes: ["a", "b", "c", "d"], settings });
    for (const name of ["a", "b"]) {
      cluster.node(name).kill();
      await cluster.settle();
    }
    await cluster.startNode("a");
    await cluster.run(20_000);
    expect([...owners(cluster)].sort().join("")).toBe("ccdd");
  });

  test("F17: a frozen node keeps its shard for its lease, and on waking drops it and its clients", async () => {
    const cluster = await SimulatedCluster.start();
    const [a] = cluster.nodes;
    const client = a.connect();
    await cluster.run();
    a.freeze();
    const tookMs = await cluster.settle();
    expect(tookMs).toBeGreaterThan(5000);
    expect(tookMs).toBeLessThan(6600);
    a.thaw();
    await cluster.until(() => a.view.local.size === 0 && a.view.isServing, 1000);
    expect(client.ended).toBe(true);
    await cluster.until(() => owners(cluster) === "abc");
  });

  test.each(["both", "requests", "answers"] as const)(
    "F18: a node cut from the database (%s) sends its clients away, and another takes its shard",
    async (cut) => {
      const cluster = await SimulatedCluster.start();
      const [a] = cluster.nodes;
      const client = a.connect();
      await cluster.run();
      cluster.database.cuts.set("a", cut);
      await cluster.run(5300);
      const latecomer = a.connect();
      await cluster.run();
      await cluster.until(() => owners(cluster) === "bbc", 2000);
      expect(client.ended).toBe(true);
      expect(latecomer.error.description).toContain("cut off from the database");
      cluster.database.cuts.clear();
      await cluster.until(() => owners(cluster) === "abc" && a.view.isServing);
    },
  );

  test.each([500, 60_000])("F13: after the database was down for %i ms, every shard is where it was", async (ms) => {
    const cluster = await SimulatedCluster.start();
    const client = cluster.node("a").connect();
    await cluster.run();
    cluster.database.stop();
    await cluster.run(ms);
    expect(client.ended).toBe(ms > 5000);
    cluster.database.start();
    await cluster.run(20_000);
    expect([owners(cluster), epochs(cluster)]).toEqual(["abc", [1, 1, 1]]);
    expect(cluster.nodes.map(({ view }) => view.isServing)).toEqual([true, true, true]);
  });

  test("F20: clocks that jump by an hour move nothing", async () => {
    const cluster = await SimulatedCluster.start();
    const client = cluster.node("a").connect();
    for (const skewMs of [3_600_000, -3_600_000]) {
      cluster.node("a").processClock.skewMs = skewMs;
      await cluster.run(8000);
    }
    expect([owners(cluster), epochs(cluster), client.ended]).toEqual(["abc", [1, 1, 1], false]);
  });

  test("a second process with a node's name is refused, and does not disturb the first", async () => {
    const cluster = await SimulatedCluster.start();
    await expect(cluster.startNode("a")).rejects.toThrow("Another process is running as node a.");
    expect([owners(cluster), epochs(cluster)]).toEqual(["abc", [1, 1, 1]]);
  });
});

describe("F19: a node that is of no use to a shard", () => {
  test("starts it again in place before it gives it up", async () => {
    const cluster = await SimulatedCluster.start();
    const b = cluster.node("b");
    let openings = 0;
    b.tamper = (log) => (++openings <= 2 ? failingTo("open", broken)(log) : log);
    cluster.node("a").kill();
    await cluster.settle();
    expect([owners(cluster), openings]).toEqual(["bbc", 3]);
  });

  test.each([
    ["fails", broken],
    ["hangs", () => new Promise<never>(() => {})],
  ])("gives it to a healthy node if its opening %s", async (_, answer) => {
    const cluster = await SimulatedCluster.start();
    cluster.node("b").tamper = failingTo("open", answer);
    cluster.node("a").kill();
    await cluster.settle();
    expect(owners(cluster)).toBe("cbc");
    expect(cluster.node("b").logs.at(-1)).toMatchObject({ level: "error" });
  });

  test("may be killed halfway through the takeover", async () => {
    const cluster = await SimulatedCluster.start();
    const b = cluster.node("b");
    b.tamper = failingTo("read", () => new Promise(() => b.kill()));
    cluster.node("a").kill();
    await cluster.until(() => owners(cluster) === "ccc", 1000);
  });

  test("tries again later if no other can have it, and says why it is down meanwhile", async () => {
    const cluster = await SimulatedCluster.start({ nodes: ["a", "b"] });
    const b = cluster.node("b");
    b.tamper = failingTo("open", broken);
    cluster.node("a").kill();
    await cluster.run(5000);
    expect(b.view.shards.get("a")).toMatchObject({ state: "down", problem: "On node b: The disk is broken." });
    b.tamper = (log) => log;
    await cluster.settle();
    expect(b.view.shards.get("a")).toMatchObject({ state: "serving", problem: undefined });
  });
});

describe("an operator", () => {
  test("migrates a shard through any node, and there it stays", async () => {
    const cluster = await SimulatedCluster.start();
    expect(await ask(cluster, "b", "migrate", "a", "c")).toBeUndefined();
    expect(owners(cluster)).toBe("cbc");
    expect(await ask(cluster, "b", "migrate", "a", "c")).toBeUndefined();
    await cluster.run(15_000);
    expect([owners(cluster), epochs(cluster)]).toEqual(["cbc", [2, 1, 1]]);
  });

  test("is told why a migration is refused or has failed", async () => {
    const cluster = await SimulatedCluster.start();
    const refusalOf = async (shard, node) => (await ask(cluster, "a", "migrate", shard, node)).message;
    expect(await refusalOf("x", "a")).toBe('There is no shard "x". The cluster has: a, b, c.');
    expect(await refusalOf("a", "x")).toContain('There is no node "x".');
    await cluster.node("c").stop();
    expect(await refusalOf("a", "c")).toContain("it is down");
    cluster.node("b").tamper = failingTo("open", broken);
    expect(await refusalOf("a", "b")).toMatch(/did not open on node b.*The disk is broken/);
    await cluster.settle();
    expect(cluster.ownerOf("a").name).toBe("a");
  });

  test("drains a node of shards and clients until it is resumed or started again, but never the last", async () => {
    const cluster = await SimulatedCluster.start({ nodes: ["a", "b"] });
    const client = cluster.node("a").connect();
    expect(await ask(cluster, "b", "drain", "a")).toBeUndefined();
    await cluster.run(15_000);
    expect([owners(cluster), client.error.condition]).toEqual(["bb", "amqp:connection:forced"]);
    expect((await ask(cluster, "a", "drain", "b")).message).toContain("No other node can take");
    await ask(cluster, "a", "resume", "a");
    await cluster.until(() => owners(cluster) === "ab" && cluster.node("a").view.isServing);

    await ask(cluster, "b", "drain", "b");
    await cluster.node("b").stop();
    await cluster.startNode("b");
    await cluster.until(() => owners(cluster) === "ab");
  });

  test("removes only a node that is down, whose shard lives on", async () => {
    const cluster = await SimulatedCluster.start();
    expect((await ask(cluster, "a", "remove", "c")).message).toContain("Stop it first");
    await cluster.node("c").stop();
    await ask(cluster, "a", "remove", "c");
    await cluster.settle();
    expect([[...cluster.node("a").view.nodes.keys()], owners(cluster)]).toEqual([["a", "b"], "aba"]);
  });
});

describe("a shard on files", () => {
  test("stays with its node, and serves on while the database is away or has taken the node for failed", async () => {
    const cluster = await SimulatedCluster.start({ nodes: ["a"] });
    const pinned = { settings: { cluster: { log: "local" } } } as const;
    const b = await cluster.startNode("b", pinned);
    const { router } = b.view.local.get("b");
    expect((await ask(cluster, "a", "migrate", "b", "a")).message).toContain("own disk");
    cluster.database.cuts.set("b", "both");
    await cluster.run(10_000);
    expect([b.view.isServing, cluster.node("a").view.shards.get("b").state]).toEqual([true, "down"]);
    cluster.database.cuts.clear();
    await cluster.settle();
    expect(b.view.local.get("b").router).toBe(router);

    b.kill();
    await cluster.run(10_000);
    expect(owners(cluster)).toBe("a-");
    await expect(cluster.startNode("b")).rejects.toThrow("was made with cluster.log=local");
    await cluster.startNode("b", pinned);
    expect(owners(cluster)).toBe("ab");
  });

  test("D84: stays down after its owner could not let go of them, until an operator moves it", async () => {
    const settings = { cluster: { log: "shared", sharedDirectory: "/san" } } as const;
    const cluster = await SimulatedCluster.start({ nodes: ["a", "b"], settings });
    cluster.node("a").afterClose = broken;
    expect((await ask(cluster, "b", "migrate", "a", "b")).message).toContain("is down. On node a: The disk is broken.");
    await cluster.run(15_000);
    expect(owners(cluster)).toBe("-b");
    expect(await ask(cluster, "b", "migrate", "a", "b")).toBeUndefined();
  });

  test("fails over only to a node that shares them", async () => {
    const cluster = await SimulatedCluster.start({ nodes: ["a"] });
    await cluster.startNode("b", { settings: { cluster: { log: "shared", sharedDirectory: "/san" } } });
    await cluster.startNode("c", { settings: { cluster: { sharedDirectory: "/san" } } });
    cluster.node("b").kill();
    await cluster.settle();
    expect(owners(cluster)).toBe("acc");
  });
});
