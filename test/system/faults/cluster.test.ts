// Two real nodes. test/system/cluster/faults.test.ts has freezes, partitions and outages under load.

import { randomBytes } from "node:crypto";
import { connect as dial } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import rhea from "rhea";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { SystemClock } from "../../../src/base/clock.ts";
import { SocketTransport } from "../../../src/base/socket-transport.ts";
import { Exchange, ROOT } from "../../../src/cluster/link/wire/exchange.ts";
import { diallingHandshake } from "../../../src/cluster/link/wire/node-login.ts";
import { JournalTables } from "../../../src/store/postgres/journal-tables.ts";
import type { BrokerProcess } from "../../support/broker-process.ts";
import { type Cluster, type ClusterNode, startCluster } from "../../support/cluster.ts";
import { PROBE_FLAGS } from "../../support/probe.ts";
import { sized } from "../../support/sizes.ts";
import { eventually, until } from "../../support/until.ts";
import { SERVICES } from "./support/lone-scene.ts";
import { Saboteur } from "./support/saboteur.ts";
import { Scene } from "./support/scene.ts";

const HOUR_MS = 3_600_000;
let cluster: Cluster;
let a: ClusterNode;
let b: ClusterNode;
let saboteur: Saboteur;

const scene = new (class extends Scene {
  get broker(): BrokerProcess {
    return b.process;
  }
})();
const through = (node: ClusterNode, options = {}) => scene.connect({ via: node.process, ...options });

beforeAll(async () => {
  const destinations = JSON.stringify([
    { name: "on-a", shard: "a" },
    { name: "on-b", shard: "b" },
  ]);
  const settings = { ...SERVICES, destinations, "cluster.failbackAfter": 0 };
  cluster = await startCluster({ nodes: [], canBeCut: true, settings, nodeFlags: PROBE_FLAGS });
  saboteur = await Saboteur.in(cluster.scratch.path);
  [a, b] = [
    cluster.define("a", { env: saboteur.env, settings: { "cluster.stallTimeout": "5s" } }),
    cluster.define("b"),
  ];
  await Promise.all([a.start(), b.start()]);
  await cluster.settle("at home");
});

afterEach(async () => {
  if (!a.isWell) await a.start();
  await cluster.settle("at home");
  await scene.conclude();
});

afterAll(() => cluster?.[Symbol.asyncDispose]());

/** Holds the locks of a statement until it is ended. */
async function blockWith(statement: string): Promise<pg.Client> {
  const blocker = new pg.Client(cluster.postgres.url);
  await blocker.connect();
  await blocker.query(`SET search_path = ${new URL(cluster.url).searchParams.get("schema")}; BEGIN; ${statement}`);
  return blocker;
}

const leases = () => cluster.query("SELECT name, incarnation FROM leases ORDER BY name");
const migrateA = (node: string) => scene.manage("cluster.migrate", { shard: "a", node });

test("F16: with notifications lost and the listening sessions cut, another node's changes still arrive", async () => {
  const [{ definition }] = await cluster.query("SELECT pg_get_functiondef('tell'::regproc) AS definition");
  await cluster.query("CREATE OR REPLACE FUNCTION tell(topic text) RETURNS void LANGUAGE sql AS ''");
  try {
    await scene.manage("queue.create", { name: "f16", settings: { maxMessages: 16 } }, a.process);
    const limitSeenByB = async () =>
      (await scene.manage("queue.show", { name: "f16" })).settings.find(({ key }) => key === "maxMessages").value;
    await eventually(async () => expect(await limitSeenByB()).toBe("16"));
    const cut = await cluster.query(
      `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name LIKE '%facts b'`,
    );
    expect(cut).toHaveLength(1);
    await scene.manage("queue.update", { name: "f16", settings: { maxMessages: 17 } }, a.process);
    await eventually(async () => expect(await limitSeenByB()).toBe("17"));
  } finally {
    await cluster.query(definition);
  }
});

