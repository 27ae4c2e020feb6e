// What a check finds in a damaged store, and what a salvage makes of it.

import { expect, test } from "vitest";
import { scalar } from "../../src/amqp/values.ts";
import { encodeArchive } from "../../src/backup/archive.ts";
import { NO_FILES } from "../../src/backup/data-files.ts";
import { examine } from "../../src/backup/examine.ts";
import { backupBlocks } from "../../src/backup/take.ts";
import { define } from "../../src/router/definitions.ts";
import { RecordWriter, replayRecords } from "../../src/store/records.ts";
import { Row, RowFlag } from "../../src/store/row.ts";
import { Table } from "../../src/store/table.ts";
import { blocksOf, brokerFrom, collect, journalOn } from "./backups.ts";
import { message } from "./messages.ts";
import { Random } from "./random.ts";
import { bodiesOf, consumer, settle } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { systemError } from "./simulated-disk.ts";

const CHECKPOINT = "/journal/checkpoint";
const segment = (id: number) => `/journal/${String(id).padStart(10, "0")}.log`;
const settings = { store: { segmentSize: "64KiB", cacheSize: "8MiB" } };

/** A stopped broker, with each message in a batch of its own. */
async function stoppedWith(...bodies: (string | Buffer)[]) {
  const broker = await SimulatedBroker.start({ settings });
  for (const [i, body] of bodies.entries()) await broker.send("q", message(body, { fields: { messageId: `id-${i}` } }));
  await broker.stop();
  return broker;
}

function spoil(broker: SimulatedBroker, path: string, at: number | string, length = 1): void {
  const bytes = Buffer.from(broker.disk.contentOf(path));
  const start = typeof at === "string" ? bytes.indexOf(at) : at;
  for (let i = start; i < start + length; i++) bytes[i] ^= 0x55;
  broker.disk.replace(path, bytes);
}

async function anotherCheckpoint(): Promise<Buffer> {
  const other = await SimulatedBroker.start({ settings, seed: 2 });
  await other.stop();
  return other.disk.contentOf(CHECKPOINT);
}

async function salvaged(broker: SimulatedBroker) {
  const log = journalOn(broker.disk);
  const [findings, sound] = await broker.clock.finish(log.open().then((contents) => examine(log, contents)));
  const archive = await broker.clock.finish(collect(encodeArchive(backupBlocks(sound, NO_FILES))));
  const mended = await brokerFrom(blocksOf(archive));
  const drain = async (queue: string) => bodiesOf(await mended.drain(queue));
  const rehomed = [];
  for (const { queue } of findings.rehomed) rehomed.push(...(await drain(queue)));
  return { findings, drain, rehomed };
}

/** Enough traffic for checkpoints, dropped segments and compaction. Returns what waits in each queue. */
async function worn() {
  const broker = await SimulatedBroker.start({ settings });
  const waiting = { a: [], b: [] };
  for (let round = 0; round < 30; round++) {
    const queue = round % 2 === 0 ? "a" : "b";
    waiting[queue].push(`kept ${round}`);
    await broker.send(queue, message(`kept ${round}`));
    await broker.send("passing", message("x".repeat(30_000)));
    await broker.drain("passing");
    if (round === 20) await broker.run(5000);
  }
  await broker.stop();
  expect(broker.disk.paths).not.toContain(segment(1));
  return { broker, waiting };
}

test("a sound store has no findings, and neither has one whose last write was torn", async () => {
  const { broker } = await worn();
  expect((await salvaged(broker)).findings).toMatchObject({ damage: [], lost: [], sound: { messages: 30 } });
  const killed = await SimulatedBroker.start();
  for (const body of ["kept", "torn"]) await killed.send("q", message(body));
  spoil(killed, segment(1), "torn");
  expect((await salvaged(killed)).findings).toMatchObject({ damage: [], sound: { messages: 1 } });
});

