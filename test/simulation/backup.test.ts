// Backups of a running broker (O16).

import { expect, test } from "vitest";
import { BlockKind, encodeArchive } from "../../src/backup/archive.ts";
import { NO_FILES } from "../../src/backup/data-files.ts";
import { backUp, backupBlocks } from "../../src/backup/take.ts";
import { MemoryLog } from "../../src/store/memory-log.ts";
import { Row } from "../../src/store/row.ts";
import { readAtRest } from "../../src/store/salvage/inspect.ts";
import { backupOf, blocksOf, brokerFrom, collect, restoreInto } from "./backups.ts";
import { message } from "./messages.ts";
import { beginTransaction, bodiesOf, consumer, delayed, lettered, numbered, summary, withQueue } from "./scenes.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const SMALL_SEGMENTS = { store: { segmentSize: "64KiB", cacheSize: "8MiB" } };
const memoryLog = () => new MemoryLog({ usedBytes: 0, capacityBytes: 2 ** 30 });
const padded = (count: number, size: number) => Array.from({ length: count }, (_, i) => message(`${i}`.padEnd(size)));

test("a restore has the waiting and unsettled messages, marked redelivered, and not the consumed or transient", async () => {
  const large = Buffer.alloc(700_000, "large");
  const broker = await withQueue({}, [...lettered("abc"), message("gone", { durable: false }), message(large)]);
  await broker.send("q", message("urgent", { priority: 9 }), message("later", delayed(60_000)));
  const receiver = await consumer(broker, "q", 3);
  receiver.settle(receiver.messages[1], { kind: "accepted" });
  await broker.run();

  const restored = await brokerFrom(blocksOf(await backupOf(broker)));
  const messages = await restored.drain("q");
  expect(summary(messages.slice(0, -1))).toEqual(["urgent:1", "b:1", "c:1"]);
  expect(large.equals(messages.at(-1).body)).toBe(true);
  await restored.run(60_000);
  expect(bodiesOf(await restored.drain("q"))).toEqual(["later"]);
});

test("subscriptions come back, and a body that they share is in the backup once", async () => {
  const broker = await SimulatedBroker.start();
  const subscribe = (on: SimulatedBroker, name: string, credit: number) =>
    consumer(on, source("/topic/news", { durable: true }), credit, { containerId: name }, { name });
  for (const name of ["a", "b", "c"]) await subscribe(broker, name, 0);
  await broker.send("/topic/news", message("x".repeat(10_000)));

  const archive = await backupOf(broker);
  expect(archive.length).toBeLessThan(12_000);
  const restored = await brokerFrom(blocksOf(archive));
  for (const name of ["a", "b", "c"]) expect((await subscribe(restored, name, 9)).messages).toHaveLength(1);
});

test("a prepared transaction can be decided after a restore, and an open one has left no trace", async () => {
  const broker = await withQueue({}, lettered("ab"));
  for (const body of ["prepared", "open"]) {
    const receiver = await consumer(broker, "q", 1);
    const sender = receiver.session.sender("out");
    const transaction = await beginTransaction(broker, receiver.session);
    transaction.send(sender, message(body));
    transaction.accept(receiver, receiver.messages[0]);
    await broker.run();
  }
  await broker.clock.finish(new Promise((reply) => [...broker.core.router.transactions.open][0].prepare("xid", reply)));

  const restored = await brokerFrom(blocksOf(await backupOf(broker)));
  const admin = { name: "admin", admin: true };
  await restored.clock.finish(new Promise((reply) => restored.core.router.decide("xid", true, admin, reply)));
  expect([bodiesOf(await restored.drain("q")), bodiesOf(await restored.drain("out"))]).toEqual([["b"], ["prepared"]]);
});