test("F16: a write that began later commits first, and both messages are delivered", async () => {
  const consumers = [await scene.consumer("on-a"), await scene.consumer("on-b")];
  const [slow, quick] = [await scene.producer("on-a"), await scene.producer("on-b")];
  const blocker = await blockWith("SELECT FROM shards WHERE name = 'a' FOR UPDATE");
  const earlier = slow.send();
  await until(async () => (await cluster.query("SELECT FROM pg_locks WHERE NOT granted")).length > 0);
  await quick.send();
  await consumers[1].receive(1);
  expect([slow.accepted, consumers[0].ids]).toEqual([0, []]);
  await blocker.end();
  expect((await consumers[0].receive(1))[0].id).toBe((await earlier)[0]);
});

test("F19: a node whose write hangs gives the shard up but keeps its lease, and the send is stored once", async () => {
  const [before, producer] = [await leases(), await scene.producer("on-a")];
  const first = await producer.send();
  const [{ id, newest }] = await cluster.query(
    "SELECT id, newest_segment AS newest FROM shards JOIN journals ON shard = id WHERE name = 'a'",
  );
  // The next owner reads that segment, and writes a new one.
  const blocker = await blockWith(`LOCK TABLE ${new JournalTables(id).segment(newest)} IN SHARE MODE`);
  const second = await producer.send().finally(() => blocker.end());
  expect(a.process.output()).toContain("Its store has not answered for 5 s");
  expect([(await cluster.ownerOf("a"))?.name, await leases()]).toEqual(["b", before]);
  await migrateA("a");
  expect(await scene.drain("on-a")).toEqual([...first, ...second]);
});

test("F19: a node that cannot open a shard gives it up but keeps its lease, and another finishes the move", async () => {
  const [before, ids] = [await leases(), await scene.send("on-a", 3)];
  await cluster.query(`
    CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF (SELECT owner FROM shards WHERE id = NEW.shard) = 'b' THEN RAISE 'This opening is to fail.'; END IF;
      RETURN NEW;
    END $$;
    CREATE TRIGGER refuse BEFORE INSERT ON journals FOR EACH ROW EXECUTE FUNCTION refuse()`);
  try {
    await expect(migrateA("b")).rejects.toThrow();
    await cluster.settle("at home");
  } finally {
    await cluster.query("DROP FUNCTION refuse CASCADE");
  }
  expect(b.process.output()).toMatch(/gives it up.*This opening is to fail/);
  expect([await scene.drain("on-a"), await leases()]).toEqual([ids, before]);
  await migrateA("a");
});

test("F47: the nodes' port obeys nobody without their secret, nor a recording of one who has it", async () => {
  const [{ report }] = await cluster.query("SELECT report FROM nodes WHERE name = 'b'");
  const [{ value }] = await cluster.query(
    "SELECT value FROM facts WHERE space = 'cluster' AND key LIKE '%link-secret%'",
  );
  const [caller, input] = [
    { user: "f47", peer: "here" },
    { name: "f47", settings: {} },
  ];
  const command = { is: "ask", kind: "manage", request: { name: "queue.create", input, caller, shard: "b" } };
  const isObeyed = async () => (await scene.manage("queue.list")).items.some(({ name }) => name === "f47");
  /** Gives the answer or why there is none, and all that it wrote. */
  const asNode = (secret: string) =>
    new Promise<[unknown, Buffer]>((resolve) => {
      const [transport, written] = [new SocketTransport(), [] as Buffer[]];
      const write = transport.write.bind(transport);
      transport.write = (bytes) => written.push(Buffer.from(bytes)) > 0 && write(bytes);
      const end = (answer: unknown) => {
        resolve([answer, Buffer.concat(written)]);
        transport.socket.destroy();
      };
      const handshake = diallingHandshake({ name: "x", secret, randomBytes }, "b");
      const options = { clock: new SystemClock(), self: "x", dials: true, handshake };
      const exchange = new Exchange(transport, options, {
        onUp: () => exchange.ask({}, ROOT, command, end),
        onDown: end,
      });
      transport.socket.connect(report.link.port, report.link.host);
      transport.start(exchange.endpoint);
    });

  const { user: username, password } = b.process;
  const stock = rhea.create_container().connect({ ...report.link, username, password, reconnect: false });
  const ending = await new Promise((resolve) => {
    for (const event of ["connection_open", "connection_error", "disconnected"]) stock.on(event, () => resolve(event));
  });
  expect(ending).not.toBe("connection_open");
  expect((await asNode(password))[0]).toMatch(/refused the login/);
  expect(await isObeyed()).toBe(false);

  const [answer, recording] = await asNode(JSON.parse(value));
  expect(answer).toEqual({ answer: { done: expect.stringContaining("Created") } });
  await until(isObeyed);
  await scene.manage("queue.delete", { name: "f47", confirm: true });
  const withoutLogin = recording.subarray(recording.indexOf("AMQP\0"));
  for (const bytes of [recording, withoutLogin]) {
    const socket = dial(report.link.port, report.link.host).on("error", () => {});
    socket.resume().write(bytes);
    await until(() => socket.destroyed);
  }
  expect(await isObeyed()).toBe(false);
});