test("a damaged body costs that one message, which is named", async () => {
  const broker = await stoppedWith("first", "second", "third");
  spoil(broker, segment(1), "second");
  const { findings, drain } = await salvaged(broker);
  expect(findings).toMatchObject({
    damage: expect.arrayContaining([`${segment(1)} has damaged messages`]),
    lost: [{ from: 'queue "q"', messages: 1, ids: ["id-1"] }],
    lostRecords: false,
  });
  expect(await drain("q")).toEqual(["first", "third"]);
});

test("a damaged body that was consumed long ago costs nothing", async () => {
  const broker = await SimulatedBroker.start();
  await broker.send("q", message("consumed"), message("waiting"));
  await settle(broker, await consumer(broker, "q", 1), "consumed");
  await broker.stop();
  spoil(broker, segment(1), "consumed");
  const { findings, drain } = await salvaged(broker);
  expect(findings).toMatchObject({ damage: [expect.stringContaining("damaged batch")], lost: [], lostRecords: false });
  expect(await drain("q")).toEqual(["waiting"]);
});

test("a large message with a damaged piece is given up whole", async () => {
  const broker = await stoppedWith(Buffer.alloc(600_000, 1), Buffer.alloc(600_000, 2), "small");
  spoil(broker, segment(1), 100_000);
  const { findings, drain } = await salvaged(broker);
  expect(findings.lost).toMatchObject([{ messages: 1 }]);
  expect((await drain("q")).map((body) => body[0])).toEqual([2, "s"]);
});

test("the messages of a write whose header is damaged are kept in a queue of their own", async () => {
  const broker = await stoppedWith("first", "second", "third");
  spoil(broker, segment(1), 4096 + 10);
  const { findings, drain, rehomed } = await salvaged(broker);
  expect(findings).toMatchObject({
    damage: [`${segment(1)} lacks 1 write from offset 4096 on`],
    rehomed: [{ queue: "mq.salvaged.1", messages: 1 }],
    lostRecords: true,
  });
  expect([await drain("q"), rehomed]).toEqual([["first", "third"], ["second"]]);
});

test("a sector that the disk cannot read costs only what is in it", async () => {
  const broker = await stoppedWith("first", "second", "third");
  const open = broker.disk.open.bind(broker.disk);
  broker.disk.open = async (path, mode) => {
    const file = await open(path, mode);
    const isBad = (target, at) => path === segment(1) && at < 8192 && at + target.length > 4096;
    return {
      ...file,
      read: (target, at) => (isBad(target, at) ? Promise.reject(systemError("EIO")) : file.read(target, at)),
    };
  };
  const { findings, drain } = await salvaged(broker);
  expect(findings.lostRecords).toBe(true);
  expect(await drain("q")).toEqual(["first", "third"]);
});

test.each([
  ["is missing", (broker) => broker.disk.replace(CHECKPOINT)],
  ["has a damaged head", (broker) => spoil(broker, CHECKPOINT, 22)],
  ["has damaged records", (broker) => spoil(broker, CHECKPOINT, 60)],
  ["is cut short", (broker) => broker.disk.replace(CHECKPOINT, broker.disk.contentOf(CHECKPOINT).subarray(0, 100))],
])("when the checkpoint %s, the messages are found in the journal", async (_, damage) => {
  const { broker, waiting } = await worn();
  damage(broker);
  const { findings, drain, rehomed } = await salvaged(broker);
  expect(findings.damage[0]).toContain(CHECKPOINT);
  const found = [...(await drain("a")), ...(await drain("b")), ...rehomed];
  expect(found.filter((body) => body.startsWith("kept")).sort()).toEqual([...waiting.a, ...waiting.b].sort());
});

test.each([
  ["is zeros after its version", /is damaged/, async (own) => Buffer.from(own).fill(0, 12)],
  ["is that of a new store", /belongs to another store/, anotherCheckpoint],
])("a checkpoint that %s does not make a full store look empty", async (_, problem, replacement) => {
  const broker = await stoppedWith("first", "second");
  broker.disk.replace(CHECKPOINT, await replacement(broker.disk.contentOf(CHECKPOINT)));
  await expect(broker.restart("kill")).rejects.toMatchObject({
    code: "STORE_CORRUPT",
    message: expect.stringMatching(problem),
  });
  const { findings, drain } = await salvaged(broker);
  expect(findings.damage[0]).toContain(CHECKPOINT);
  expect(await drain("q")).toEqual(["first", "second"]);
});

