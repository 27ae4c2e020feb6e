// The PostgreSQL log by itself, on a real server.

import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { AdvanceableClock } from "../../../src/base/advanceable-clock.ts";
import { SystemClock } from "../../../src/base/clock.ts";
import { silentLogger } from "../../../src/base/logger.ts";
import { CHECKPOINT } from "../../../src/store/log.ts";
import { Database } from "../../../src/store/postgres/database.ts";
import { PostgresLog } from "../../../src/store/postgres/postgres-log.ts";
import { prepareSchema } from "../../../src/store/postgres/schema.ts";
import { blocks, read, testLogContract } from "../../support/log-contract.ts";
import { type Postgres, startPostgres } from "../../support/postgres.ts";
import { Relay } from "../../support/relay.ts";

let postgres: Postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres[Symbol.asyncDispose]());

const PATIENT = { timeout: 20_000, interval: 10 };
const text = (letter: string) => [Buffer.alloc(8, letter)];

/** A shard in a new schema. `take` raises its epoch, as a new owner does, and gives that owner's log. */
async function newShard() {
  const url = postgres.freshUrl();
  const session = await new Database(url).connect("test");
  onTestFinished(() => session.close());
  await prepareSchema(session, "cluster", silentLogger);
  await session.query("INSERT INTO shards (name) VALUES ('a''s shard')");
  const clock = new AdvanceableClock(new SystemClock());
  async function take(port = postgres.port) {
    const [row] = await session.query<{ epoch: number }>("UPDATE shards SET epoch = epoch + 1 RETURNING epoch");
    const database = new Database(url.replace(`:${postgres.port}/`, `:${port}/`));
    const log = new PostgresLog({ database, shard: "a's shard", epoch: row!.epoch, clock, logger: silentLogger });
    onTestFinished(() => log.close());
    return log;
  }
  async function opened(port?: number) {
    const log = await take(port);
    await log.open();
    return log;
  }
  const tables = async () => {
    const sql = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename ~ '^journal_'";
    return (await session.query<{ tablename: string }>(sql)).map(({ tablename }) => tablename).sort();
  };
  async function otherSession() {
    const other = await new Database(url).connect("test");
    onTestFinished(() => other.close());
    return other;
  }
  return { session, otherSession, clock, take, opened, tables };
}

describe("the contract of every log", () => {
  testLogContract(async () => (await newShard()).take);
});

test("F17: after a takeover the old owner's every write is refused, and changes nothing", async () => {
  const { opened, tables } = await newShard();
  const writes = [
    (log: PostgresLog) => log.append(1, 8, text("b")),
    (log: PostgresLog) => log.append(2, 0, text("b")),
    (log: PostgresLog) => log.drop(1),
    (log: PostgresLog) => log.replaceCheckpoint(blocks("late")),
    (log: PostgresLog) => log.setAside(1, 8, Buffer.from("late")),
  ];
  let owner = await opened();
  await owner.append(1, 0, text("a"));
  for (const write of writes) {
    // So that each of its connections is open, and only the statement itself can notice.
    await owner.replaceCheckpoint(blocks("kept"));
    const before = await tables();
    const old = owner;
    owner = await opened();
    await expect(write(old)).rejects.toMatchObject({ code: "STORE_FENCED" });
    expect(await tables()).toEqual(before);
    expect([await read(owner, 1, 0, 99), await read(owner, CHECKPOINT, 0, 99)]).toEqual(["aaaaaaaa", "kept"]);
  }
});

const locksAwaited = async () => (await postgres.query("SELECT FROM pg_locks WHERE NOT granted")).length;

test("F17: an append that is stuck halfway does not hold up a takeover, and is then refused", async () => {
  const { opened, otherSession } = await newShard();
  const old = await opened();
  await old.append(1, 0, text("a"));
  const obstacle = await otherSession();
  await obstacle.query("BEGIN; INSERT INTO journal_1_segment_1 VALUES (16, '')");
  const appended = old.append(1, 8, [...text("b"), ...text("c")]).catch((error) => error.code);
  await expect.poll(locksAwaited, PATIENT).toBe(1);
  const owner = await opened();
  await obstacle.query("ROLLBACK");
  expect([await appended, await read(owner, 1, 0, 99)]).toEqual(["STORE_FENCED", "aaaaaaaa"]);
});