test("F20: one node's clock jumps an hour each way, and no shard moves and no client is timed out", async () => {
  const owners = await cluster.shards();
  const connection = await through(a);
  const producer = await scene.producer("", connection);
  const renewal = async () =>
    String((await cluster.query("SELECT renewed::text FROM leases WHERE name = 'a'"))[0].renewed);
  for (const hours of [1, -1, 0]) {
    saboteur.shiftClock(hours * 3600);
    const skewOfA = async () => (await scene.manage("broker.show", {}, a.process)).now - Date.now();
    await until(async () => Math.round((await skewOfA()) / HOUR_MS) + 0 === hours);
    for (let renewals = 0; renewals < sized(1, 8); renewals++) {
      const last = await renewal();
      await until(async () => (await renewal()) !== last);
    }
    await Promise.all(["on-a", "on-b"].map((to) => producer.send(1, { to })));
    expect(await cluster.shards()).toEqual(owners);
  }
  expect(connection.is_open()).toBe(true);
});

test("F18: while a node's way to the database comes and goes, nothing confirmed is lost or repeated", async () => {
  for (const cut of sized(["database"] as const, ["database", "database's answers", "database"] as const)) {
    for (const cutMs of sized([100, 400], [100, 1000, 4500, 5500, 7000])) {
      await cluster.settle("at home");
      const producers = await until(() =>
        Promise.all([a, b].map(async (node) => scene.producer("on-a", await through(node)))).catch(() => undefined),
      );
      a.cutFrom(cut);
      const outcomes = producers.map((producer, i) =>
        Promise.all([1, 2, 3].map(() => producer.offer({ stream: `${cut} ${cutMs} ${i}` }))),
      );
      // Any length is a fair test.
      await sleep(cutMs);
      expect(producers[0].accepted).toBe(0);
      cluster.heal();
      await Promise.all(outcomes);
    }
  }
});

test("F21: what is sent through one node reaches a selector through another, after the first has retired", async () => {
  const producer = await scene.producer("f21", await through(a));
  const [red] = await Promise.all(
    ["red", "blue"].map((colour) => producer.send(10, { stream: colour, application_properties: { colour } })),
  );
  expect(await scene.manage("queue.show", { name: "f21" })).toMatchObject({ shards: ["a"] });
  const consumer = await scene.consumer("f21", { selector: "colour = 'red'", credit: 3 });
  consumer.accept(...(await consumer.receive(3)));
  await until(async () => (await scene.depthOf("f21")) === 17);
  expect(await a.stop()).toEqual({ code: 0, signal: null });
  consumer.link.add_credit(7);
  await consumer.receive(10);
  expect(consumer.ids).toEqual(red);
});

test("F22: the 40 messages that a consumer held at a failover are offered again, each with a named holder", async () => {
  const ids = await scene.send("on-a", 40);
  await (await scene.consumer("on-a", { credit: 40 }, await through(a))).receive(40);
  await a.kill();
  await cluster.settle();
  const heir = await scene.consumer("on-a", { credit: 40 });
  await heir.receive(40);
  expect(heir.ids).toEqual(ids);
  expect((await scene.manage("consumer.list", { queue: "on-a" })).items).toMatchObject([
    { user: b.process.user, unsettled: 40 },
  ]);
});
