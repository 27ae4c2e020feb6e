// A lone broker on PostgreSQL: its start, the database's faults, and backups between the two kinds of log.

import { once } from "node:events";
import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startBroker } from "../../../src/broker.ts";
import { connect } from "../../../src/client/index.ts";
import { expectOneLineFailure, outputOf, runningBroker, waybill } from "../../cli/waybill-command.ts";
import { type Postgres, startPostgres } from "../../support/postgres.ts";
import { Relay } from "../../support/relay.ts";
import { connectRhea } from "../../support/rhea-connection.ts";
import { testDirectory } from "../../support/test-directory.ts";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres({ synchronous_commit: "off" });
});
afterAll(() => postgres[Symbol.asyncDispose]());

const PATIENT = { timeout: 100_000, interval: 10 };
const OUTAGE_MS = Number(process.env.OUTAGE_SECONDS ?? 0.3) * 1000;
const LARGE = "large".repeat(100_000);

async function started(url: string | undefined, data?: string, warnings: string[] = []) {
  const note = (_: unknown, message: string) => void warnings.push(message);
  const logger = { debug() {}, info() {}, warn: note, error: note };
  const broker = await startBroker({ data, logger, settings: { store: { url } } });
  onTestFinished(() => broker.stop());
  return broker;
}

async function send(broker, ...texts: string[]): Promise<void> {
  await using connection = await connect(broker.url);
  for (const text of texts) await connection.send("orders", text);
}

async function drain(broker): Promise<string[]> {
  await using connection = await connect(broker.url);
  const texts = [];
  const limit = broker.destination("orders").counts().messages;
  for await (const message of connection.messages("orders", { limit })) texts.push(message.text());
  return texts;
}

test("F13, F14: under load, through a database's crash and a broker's, nothing confirmed is lost, though the server has synchronous_commit=off", async () => {
  const url = postgres.freshUrl();
  const settings = { "store.url": url, "store.segmentSize": "256KiB" };
  const broker = await runningBroker(testDirectory(), settings);
  const readiness = async () => (await (await fetch(`http://127.0.0.1:${broker.ports.admin}/readyz`)).json()).status;
  const bodyOf = (id: number) => `${id};`.repeat(200);
  const confirmed = new Set<number>();
  const received = new Set<number>();
  const faults: string[] = [];
  const receive = (connection, address: string) =>
    connection.open_receiver(address).on("message", ({ message }) => {
      const id = message.message_id;
      if (message.body !== bodyOf(id)) faults.push(`${id} is damaged`);
      if (received.has(id) && !message.delivery_count) faults.push(`${id} is an unmarked repeat`);
      received.add(id);
    });
  const connection = await connectRhea(broker);
  receive(connection, "busy");
  const sender = connection.open_sender({ target: {} });
  const ids = new WeakMap();
  let sent = 0;
  sender.on("accepted", ({ delivery }) => confirmed.add(ids.get(delivery)));
  sender.on("rejected", () => faults.push("a send was refused"));
  sender.on("sendable", () => {
    for (; sender.sendable(); sent++) {
      const to = sent % 50 === 0 ? "stuck" : "busy";
      ids.set(sender.send({ to, durable: true, message_id: sent, body: bodyOf(sent) }), sent);
    }
  });
  await expect.poll(() => confirmed.size, PATIENT).toBeGreaterThan(2000);

  await postgres.crash();
  await expect.poll(readiness, PATIENT).toBe("no-database");
  const sentBefore = sent;
  await new Promise((resolve) => setTimeout(resolve, OUTAGE_MS));
  expect([...confirmed].filter((id) => id >= sentBefore)).toEqual([]);
  expect(sent - confirmed.size).toBeLessThan(20_000);
  await postgres.start();
  await expect.poll(() => confirmed.size, PATIENT).toBeGreaterThan(sentBefore + 2000);
  expect(await readiness()).toBe("ready");
  await Promise.all([once(connection, "disconnected"), broker.kill()]);

  const next = await started(url);
  const reader = await connectRhea(next);
  for (const address of ["busy", "stuck"]) receive(reader, address);
  await expect.poll(() => [...confirmed].filter((id) => !received.has(id)).length, PATIENT).toBe(0);
  expect(faults).toEqual([]);
  const schema = new URL(url).searchParams.get("schema");
  const sizes = `SELECT sum(pg_total_relation_size(oid))::int AS bytes FROM pg_class
    WHERE relnamespace = '${schema}'::regnamespace AND relkind = 'r'`;
  const bytesAfterCompaction = async () => {
    await next.manage("broker.compact", {});
    return (await postgres.query(sizes))[0].bytes;
  };
  await expect.poll(bytesAfterCompaction, PATIENT).toBeLessThan(2 ** 20);
});

