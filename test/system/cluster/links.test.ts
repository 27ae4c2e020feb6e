// Two real nodes whose links are under TLS, as they are between machines.

import { createHash, randomBytes } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { memoryOf } from "../../../bench/machine.ts";
import { startBroker } from "../../../src/broker.ts";
import { connect } from "../../../src/client/index.ts";
import { drain } from "../../client/scene.ts";
import { AMQP_ONLY } from "../../support/broker-process.ts";
import { type Cluster, startCluster } from "../../support/cluster.ts";

const MIB = 2 ** 20;
const digest = (bytes: Uint8Array) => createHash("sha256").update(bytes).digest("hex");
let cluster: Cluster;

beforeAll(async () => {
  const destinations = JSON.stringify([
    { name: "on-a", shard: "a" },
    { name: "on-b", shard: "b" },
  ]);
  const settings = {
    ...AMQP_ONLY,
    destinations,
    "limits.maxMessageSize": 256 * MIB,
    "cluster.advertisedHost": "localhost",
    "cluster.failbackAfter": 0,
    "services.web.enabled": true,
  };
  cluster = await startCluster({ nodes: ["a", "b"], settings });
  await cluster.settle("at home");
});

afterAll(() => cluster?.[Symbol.asyncDispose]());

test("a message of 200 MiB passes both ways through a node that never holds it", async () => {
  const relay = cluster.node("b");
  await using connection = await connect(relay.url);
  const consumer = await connection.consumer("on-a");
  const there = async (bytes: Buffer) => {
    await connection.send("on-a", bytes);
    const received = await consumer.receive();
    await received.acknowledge();
    expect(digest(received.bytes())).toBe(digest(bytes));
  };
  await there(randomBytes(MIB));
  const before = memoryOf(relay.process.pid).peakBytes;
  await there(Buffer.alloc(200 * MIB, randomBytes(65_537)));
  expect(memoryOf(relay.process.pid).peakBytes - before).toBeLessThan(120 * MIB);
});

test("a reply that is sent through one node goes back to a site that forwards through the other", async () => {
  const remotes = [{ name: "ask", url: `${cluster.node("a").url}/asked` }];
  await using site = await startBroker({ settings: { remotes } });
  await using asking = await connect(site.url);
  await using answering = await connect(cluster.node("b").url);
  const answer = randomBytes(3 * MIB);
  await asking.send("ask", { text: "well?", replyTo: "answers" });
  const asked = await (await answering.consumer("asked")).receive();
  await answering.send(asked.replyTo!, answer);
  const answered = await (await asking.consumer("answers")).receive();
  await Promise.all([asked.acknowledge(), answered.acknowledge()]);
  expect(digest(answered.bytes())).toBe(digest(answer));
});

test("F32: an XA branch on both shards outlasts the node that prepared it, and takes effect once", async () => {
  const [a, b] = cluster.nodes;
  await using first = await connect(a.url, { reconnectAttempts: 0, onError() {} });
  await using second = await connect(b.url);
  await second.send("on-a", "order");
  const session = await first.xaSession();
  const consumer = await session.consumer("on-a", { limit: 1 });
  await session.resource.start("x");
  await session.send("on-b", (await consumer.receive()).text().toUpperCase());
  await session.resource.end("x");
  await session.resource.prepare("x");
  await a.kill();

  const { resource } = await second.xaSession();
  const visible = async () =>
    [...(await drain(second, "on-a")), ...(await drain(second, "on-b"))].map((message) => message.text());
  expect([await resource.recover(), await visible()]).toEqual([["x"], []]);
  await resource.commit("x");
  await expect(resource.commit("x")).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect([await resource.recover(), await visible()]).toEqual([[], ["ORDER"]]);
});

test("F12: an HTTP caller whose acknowledgement is in doubt is hung up on, and the message comes again", async () => {
  const [a, b] = cluster.nodes;
  if (!a.isWell) await a.start();
  await cluster.settle("at home");
  const { ports, user, password } = b.process;
  const headers = { authorization: `Basic ${btoa(`${user}:${password}`)}` };
  const post = (path: string, body?: string) =>
    fetch(`http://127.0.0.1:${ports.web}/${path}`, { method: "POST", headers, body });
  await post("send/queue/on-a", "order");
  const lease = (await post("receive/queue/on-a?wait=30")).headers.get("waybill-lease");
  a.freeze();
  // On a machine so busy that the link breaks first, the lease is simply over.
  expect(
    await post(`ack/${lease}`).then(
      ({ status }) => status,
      () => "hung up",
    ),
  ).toBeOneOf(["hung up", 404]);
  await a.kill();
  expect(await (await post("receive/queue/on-a?wait=30")).text()).toBe("order");
});