test("a takeover waits for an append that has passed the fence, and then sees it", async () => {
  const { opened, otherSession, session } = await newShard();
  const old = await opened();
  await old.append(1, 0, text("a"));
  await session.query(`
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_advisory_lock(7); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON journal_1_segment_1 INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION dawdle()`);
  const obstacle = await otherSession();
  await obstacle.query("SELECT pg_advisory_lock(7)");
  const appended = old.append(1, 8, text("b"));
  await expect.poll(locksAwaited, PATIENT).toBe(1);
  const taken = opened();
  await expect.poll(locksAwaited, PATIENT).toBe(2);
  await obstacle.close();
  await appended;
  expect(await read(await taken, 1, 0, 99)).toBe("aaaaaaaabbbbbbbb");
});

test("any part of large appends reads back, and none is compressed or kept out of line", async () => {
  const { opened, session } = await newShard();
  const log = await opened();
  const bytes = Buffer.concat([randomBytes(100_000), Buffer.alloc(100_000)]);
  await log.append(1, 0, [bytes.subarray(0, 8000), bytes.subarray(8000, 8000), bytes.subarray(8000, 50_008)]);
  await log.append(1, 50_008, [bytes.subarray(50_008)]);
  for (const offset of [0, 7999, 8000, 50_007, 199_999, 200_000, 300_000]) {
    for (const count of [1, 8001, 250_000])
      expect(await read(log, 1, offset, count)).toBe(bytes.toString("latin1", offset, offset + count));
  }
  expect(
    await session.query(`SELECT pg_relation_size(reltoastrelid) AS toasted,
      (SELECT count(pg_column_compression(bytes)) FROM journal_1_segment_1) AS compressed
      FROM pg_class WHERE oid = 'journal_1_segment_1'::regclass`),
  ).toEqual([{ toasted: 0, compressed: 0 }]);
});

test.each(["client", "broker"] as const)(
  "F12: an append whose bytes from the %s end are lost is stored once",
  async (end) => {
    const { opened, session } = await newShard();
    const relay = await Relay.to(postgres.port);
    const log = await opened(relay.port);
    await log.append(1, 0, text("a"));
    const lost = relay.lose(end);
    const appended = log.append(1, 8, text("b"));
    await lost;
    const rows = async () => (await session.query("SELECT FROM journal_1_segment_1")).length;
    await expect.poll(rows, PATIENT).toBe(end === "client" ? 1 : 2);
    relay.cut("client");
    await appended;
    await log.append(1, 16, text("c"));
    expect([await rows(), await read(log, 1, 0, 99)]).toEqual([3, "aaaaaaaabbbbbbbbcccccccc"]);
  },
);

test("F12: each step of a new segment, a checkpoint and a drop survives the loss of its answer", async () => {
  const { opened, tables } = await newShard();
  const relay = await Relay.to(postgres.port);
  const log = await opened(relay.port);
  let segment = 0;
  for (const answer of ["CREATE TABLE", "INSERT 0 1", "UPDATE 1"]) {
    const { arrivals } = relay;
    relay.cutAt("broker", answer);
    await log.append(++segment, 0, text("a"));
    relay.cutAt("broker", answer);
    await log.replaceCheckpoint(blocks(answer));
    relay.cutAt("broker", "DO\0");
    await log.drop(segment - 1 || 99);
    expect(relay.arrivals).toBeGreaterThanOrEqual(arrivals + 3);
    expect([await read(log, segment, 0, 99), await read(log, CHECKPOINT, 0, 99)]).toEqual(["aaaaaaaa", answer]);
  }
  expect(await tables()).toEqual(["journal_1_checkpoint_3", "journal_1_segment_3"]);
});

