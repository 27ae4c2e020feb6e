// Operating three real nodes: users and rules, the console, and backups.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { startBroker } from "../../../src/broker.ts";
import { manageAt } from "../../../src/cli/admin-client.ts";
import { findAdmin } from "../../../src/cli/find-admin.ts";
import { connect } from "../../../src/client/index.ts";
import { expectOneLineFailure, outputOf, waybill } from "../../cli/waybill-command.ts";
import { sharedBrowser } from "../../support/browser.ts";
import { type Cluster, type ClusterNode, startCluster } from "../../support/cluster.ts";
import { PATIENCE } from "../../support/console.ts";
import { testDirectory } from "../../support/test-directory.ts";

const newPage = sharedBrowser();
let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster({ settings: { "store.segmentSize": "64KiB" } });
});
afterAll(() => cluster[Symbol.asyncDispose]());

const managerOf = async ({ dataDir }: ClusterNode) => manageAt(await findAdmin({ data: dataDir }));
const RULES = "version=JMQFileAccessControlModel/100\nconnection.*.allow.user=*\nqueue.create.allow.user=*\n";

async function client(url: string, options = {}) {
  const connection = await connect(url, { onError() {}, ...options });
  onTestFinished(() => connection.close().catch(() => {}));
  return connection;
}

const asAna = (port: number, options = {}) => client(`amqp://ana:secret@127.0.0.1:${port}`, options);

/** One node, on what `waybill restore` makes of the archive. */
async function restored(archive: Buffer, node: string, more: string[] = []) {
  const [data, url] = [testDirectory(), cluster.postgres.freshUrl()];
  await outputOf(["restore", "-", "--data", data, "--cluster", url, ...more], { input: archive });
  // Not the directory that was restored, so that all must come from the database.
  const broker = await startBroker({ data: testDirectory(), settings: { cluster: { url, node } } });
  onTestFinished(() => broker.stop());
  const states = async () => [...new Set((await broker.manage("cluster.status", {})).shards.map(({ state }) => state))];
  await expect.poll(states, PATIENCE).toEqual(["serving"]);
  return broker;
}

test("a user, an object and the rules that are changed on one node hold on the others, even on one that was stopped", async () => {
  const [a, b, c] = cluster.nodes;
  await c.stop();
  await outputOf(["user", "add", "ana", "--password-stdin", "--data", a.dataDir], { input: "secret" });
  const ana = await asAna(b.process.ports.amqp, { reconnectAttempts: 0 });
  await (await managerOf(b))("object.add", { type: "queue", name: "inbox", attributes: { name: "orders" } });
  expect((await (await managerOf(a))("object.list", {})).items).toMatchObject([{ name: "inbox" }]);

  const outcomeOf = (connection, queue: string) =>
    connection.send(queue, "x").then(
      () => "sent",
      ({ code }) => code,
    );
  writeFileSync(join(a.dataDir, "accesscontrol.properties"), `${RULES}queue.open.produce.allow.user=ana\n`);
  await expect.poll(() => outcomeOf(ana, "closed"), PATIENCE).toBe("NOT_ALLOWED");
  await c.start();
  const late = await asAna(c.process.ports.amqp);
  expect([await outcomeOf(late, "closed"), await outcomeOf(late, "open")]).toEqual(["NOT_ALLOWED", "sent"]);
  await outputOf(["cluster", "migrate", "c", "c", "--data", b.dataDir]);
  expect(await outputOf(["cluster", "status", "--data", b.dataDir])).toMatch(/3 of 3 nodes live.*\nc +serving +c +c/s);
});

test("a backup taken while transactions move messages between shards restores each exactly once, with the catalogue", async () => {
  const [a, b, c] = cluster.nodes;
  const manage = await managerOf(c);
  await manage("user.add", { name: "ben", certificate: "ben" });
  for (const shard of ["a", "b"])
    await manage("queue.create", { name: `on-${shard}`, settings: { shard, maxMessages: 500 } });
  const ids = Array.from({ length: 60 }, (_, i) => `${i}`.padEnd(2000));
  const connection = await client(c.url, { clientId: "reader" });
  await (await connection.consumer("/topic/news", { subscription: "all", durable: true })).close();
  await Promise.all([connection.send("/topic/news", "kept"), ...ids.map((id) => connection.send("on-a", id))]);
  let moves = 0;
  let isOver = false;
  const shuttle = async (node: ClusterNode, from: string, to: string) => {
    const session = await (await client(node.url)).transactedSession();
    const consumer = await session.consumer(from, { prefetch: 5 });
    while (!isOver) {
      const message = await consumer.receive({ timeoutMs: 100 });
      if (message === undefined) continue;
      await session.send(to, message.text());
      await session.commit().then(
        () => moves++,
        () => {},
      );
    }
  };
  const shuttles = Promise.all([shuttle(a, "on-a", "on-b"), shuttle(b, "on-b", "on-a")]);
  await Promise.race([shuttles, vi.waitUntil(() => moves > 100, PATIENCE)]);
  const before = moves;
  const { stdoutBytes: archive } = await waybill(["backup", "-", "--data", c.dataDir]);
  isOver = true;
  await shuttles;
  expect(moves).toBeGreaterThan(before);

  expectOneLineFailure(
    await waybill(["restore", "-"], { input: archive }),
    2,
    /cluster's backup.*merging the shards would lose.*--cluster.*One node is enough/,
  );
  const broker = await restored(archive, "a");
  const held = async () => {
    const pages = await Promise.all(["on-a", "on-b"].map((queue) => broker.manage("message.list", { queue })));
    return pages
      .flatMap(({ items }) => items.map(({ preview, state }) => `${Number.parseInt(preview, 10)} ${state}`))
      .sort();
  };
  await expect.poll(held, PATIENCE).toEqual(ids.map((id) => `${id.trim()} ready`).sort());
  expect(await broker.manage("queue.show", { name: "on-b" })).toMatchObject({ origin: "managed", shards: ["b"] });
  expect((await broker.manage("user.list", { search: "ben" })).items).toHaveLength(1);
  const reader = await client(broker.url, { clientId: "reader" });
  const subscriber = await reader.consumer("/topic/news", { subscription: "all", durable: true });
  expect((await subscriber.receive())!.text()).toBe("kept");
});