test("F14: with two hosts in the URL the broker follows a promotion, unless the new primary has lost what was confirmed", async () => {
  await using primary = await startPostgres();
  await using standby = await primary.startStandby();
  const relay = await Relay.to(primary.port);
  const urlOf = (schema: string, port = primary.port) =>
    `postgres://postgres@127.0.0.1:${standby.port},127.0.0.1:${port}/postgres?schema=${schema}`;
  const warnings: string[] = [];
  await expect.poll(() => primary.query("SELECT FROM pg_stat_replication"), PATIENT).toHaveLength(1);
  const [whole, cut] = [await started(urlOf("whole", relay.port), undefined, warnings), await started(urlOf("cut"))];
  expect(warnings.join()).toContain("Set synchronous_standby_names");
  await Promise.all([send(whole, "before"), send(cut, "before")]);
  relay.isOpen = false;
  relay.cut();
  const [{ lsn }] = await primary.query("SELECT pg_current_wal_lsn() AS lsn");
  const hasReplayed = () => standby.query("SELECT WHERE pg_last_wal_replay_lsn() >= $1", [lsn]);
  await expect.poll(hasReplayed, PATIENT).toHaveLength(1);

  await standby.query("SELECT pg_promote()");
  await send(cut, "only on the old primary");
  await primary.crash();
  await send(whole, "after");
  expect(await drain(whole)).toEqual(["before", "after"]);
  expect(await cut.stopped).toMatchObject({ code: "STORE_ROLLED_BACK" });
  await cut.restart();
  expect(await drain(cut)).toEqual(["before"]);
  await Promise.all([whole.stop(), cut.stop()]);
});

test("F10, F17: a second broker is refused while the first has its session, and fences it out when it has not", async () => {
  const url = postgres.freshUrl();
  const relay = await Relay.to(postgres.port);
  const first = await started(url.replace(`:${postgres.port}/`, `:${relay.port}/`));
  await send(first, "kept");
  await expect(started(url)).rejects.toThrow(`in use by another broker ("process ${process.pid} on `);
  relay.isOpen = false;
  relay.cut();
  const second = await started(url);
  relay.isOpen = true;
  expect(await first.stopped).toMatchObject({ code: "STORE_FENCED" });
  expect(await drain(second)).toEqual(["kept"]);
});

test("fsync=off is refused at the start, and stops a broker that is running", async () => {
  const setFsync = async (value: string) => {
    await postgres.query(`ALTER SYSTEM SET fsync = ${value}`);
    await postgres.query("SELECT pg_reload_conf()");
    await expect.poll(() => postgres.query("SHOW fsync"), PATIENT).toEqual([{ fsync: value }]);
  };
  const running = await started(postgres.freshUrl());
  await setFsync("off");
  try {
    await expect(started(postgres.freshUrl())).rejects.toThrow("Set fsync=on");
    expect((await running.stopped)?.message).toContain("fsync=off");
  } finally {
    await setFsync("on");
  }
});

