// Three real nodes under load, through one fault after another. None may lose a confirmed message, repeat one
// unmarked, break a unit's order or give a shard two owners. `npm run bench -- failover` times them.

import pg from "pg";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { connect } from "../../../src/client/index.ts";
import { AMQP_ONLY } from "../../support/broker-process.ts";
import { type Cluster, type ClusterNode, startCluster } from "../../support/cluster.ts";
import { LOAD_SETTINGS, Load } from "./load.ts";
import { watchWrites, witnessOf, writesSeen } from "./owners.ts";

let cluster: Cluster;
let load: Load;

beforeAll(async () => {
  cluster = await startCluster({
    canBeCut: true,
    settings: { ...AMQP_ONLY, ...LOAD_SETTINGS, "cluster.failbackAfter": 0 },
  });
  await watchWrites(cluster);
  load = await Load.start(cluster);
});

afterAll(async () => {
  await load?.[Symbol.asyncDispose]();
  await cluster?.[Symbol.asyncDispose]();
});

beforeEach(() => load.flows());

afterEach(async () => {
  await cluster.settle("at home");
  await load.flows();
  await load.catchUp();
  expect.soft(await writesSeen(cluster)).toEqual({ shards: ["a", "b", "c"], late: [] });
  expect([...load.errors.splice(0), ...load.audit.violations.splice(0)]).toEqual([]);
}, 300_000);

/** What the node says to a new client, if it takes none. */
function refusalOf({ url }: ClusterNode): Promise<string | undefined> {
  return connect(url).then(
    (connection) => connection.close(),
    (error) => error.message,
  );
}

/** One that has been seen to be served by its node. */
async function servedWitnessOf(node: ClusterNode) {
  const witness = await witnessOf(node);
  expect(await witness.ask()).toEqual(["confirmed", "delivered"]);
  return witness;
}

test.each(["a", "b", "c"])("F22: SIGKILL of node %s", async (name) => {
  await cluster.node(name).kill();
  await cluster.settle();
  await load.flows();
  await cluster.node(name).start();
});

test("F17: SIGSTOP past the lease, then SIGCONT with sends waiting in its sockets", async () => {
  const a = cluster.node("a");
  await using witness = await servedWitnessOf(a);
  const producer = await witness.client.producer("on-a");
  a.freeze();
  const late = producer.send({ text: "0", properties: { unit: "in doubt" } }).catch((error) => error);
  await cluster.settle();
  await load.flows();
  const answers = witness.ask();
  a.thaw();
  expect(await answers).toEqual([]);
  expect(await late).toMatchObject({ code: "CONNECTION_LOST" });
  await cluster.until("the old owner drops its shard", () => /no longer this node's.*shard=a/.test(a.process.output()));
});

test.each(["database", "database's answers"] as const)("F18: a node cut from the %s", async (cut) => {
  const b = cluster.node("b");
  await using witness = await servedWitnessOf(b);
  b.cutFrom(cut);
  await cluster.settle();
  expect(await witness.ask()).toEqual([]);
  expect(await witness.client.closed).toMatchObject({ code: "CONNECTION_LOST" });
  expect(await refusalOf(b)).toContain("cut off from the database");
  await load.flows();
  cluster.heal();
});

test("a node cut from its peers", async () => {
  const c = cluster.node("c");
  await using witness = await servedWitnessOf(c);
  c.cutFrom("peers");
  await cluster.settle();
  expect(await witness.ask()).toEqual([]);
  expect(await refusalOf(c)).toContain("cut off from its peers");
  await load.flows();
  cluster.heal();
});

test("F13: a crash and restart of the database", async () => {
  await cluster.postgres.crashAndRestart();
  await load.flows();
  // Until then a failed node would not be seen to have failed, which would only slow the next test.
  await cluster.query("UPDATE uptime SET since = 'epoch'");
});

test("F19: a kill during the takeover that follows a kill", async () => {
  // The successor's opening of the journal waits for this lock.
  const blocker = new pg.Client(cluster.postgres.url);
  await blocker.connect();
  const schema = new URL(cluster.url).searchParams.get("schema");
  await blocker.query(`SET search_path = ${schema}; BEGIN;
    SELECT FROM journals WHERE shard = (SELECT id FROM shards WHERE name = 'a') FOR UPDATE`);
  await cluster.node("a").kill();
  const successorOf = async () => (await cluster.query("SELECT owner FROM shards WHERE name = 'a'"))[0].owner;
  await cluster.until("another node takes the shard", async () => (await successorOf()) !== "a");
  const successor = cluster.node(await successorOf());
  expect(await cluster.ownerOf("a")).toBeUndefined();
  await successor.kill();
  await blocker.end();
  await cluster.settle();
  await load.flows();
  await Promise.all([cluster.node("a"), successor].map((node) => node.start()));
});

test("a rolling restart", async () => {
  for (const node of cluster.nodes) {
    expect(await node.stop()).toEqual({ code: 0, signal: null });
    await cluster.settle();
    await load.flows();
    await node.start();
  }
});