test("a lone broker's backup becomes a shard, with its users, settings and subscriptions", async () => {
  const data = testDirectory();
  {
    await using lone = await startBroker({ data });
    await lone.manage("user.add", { name: "ana", password: "secret" });
    await lone.manage("queue.create", { name: "orders", settings: { maxMessages: 1 } });
    await using ana = await connect(`amqp://ana:secret@127.0.0.1:${lone.ports.amqp}`, { clientId: "reader" });
    await (await ana.consumer("/topic/news", { subscription: "all", durable: true })).close();
    await Promise.all([ana.send("orders", "order"), ana.send("/topic/news", "before")]);
  }
  const { stdoutBytes: archive } = await waybill(["backup", "-", "--data", data]);
  const broker = await restored(archive, "other", ["--node", "First"]);
  const ana = await asAna(broker.ports.amqp, { clientId: "reader" });
  await expect(ana.send("orders", "too many")).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  await ana.send("/topic/news", "after");
  const subscriber = await ana.consumer("/topic/news", { subscription: "all", durable: true });
  expect([(await subscriber.receive())!.text(), (await subscriber.receive())!.text()]).toEqual(["before", "after"]);
  expect(await broker.manage("queue.show", { name: "orders" })).toMatchObject({ messages: 1, shards: ["first"] });
});

test("the console shows nodes, shards and members, and drains a node; metrics and readiness follow", async () => {
  const [a, b] = cluster.nodes;
  const manage = await managerOf(a);
  await manage("queue.create", { name: "spread", settings: { distributed: true } });
  await manage("message.send", { address: "spread?member=b", body: "x" });
  const page = await newPage();
  page.setDefaultTimeout(PATIENCE.timeout);
  const { user, password, ports } = a.process;
  const rowsOf = (name: string) => page.getByRole("table", { name }).locator("tbody tr").allInnerTexts();
  const violations = async () => {
    await page.evaluate(axe.source);
    return page.evaluate(async () => (await globalThis.axe.run()).violations.map(({ id }) => id));
  };
  await page.goto(`http://127.0.0.1:${ports.admin}/console/queues/spread`);
  await page.getByLabel("User", { exact: true }).fill(user);
  await page.getByLabel("Password").fill(password);
  await page.keyboard.press("Enter");
  await expect.poll(async () => (await rowsOf("Members"))[1], PATIENCE).toMatch(/^b\s+b\s+active\s+1\s+1\s/);
  await page.getByRole("link", { name: "Bridges", exact: true }).click();
  await page.getByText("No bridges").waitFor();
  await page.getByRole("link", { name: "Cluster", exact: true }).click();
  await page.getByRole("table", { name: "Shards" }).waitFor();
  expect(await violations()).toEqual([]);
  await page.getByRole("button", { name: "Drain node b" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Drain" }).click();
  await expect.poll(async () => (await rowsOf("Shards"))[1], PATIENCE).toMatch(/serving\s+[ac]\s+prefers b/);
  expect((await fetch(`http://127.0.0.1:${b.process.ports.admin}/readyz`)).status).toBe(503);

  const owner = (await cluster.ownerOf("b"))!.process;
  const headers = { authorization: `Basic ${btoa(`${owner.user}:${owner.password}`)}` };
  const metrics = await (await fetch(`http://127.0.0.1:${owner.ports.admin}/metrics`, { headers })).text();
  expect(metrics).toContain('waybill_destination_messages{kind="queue",name="spread",shard="b"} 1\n');
  expect(metrics).toContain('waybill_cluster_shard_up{shard="b"} 1\n');
  expect(metrics.match(/^waybill_unanswered_refusals_total.*/gm)).toEqual(["waybill_unanswered_refusals_total 0"]);
});