test("a plain user's password is in no output and no file, whether the start works or not", async () => {
  const rules = join(postgres.dataDirectory, "pg_hba.conf");
  writeFileSync(rules, `host all ana 127.0.0.1/32 scram-sha-256\n${readFileSync(rules)}`);
  await postgres.query("CREATE USER ana PASSWORD 'hunter2/@'; CREATE SCHEMA hers AUTHORIZATION ana");
  await postgres.query("SELECT pg_reload_conf()");
  const urlOf = (password: string, rest: string) => `postgres://ana:${password}@127.0.0.1:${postgres.port}/${rest}`;
  const data = testDirectory();
  const refused = await waybill(["start", "--data", data, "--store", urlOf("hunter2", "postgres"), "--random-ports"]);
  expectOneLineFailure(refused, 1, /password authentication failed.*Check the user, the password/);
  const said = [refused.stderr, refused.stdout];
  for (const [rest, remedy] of [
    ["missing", "Create it with createdb"],
    ["postgres", 'CREATE SCHEMA "waybill" AUTHORIZATION'],
    ["postgres?sslmode=verify-full", "add ?sslmode=disable"],
  ]) {
    said.push(await started(urlOf("hunter2%2F%40", rest)).catch((error) => error.message));
    expect(said.at(-1)).toContain(remedy);
  }

  const settings = { "store.url": urlOf("hunter2%2F%40", "postgres?schema=hers"), "log.level": "debug" };
  const broker = await runningBroker(data, settings);
  await postgres.query("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'ana'");
  await outputOf(["send", "orders", "hello", "--data", data]);
  expect((await broker.stop()).code).toBe(0);
  const files = readdirSync(data, { recursive: true }).map((name) => join(data, String(name)));
  said.push(
    broker.output(),
    ...files.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, "utf8")),
  );
  expect(said.join()).toContain("postgres://127.0.0.1");
  expect(said.join()).not.toContain("hunter2");
});

test("a backup goes from files into PostgreSQL and back, and neither store is ever taken for empty or replaced", async () => {
  const [inFiles, inDatabase, again] = [testDirectory(), testDirectory(), testDirectory()];
  const url = postgres.freshUrl();
  const first = await started(undefined, inFiles);
  await send(first, "small", LARGE);
  await first.stop();
  await expect(started(url, inFiles)).rejects.toThrow("whose messages would be left behind");

  const { stdoutBytes: archive } = await waybill(["backup", "-", "--data", inFiles]);
  const restore = (input) => waybill(["restore", "-", "--data", inDatabase, "--store", url], { input });
  expectOneLineFailure(await restore(archive.subarray(0, -1)), 1, /is cut off/);
  await expect(started(url)).rejects.toThrow("has not ended");
  expect((await restore(archive)).stdout).toContain("2 messages");
  expectOneLineFailure(await restore(archive), 1, /has a store, which a restore never replaces/);
  await expect(started(undefined, inDatabase)).rejects.toThrow("Name it with --store");

  const second = await started(url, inDatabase);
  await send(second, "third");
  const { stdoutBytes: back } = await waybill(["backup", "-", "--data", inDatabase, "--store", url]);
  await outputOf(["restore", "-", "--data", again], { input: back });
  expect(await drain(second)).toEqual(["small", LARGE, "third"]);
  expect(await drain(await started(undefined, again))).toEqual(["small", LARGE, "third"]);
});

test("F4: damage in a table stops the start, and a salvage keeps the rest", async () => {
  const url = postgres.freshUrl();
  const first = await started(url);
  await send(first, "first", "second", "third");
  await first.stop();
  await postgres.query(`UPDATE ${new URL(url).searchParams.get("schema")}.journal_1_segment_1
    SET bytes = overlay(bytes PLACING 'X' FROM position('second' IN bytes)) WHERE position('second' IN bytes) > 0`);
  await expect(started(url)).rejects.toThrow("the table journal_1_segment_1 in postgres://");
  const salvaged = await outputOf(["store", "salvage", "--yes"], { env: { WAYBILL_STORE_URL: url } });
  expect(salvaged).toMatch(/Gave up 1 message.*kept in .*tables journal_1_\*/s);
  expect(await drain(await started(url))).toEqual(["first", "third"]);
});