test("a backup shows one moment: messages that move between queues while it is taken are each in one place", async () => {
  const count = 10_000;
  const broker = await withQueue({}, numbered(count), SMALL_SEGMENTS);
  await broker.send("out", message("first"));
  const { store, router } = broker.core;
  const [from, to] = ["q", "out"].map((name) => router.catalogue.find({ name, kind: "queue" }).queues[0]);
  const row = new Row();
  let moved = 0;
  let isMoving = true;
  // One atomic change in every turn, from both ends, so that some are ahead of the backup's walk and some behind it.
  const move = () => {
    if (!isMoving || moved === 400) return;
    const sequence = moved % 2 === 0 ? moved : count - moved;
    from.table.find(sequence, row);
    store.tables.add(to.table, row);
    from.table.find(sequence, row);
    store.tables.remove(from.table, row);
    moved++;
    broker.clock.nextTurn(move);
  };
  broker.clock.nextTurn(move);
  const archive = await backupOf(broker);
  isMoving = false;

  const restored = await brokerFrom(blocksOf(archive));
  const [left, arrived] = [await restored.drain("q"), await restored.drain("out")];
  expect(arrived.length).toBeGreaterThan(2);
  expect(bodiesOf([...left, ...arrived]).sort()).toEqual(["first", ...Array(count).keys()].map(String).sort());
});

test("a slow backup keeps the segments that it has yet to read, and gives them up when it ends or is abandoned", async () => {
  for (const ending of ["finished", "abandoned"]) {
    const broker = await withQueue({}, [], SMALL_SEGMENTS);
    for (let i = 0; i < 20; i++) await broker.send("q", ...padded(50, 2000));
    const chunks = backUp(broker.core.store, undefined);
    const { value: first } = await broker.clock.finish(chunks.next());
    await broker.drain("q");
    await broker.run(10_000);
    expect(broker.disk.usedBytes(/\.log$/)).toBeGreaterThan(2_000_000);

    if (ending === "abandoned") await chunks.return(undefined);
    else {
      const archive = Buffer.concat([first, await broker.clock.finish(collect(chunks))]);
      expect(await (await brokerFrom(blocksOf(archive))).drain("q")).toHaveLength(1000);
    }
    await broker.run(10_000);
    expect(broker.disk.usedBytes(/\.log$/), ending).toBeLessThan(700_000);
  }
});

test("a stop ends a backup with an error, and does not wait for it", async () => {
  const broker = await withQueue({}, lettered("a"));
  const chunks = backUp(broker.core.store, undefined);
  await broker.clock.finish(chunks.next());
  await broker.stop();
  await expect(broker.clock.finish(collect(chunks))).rejects.toThrow("closing");
  expect(broker.disk.openFiles).toBe(0);
});

test("a backup goes from one kind of log to another and back", async () => {
  const log = memoryLog();
  await restoreInto(log, blocksOf(await backupOf(await withQueue({}, numbered(300)))));
  const restored = await brokerFrom(backupBlocks(await readAtRest(log, await log.open()), NO_FILES));
  expect(bodiesOf(await restored.drain("q"))).toEqual([...Array(300).keys()].map(String));
});

test("a backup that is cut off anywhere, has any byte changed or goes on after its end is refused", async () => {
  const archive = await backupOf(await withQueue({}, lettered("ab")));
  const variants = [Buffer.concat([archive, Buffer.of(0)])];
  for (let at = 0; at < archive.length; at++) {
    variants.push(archive.subarray(0, at), Buffer.from(archive).fill(archive[at] ^ 1, at, at + 1));
  }
  for (const variant of variants) {
    const log = memoryLog();
    await expect(restoreInto(log, blocksOf(variant))).rejects.toMatchObject({ code: "BACKUP_INVALID" });
    expect((await log.open()).sizes.has(0)).toBe(false);
  }
});

test.each(["../users.json", "/etc/x", "a/../../x", "a\\..\\x", "journal/checkpoint", "broker.lock"])(
  "a backup that names the file %s is refused",
  async (name) => {
    async function* blocks() {
      yield { kind: BlockKind.manifest, content: Buffer.from(JSON.stringify({ files: [name] })) };
    }
    const archive = await collect(encodeArchive(blocks()));
    await expect(restoreInto(memoryLog(), blocksOf(archive))).rejects.toThrow("does not belong");
  },
);

test("a damaged message fails the backup, and not the broker", async () => {
  const broker = await withQueue({}, [message("precious")]);
  const path = "/journal/0000000001.log";
  const bytes = broker.disk.contentOf(path);
  const file = await broker.clock.finish(broker.disk.open(path, "write"));
  await broker.clock.finish(file.write([Buffer.from("X")], bytes.indexOf("precious")));
  await expect(backupOf(broker)).rejects.toThrow(`${path} has a damaged message`);
  expect(broker.failure).toBeUndefined();
});