test("whatever is damaged, the result starts, and a message goes missing only with a word of warning", async () => {
  const { broker, waiting } = await worn();
  const files = broker.disk.paths.filter((path) => /\.log$|checkpoint$/.test(path));
  const random = new Random(7);
  for (let trial = 0; trial < 60; trial++) {
    const path = files[random.below(files.length)];
    const whole = broker.disk.contentOf(path);
    if (trial % 6 === 0) broker.disk.replace(path);
    else
      spoil(broker, path, 4096 * random.below(path === CHECKPOINT ? 1 : 4) + random.below(120), 1 + random.below(40));
    const { findings, drain, rehomed } = await salvaged(broker);
    const [a, b] = [await drain("a"), await drain("b")];
    expect([a, b]).toEqual([
      waiting.a.filter((body) => a.includes(body)),
      waiting.b.filter((body) => b.includes(body)),
    ]);
    const found = new Set([...a, ...b, ...rehomed].filter((body) => body.startsWith("kept")));
    const reported = findings.lost.reduce((sum, { messages }) => sum + messages, 0);
    if (!findings.lostRecords) expect(found.size + reported, `${path}, trial ${trial}`).toBe(30);
    broker.disk.replace(path, whole);
  }
});

/** A stopped broker that has stored one more table, with a copy of the row of its one message. */
async function withTable(definition: string, change = (_row, _table) => {}) {
  const broker = await SimulatedBroker.start({ settings });
  await broker.send("q", message("kept"));
  const { tables } = broker.core.store;
  const row = new Row();
  [...tables.byId.values()].find((table) => table.definition === define({ type: "queue", name: "q" }))!.seek(0, row);
  const table = tables.create(definition, true);
  change(row, table);
  tables.add(table, row);
  await broker.run();
  await broker.stop();
  return broker;
}

test.each(["{not JSON", "null", '{"type":"queue"}'])("a table defined as %s is refused, and salvaged", async (text) => {
  const broker = await withTable(text);
  await expect(broker.restart("kill")).rejects.toMatchObject({ code: "STORE_CORRUPT" });
  expect(await salvaged(broker)).toMatchObject({
    findings: { damage: [expect.stringContaining("senseless definition")] },
    rehomed: ["kept"],
  });
});

test("a message whose pieces are said to be a queue is refused", async () => {
  const broker = await withTable(define({ type: "queue", name: "r" }), (row, table) =>
    Object.assign(row, { flags: row.flags | RowFlag.pieces, segment: table.id }),
  );
  await expect(broker.restart("kill")).rejects.toMatchObject({ code: "STORE_CORRUPT" });
});

test.each([
  ["is in the spill", { flags: 0 }],
  ["is in an impossible segment", { segment: 2 ** 31 }],
  ["is at an impossible offset", { offset: 2 ** 32 - 1 }],
  ["has an impossible size", { size: 2 ** 31 }],
])("a stored row that says its body %s is refused", (_, fault) => {
  const isApplied = (fields) => {
    const [records, table] = [new RecordWriter(), new Table(1, "", true)];
    records.putRow(table, Object.assign(new Row(), { segment: 1, flags: RowFlag.persistent }, fields));
    return replayRecords(records.take(), new Map([[1, table]]));
  };
  expect([isApplied({}), isApplied(fault)]).toEqual([true, false]);
});

test("a lost message is named by its id when that is a UUID", async () => {
  const broker = await SimulatedBroker.start({ settings });
  await broker.send("q", message("spoilt", { fields: { messageId: scalar("uuid", Buffer.alloc(16, 0xab)) } }));
  await broker.send("q", message("later"));
  await broker.stop();
  spoil(broker, segment(1), "spoilt");
  expect((await salvaged(broker)).findings.lost[0].ids).toEqual(["abababab-abab-abab-abab-abababababab"]);
});