test("F15: under another's open transaction, appends leave no dead rows, a drop frees its space, and health names the cause", async () => {
  const { opened, otherSession, session, tables, clock } = await newShard();
  const log = await opened();
  const idler = await otherSession();
  const [{ pid }] = await idler.query<{ pid: number }>(
    "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_backend_pid() AS pid",
  );
  const versions = () => session.query("SELECT ctid FROM shards UNION ALL SELECT ctid FROM journals");
  await log.append(1, 0, text("a"));
  const before = await versions();
  for (let i = 1; i <= 50; i++) await log.append(1, 8 * i, text("a"));
  expect(await versions()).toEqual(before);
  await log.append(2, 0, text("a"));
  await log.drop(1);
  expect(await tables()).toEqual(["journal_1_segment_2"]);

  const warnings = async () => {
    clock.aheadMs += 61_000;
    await log.measure();
    return log.health().warnings.join();
  };
  await expect.poll(warnings, PATIENT).toContain(`process ${pid} has had a transaction open`);
  await idler.query("COMMIT");
  await expect.poll(warnings, PATIENT).toBe("");
});

test("a table that pg_dump holds keeps nobody waiting, is named in health, and is dropped once it is free", async () => {
  const { opened, otherSession, tables, clock } = await newShard();
  const log = await opened();
  for (const segment of [1, 2]) await log.append(segment, 0, text("a"));
  const dump = await otherSession();
  await dump.query("BEGIN; LOCK TABLE journal_1_segment_1 IN ACCESS SHARE MODE");
  await log.drop(1);
  const later = async () => {
    clock.aheadMs += 61_000;
    await log.measure();
    return [...log.health().warnings, ...(await tables())].join();
  };
  await expect.poll(later, PATIENT).toContain("keeps 1 table of consumed messages from being dropped");
  await dump.query("COMMIT");
  await expect.poll(later, PATIENT).toBe("journal_1_segment_2");
});

test("F14: a database that has lost an append, a segment or a checkpoint is not written to again", async () => {
  const losses = [
    "DELETE FROM journal_1_segment_1 WHERE start = 8",
    "DROP TABLE journal_1_segment_1; UPDATE journals SET newest_segment = 0",
    "UPDATE journals SET checkpoint = 0",
    "UPDATE shards SET epoch = 0",
    "UPDATE journals SET opening = 'another, at the same epoch'",
    "DROP TABLE journals",
  ];
  for (const loss of losses) {
    const { opened, session } = await newShard();
    const relay = await Relay.to(postgres.port);
    const log = await opened(relay.port);
    await log.replaceCheckpoint(blocks("one"));
    for (const offset of [0, 8]) await log.append(1, offset, text("a"));
    await session.query(loss);
    relay.cut();
    await expect(log.append(1, 16, text("b")), loss).rejects.toMatchObject({ code: "STORE_ROLLED_BACK" });
    await expect(log.measure()).rejects.toMatchObject({ code: "STORE_ROLLED_BACK" });
  }
});

test("a full disk refuses an append for now, and shows as no room", async () => {
  const { opened, session } = await newShard();
  const log = await opened();
  await log.append(1, 0, text("a"));
  await session.query(`
    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
    CREATE TRIGGER no_room BEFORE INSERT ON journal_1_segment_1 EXECUTE FUNCTION no_room()`);
  await expect(log.append(1, 8, text("b"))).rejects.toMatchObject({ code: "STORE_FULL" });
  expect((await log.measure()).freeBytes).toBe(0);
  await session.query("DROP FUNCTION no_room CASCADE");
  await log.append(1, 8, text("b"));
  expect((await log.measure()).freeBytes).toBeGreaterThan(0);
});

test("an append that waits for the database fails once the log is abandoned", async () => {
  const { opened } = await newShard();
  const relay = await Relay.to(postgres.port);
  const log = await opened(relay.port);
  relay.isOpen = false;
  relay.cut();
  const appended = log.append(1, 0, text("a"));
  await expect.poll(() => log.health().outage, PATIENT).toContain("postgres://127.0.0.1");
  log.abandon();
  await expect(appended).rejects.toMatchObject({ code: "STORE_FAILED" });
});
