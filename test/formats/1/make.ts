// `npm run formats` runs this, and it replaces the files beside it. It needs Linux, a C compiler and PostgreSQL.
// Once a release has written this format, these files must never change: a new format gets a new folder.

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { hostname, tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import pg from "pg";
import { startBroker } from "../../../src/broker.ts";
import { type Connection, connect } from "../../../src/client/index.ts";
import { type BrokerProcess, startBrokerProcess, waybillCommand } from "../../support/broker-process.ts";
import { Cluster } from "../../support/cluster.ts";
import { startRelay } from "../../support/cuttable-relay.ts";
import { askAdmin } from "../../support/metrics.ts";
import { type Postgres, startPostgres } from "../../support/postgres.ts";
import { run } from "../../support/tools/child.ts";
import { projectRoot, scratchDirectory } from "../../support/tools/paths.ts";
import { until } from "../../support/until.ts";
import { Saboteur } from "../../system/faults/support/saboteur.ts";
import { pack, readFiles } from "../pack.ts";
import { ANA, CENTURY_MS, LARGE, NOWHERE, numberedLink, pathOf, SETTINGS } from "./fixture.ts";

const settings = {
  name: SETTINGS.name,
  "duplicates.window": SETTINGS.duplicates.window,
  "store.segmentSize": "256KiB",
};
const LASTING = /^(journal\/(checkpoint|newest|\d+\.log)|users\.json|objects\.yaml|accesscontrol\.properties)$/;
const RULES = [
  "version=JMQFileAccessControlModel/100",
  "connection.NORMAL.allow.user=*",
  "connection.ADMIN.allow.group=admin",
  ...["queue", "topic"].flatMap((kind) =>
    ["produce", "consume", "create"].map((right) => `${kind}.*.${right}.allow.user=*`),
  ),
  "queue.forbidden.produce.deny.user=ana",
];

const waybill = (...args: string[]) => run(process.execPath, [waybillCommand, ...args]);
const asAna = ({ ports }: BrokerProcess, options = {}) =>
  connect(`amqp://127.0.0.1:${ports.amqp}`, { ...ANA, reconnectAttempts: 0, onError() {}, ...options });

function managerOf(broker: BrokerProcess) {
  return async (operation: string, input: object = {}) => {
    const response = await askAdmin(broker, `/api/${operation.replace(".", "/")}`, {
      method: "POST",
      body: JSON.stringify(input),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
}

async function prepare(connection: Connection, xid: string, from: string, to: string): Promise<void> {
  const session = await connection.xaSession();
  const consumer = await session.consumer(from, { limit: 1 });
  await session.resource.start(xid);
  await session.send(to, (await consumer.receive()).text().toUpperCase());
  await session.resource.end(xid);
  await session.resource.prepare(xid);
}

/** All this ends up in the checkpoint. */
async function fillFirst(broker: BrokerProcess): Promise<void> {
  const manage = managerOf(broker);
  await manage("user.add", { name: ANA.user, password: ANA.password, join: ["staff"] });
  await manage("object.add", { type: "queue", name: "jms/orders", attributes: { name: "orders" } });
  await manage("queue.create", { name: "managed", settings: { maxMessages: 5 } });
  await manage("queue.pause", { name: "managed", what: ["production"] });
  await manage("topic.create", { name: "prices" });
  await manage("subscription.create", { topic: "prices", name: "eu", clientId: "shop", selector: "region = 'EU'" });
  await manage("remote.add", { name: "stranded", url: NOWHERE, settings: { retryDelay: "5s" } });
  await manage("bridge.add", { name: "ferry", source: "pier", target: "island", settings: { paused: true } });

  await using ana = await asAna(broker, { clientId: "shop" });
  await (await ana.consumer("/topic/prices", { subscription: "eu", selector: "region = 'EU'" })).close();
  await (await ana.consumer("/topic/>", { subscription: "all", shared: true })).close();
  for (const region of ["EU", "US"]) await ana.send("/topic/prices", { text: region, properties: { region } });
  for (const text of ["consumed", "first"]) await ana.send("orders", text);
  await ana.send("orders", { text: "lasting", timeToLiveMs: CENTURY_MS, properties: { n: 2n ** 53n + 1n } });
  await ana.send("orders", LARGE);
  await ana.send("scheduled", { text: "later", delayMs: CENTURY_MS });
  await ana.send("stranded", { text: "waiting to go", replyTo: "answers" });
  await ana.send("pier", "passenger");
  await ana.send("unique", { text: "once", properties: { _AMQ_DUPL_ID: "id" } });
  for (const wish of [true, false]) {
    await ana.send("wishes", {
      text: `${wish}`,
      properties: { JMS_SUN_PRESERVE_UNDELIVERED: wish, JMS_SUN_LOG_DEAD_MESSAGES: wish },
    });
  }
  for (const text of ["reserved", "free"]) await ana.send("xa.in", text);
  await prepare(ana, "branch", "xa.in", "xa.out");
  for (let i = 0; i < 6; i++) await ana.send("waste", LARGE);
  await manage("queue.delete", { name: "waste", confirm: true });
  await manage("broker.compact");
}

/** This is only in the segments after it. The connections stay open, so that the broker keeps their numbers. */
async function fillSecond(broker: BrokerProcess): Promise<void> {
  const manage = managerOf(broker);
  const ana = await asAna(broker);
  const takeFrom = async (address: string, then: (message) => unknown) => {
    await using consumer = await ana.consumer(address, { limit: 1 });
    then(await consumer.receive());
  };
  await takeFrom("orders", (message) => message.acknowledge());
  await ana.send("orders", { text: "urgent", priority: 9 });
  await ana.send("orders", { text: "not persistent", persistent: false });
  for (const queue of ["failed", "rejected", "deleted"]) await ana.send(queue, queue);
  for (let i = 0; i < 3; i++) await takeFrom("failed", (message) => message.fail());
  await takeFrom("rejected", (message) => message.reject("unreadable"));
  await manage("queue.delete", { name: "deleted", confirm: true });

  await manage("queue.create", { name: "units", settings: { maxAttempts: 1 } });
  for (const text of ["parked", "blocked"]) await ana.send("units", { text, unitOfOrder: "unit" });
  await takeFrom("units", (message) => message.fail());
  await ana.send("units", { text: "grouped", groupId: "group" });

  for (const text of ["one", "two"]) await ana.send("held", text);
  await (await (await asAna(broker)).consumer("held")).receive();
  await until(async () => (await manage("queue.show", { name: "held" })).unsettled === 2);
  const [{ connection: id }] = (await manage("consumer.list", { queue: "held" })).items;
  await manage("connection.close", { id, confirm: true });
  for (const text of ["one", "two"]) await ana.send("suspects", text);
  const session = await ana.transactedSession();
  const suspects = await session.consumer("suspects", { limit: 2 });
  await suspects.receive();
  await suspects.receive();
  await session.rollback();
  await session.close();

  for (const [groupSequence, flags] of [
    [1, 8],
    [3, 24],
    [2, 8],
  ]) {
    await ana.send("groups", {
      text: `${groupSequence}`,
      groupId: "g",
      groupSequence,
      properties: { JMS_IBM_MQMD_MsgFlags: flags },
    });
  }
  await takeFrom("groups?get=all-messages,logical-order", (message) => message.acknowledge());
  for (const groupSequence of [1, 2]) {
    await ana.send("sequence", {
      text: `${groupSequence}`,
      groupId: "g",
      groupSequence,
      properties: { JMS_IBM_MQMD_MsgFlags: 8 },
    });
  }
  await takeFrom("sequence?get=logical-order", (message) => message.acknowledge());
  await ana.send("segments", { bytes: Buffer.from("half "), groupId: "s", properties: { JMS_IBM_MQMD_MsgFlags: 2 } });
  await ana.send("tracked", {
    text: "tracked",
    messageId: "ID:tracked",
    replyTo: "receipts",
    properties: { JMS_IBM_Report_COD: 2048 },
  });

  for (const kind of ["client", "forwarder"] as const) {
    const sender = await numberedLink(broker.ports.amqp, kind, 7);
    sender.send({ durable: true, body: kind });
    await once(sender, "accepted");
  }
}

/** Ends with a kill, while one message is in doubt on its way to another broker and one report is due. */
async function makeDirectory(dataDir: string, saboteur: Saboteur): Promise<void> {
  writeFileSync(join(dataDir, "accesscontrol.properties"), `${RULES.join("\n")}\n`);
  await using first = await startBrokerProcess({ dataDir, settings });
  await fillFirst(first);
  await first.stop();

  await using far = await startBroker();
  let isDeaf = false;
  using relay = await startRelay(far.ports.amqp, (way) => isDeaf && way === "answers");
  const remotes = JSON.stringify([{ name: "far", url: `${far.url.replace(/\d+$/, `${relay.port}`)}/inbox` }]);
  await using second = await startBrokerProcess({ dataDir, settings: { ...settings, remotes } });
  const manage = managerOf(second);
  await fillSecond(second);
  await until(async () => (await manage("remote.show", { name: "far" })).state === "forwarding");
  isDeaf = true;
  const ana = await asAna(second);
  await ana.send("far", "in doubt");
  await until(() => far.destination("inbox").counts().messages === 1);

  // After a start, a report with the message's data has to wait for the disk, and is journaled as due meanwhile.
  const properties = { JMS_IBM_Report_Expiration: 14680064 };
  const expiresAt = Date.now() + 3000;
  await ana.send("expiring", {
    text: "expired",
    messageId: "ID:expired",
    replyTo: "receipts",
    timeToLiveMs: 3000,
    properties,
  });
  await second.kill();
  await until(() => Date.now() > expiresAt + 1000);
  // A quick read puts both in the one write that is killed, which changes nothing and can be tried again.
  for (let tries = 0; ![...readFiles(dataDir).values()].some((bytes) => bytes.includes("reports-due")); tries++) {
    if (tries === 3) throw new Error("The report was never journaled as due.");
    saboteur.arm("kill", "JMS_IBM_Feedback");
    const third = startBrokerProcess({
      dataDir,
      settings: { ...settings, remotes },
      env: { ...saboteur.env, SABOTEUR_SLOW_READS: "1" },
    });
    await third.then(({ exited }) => exited).catch(() => {});
    if (!saboteur.hasStruck) throw new Error("The broker ended before it made the report.");
  }
}

/** The lone broker's store becomes shard a's, and the rest is what only a cluster has. It ends with kills. */
async function makeCluster(postgres: Postgres, backup: string, clusterBackup: string): Promise<void> {
  const url = `${postgres.url}?schema=cluster`;
  await using cluster = new Cluster({ postgres, settings }, { ...postgres, freshUrl: () => url });
  const [a, b] = [cluster.define("a"), cluster.define("b")];
  await waybill("restore", backup, "--data", a.dataDir, "--cluster", url, "--node", "a");
  await Promise.all([a.start(), b.start()]);
  await cluster.settle("at home");
  const manage = managerOf(b.process);
  await manage("queue.create", { name: "spread", settings: { distributed: true } });
  for (const shard of ["a", "b"]) await manage("queue.create", { name: `on-${shard}`, settings: { shard } });
  await until(() => readFiles(b.dataDir).has("users.json"));
  const ana = await until(() => asAna(b.process, { clientId: "tied" }).catch(() => undefined));
  for (const text of ["1", "2", "3"]) await ana.send("spread", { text, unitOfOrder: "routed" });
  await (await ana.consumer("/topic/news", { subscription: "reader", shared: true })).close();
  await ana.send("/topic/news", "extra");
  await ana.send("on-a", "across");
  await prepare(ana, "across", "on-a", "on-b");
  await ana.consumer("spread", { selector: "false" });
  await waybill("backup", clusterBackup, "--data", b.dataDir);

  // A prepare that is under way when the nodes die.
  const blocker = new pg.Client(postgres.url);
  await blocker.connect();
  const session = await ana.xaSession();
  await session.resource.start("unfinished");
  await Promise.all(["on-a", "on-b"].map((queue) => session.send(queue, "never")));
  await session.resource.end("unfinished");
  await blocker.query("BEGIN; SELECT FROM cluster.shards WHERE name = 'a' FOR UPDATE");
  session.resource.prepare("unfinished").catch(() => {});
  await until(
    async () =>
      (await cluster.query("SELECT FROM facts WHERE space IN ('xids', 'demand') GROUP BY space")).length === 2,
  );
  a.freeze();
  b.freeze();
  await Promise.all([a.kill(), b.kill()]);
  await blocker.end();
}

async function dump(postgres: Postgres): Promise<Buffer> {
  await postgres.query("UPDATE lone.shards SET owner = 'a restore'");
  const options = ["--schema=lone", "--schema=cluster", "--inserts", "--no-owner", "--no-privileges"];
  const sql = await run("pg_dump", options, { env: postgres.env });
  // Comments name the server's build, and psql's own commands are not SQL.
  return Buffer.from(sql.replace(/^(--|\\).*\n/gm, "").replace(/^SET transaction_timeout.*\n/m, ""));
}

function checkAnonymous(name: string, bytes: Buffer): void {
  const text = bytes
    .toString("latin1")
    .replace(/\\x([0-9a-f]+)/g, (_, hex) => Buffer.from(hex, "hex").toString("latin1"));
  const words = [projectRoot, "/.cache/", `${tmpdir()}/`, `"${hostname()}"`, ` on ${hostname()}`, `//${hostname()}`];
  const found = words.find((word) => text.includes(word));
  if (found !== undefined) throw new Error(`${name} would give away ${found}.`);
}

using scratch = scratchDirectory("formats");
using data = scratchDirectory("formats-data");
const [backup, clusterBackup] = [join(scratch.path, "backup"), join(scratch.path, "cluster-backup")];
await makeDirectory(data.path, await Saboteur.in(scratch.path));
const directory = new Map([...readFiles(data.path)].filter(([name]) => LASTING.test(name)));
await waybill("backup", backup, "--data", data.path);

await using postgres = await startPostgres();
await waybill("restore", backup, "--data", join(scratch.path, "lone"), "--store", `${postgres.url}?schema=lone`);
await makeCluster(postgres, backup, clusterBackup);

const made = {
  backup: readFileSync(backup),
  "cluster-backup": readFileSync(clusterBackup),
  "postgres.sql": await dump(postgres),
};
for (const [name, bytes] of [...directory, ...Object.entries(made)]) checkAnonymous(name, bytes);
writeFileSync(pathOf("directory"), pack(directory));
for (const [name, bytes] of Object.entries(made)) writeFileSync(pathOf(name), gzipSync(bytes, { level: 9 }));
