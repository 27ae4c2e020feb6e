// The journal: files that are damaged as a disk would damage them, and records that are wrong under right checksums.

import assert from "node:assert";
import { crc32 } from "node:zlib";
import { examine } from "../../../src/backup/examine.ts";
import { MIB } from "../../../src/base/bytes.ts";
import { silentLogger } from "../../../src/base/logger.ts";
import { FoundTables } from "../../../src/router/definitions.ts";
import { alignUp, BATCH_HEADER_BYTES, BatchFormat } from "../../../src/store/batch-format.ts";
import { readCheckpointRemains } from "../../../src/store/checkpoint.ts";
import { CHECKPOINT } from "../../../src/store/log.ts";
import type { MemoryLog } from "../../../src/store/memory-log.ts";
import { sizeOfBatch } from "../../../src/store/replay.ts";
import { Store } from "../../../src/store/store.ts";
import { message } from "../../simulation/messages.ts";
import { pattern } from "../../simulation/mq.ts";
import { beginTransaction, bodiesOf, consumer, producer, settle } from "../../simulation/scenes.ts";
import { SimulatedClock } from "../../simulation/simulated-clock.ts";
import { source } from "../../simulation/sources.ts";
import { asRefusal, attempt, hashOf, type Input, type Target } from "../harness.ts";
import { MemoryBroker, newLog } from "../memory-broker.ts";
import { IN_PIECES, MESSAGES, MQ_SERIES } from "../samples.ts";

const REFUSALS = ["STORE_CORRUPT", "STORE_TOO_NEW"] as const;
const { alignment } = newLog();

/** The checkpoint, and then the segments from 1. */
async function filesOf(log: MemoryLog): Promise<Buffer[]> {
  const files: Buffer[] = [];
  for (const [id, size] of (await log.open()).sizes) {
    files[id] = Buffer.alloc(size);
    await log.read(id, 0, files[id]);
  }
  return files;
}

/** An empty file stands for one that is missing. */
async function logOf(files: Input): Promise<MemoryLog> {
  const log = newLog();
  for (const [id, file] of files.entries()) if (file.length > 0) await log.append(id, 0, [file]);
  return log;
}

function* batchesOf(files: Input) {
  const format = new BatchFormat(readCheckpointRemains(files[CHECKPOINT]).start!.salt);
  for (const [segment, file] of files.entries()) {
    for (let offset = 0; ; ) {
      const header = format.readHeader(file.subarray(offset), segment, offset);
      if (header === undefined) break;
      const bytes = file.subarray(offset, offset + sizeOfBatch(header));
      yield { segment, offset, bytes, records: bytes.subarray(bytes.length - header.recordBytes) };
      offset = alignUp(offset + bytes.length, alignment);
    }
  }
}

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

/** Three runs of a broker that are each ended by a crash, with what the queue held after each step. */
const history = once(async () => {
  const log = newLog();
  const truths: string[][] = [[]];
  for (let run = 0; run < 3; run++) {
    const broker = await MemoryBroker.start(log);
    for (const body of ["a", "b", "c"].map((letter) => `${letter}${run}`)) {
      await broker.send("q", message(body));
      truths.push([...truths.at(-1)!, body]);
    }
    await settle(broker, await consumer(broker, "q", 1), truths.at(-1)![0]);
    truths.push(truths.at(-1)!.slice(1));
    broker.core.crash();
  }
  const files = await filesOf(log);
  return { files, truths, last: [...batchesOf(files)].at(-1)! };
});

/** A store with every kind of record, and many kinds of table. */
const richFiles = once(async () => {
  const log = newLog();
  const broker = await MemoryBroker.start(log);
  await consumer(broker, source("/topic/t", { durable: true, selector: "n = 'a'" }), 0);
  await broker.send("/topic/t", MESSAGES[1]);
  for (const bytes of [...MESSAGES.slice(1, 4), ...MQ_SERIES.flat(), message(pattern(IN_PIECES))])
    await broker.send("q", bytes);
  const [sender, receiver] = [await producer(broker, "q"), await consumer(broker, "q", 2)];
  receiver.settle(receiver.messages[0]);
  const transaction = await beginTransaction(broker, sender.session);
  transaction.send(sender, MESSAGES[1]);
  await transaction.prepare("xid");
  broker.core.crash();
  return filesOf(log);
});

async function refusedUntouched(error: unknown, log: MemoryLog, files: Input): Promise<undefined> {
  asRefusal(error, ...REFUSALS);
  assert.deepEqual(await filesOf(log), await filesOf(await logOf(files)), "A store that was refused has changed.");
}

async function salvage(files: Input): Promise<void> {
  const log = await logOf(files);
  await examine(log, await log.open()).catch((error) => asRefusal(error, ...REFUSALS));
}

async function checkDamaged(input: Input): Promise<void> {
  const { truths, last } = await history();
  if (hashOf(input) % 2 === 0) await salvage(input);
  const log = await logOf(input);
  const broker = await MemoryBroker.start(log).catch((error) => refusedUntouched(error, log, input));
  if (broker === undefined) return;
  const bodies = bodiesOf((await consumer(broker, "q")).messages).join();
  // Only the end of a journal can be torn, so with that whole nothing may be missing.
  const hasEnd = input[last.segment]?.subarray(last.offset, last.offset + last.bytes.length).equals(last.bytes);
  const allowed = (hasEnd ? truths.slice(-1) : truths).map((truth) => truth.join());
  const isTrue = allowed.some((truth) => (broker.failure ? truth.startsWith(bodies) : truth === bodies));
  assert(isTrue, `The queue holds "${bodies}", and should hold one of: ${allowed.join(" | ")}`);
  if (broker.failure !== undefined) asRefusal(broker.failure, ...REFUSALS);
  await broker.stop();
}

/** The bodies stay where they were. The first `inCheckpoint` parts become a checkpoint, and the rest a new segment. */
function sealed(files: Input, parts: Input, inCheckpoint: number): Buffer[] {
  const segment = files.length;
  const start = Buffer.from(files[CHECKPOINT].subarray(20, 38));
  start.writeUInt32BE(segment, 4);
  let checksum = 0;
  const blocks = [start, ...parts.slice(0, inCheckpoint), Buffer.alloc(0)].flatMap((content) => {
    const prefix = Buffer.alloc(8);
    if (content.length > 0) checksum = crc32(content, checksum);
    prefix.writeUInt32BE(checksum, prefix.writeUInt32BE(content.length));
    return [prefix, content];
  });
  const format = new BatchFormat(start.readUInt32BE());
  let offset = 0;
  const batches = parts.slice(inCheckpoint).map((records, i) => {
    const batch = Buffer.alloc(alignUp(BATCH_HEADER_BYTES + records.length, alignment));
    format.writeHeader(batch, 0, { segment, offset, batch: i + 1 }, 0, records);
    records.copy(batch, BATCH_HEADER_BYTES);
    offset += batch.length;
    return batch;
  });
  return [Buffer.concat([files[CHECKPOINT].subarray(0, 12), ...blocks]), ...files.slice(1), Buffer.concat(batches)];
}

/** It stops at the store and the definitions of tables. What the router keeps in the notes of rows is trusted. */
async function checkResealed(input: Input): Promise<void> {
  const hash = hashOf(input);
  const files = sealed(await richFiles(), input, hash % (input.length + 1));
  if (hash % 4 === 0) await salvage(files);
  const log = await logOf(files);
  const clock = new SimulatedClock();
  const sizes = { segmentBytes: 8 * MIB, cacheBytes: 8 * MIB, memoryShare: () => 0, newSalt: () => 1 };
  const options = { ...sizes, log, spillLog: newLog(), clock, logger: silentLogger, onFailure: assert.ifError };
  const store = await Store.open(options).catch((error) => refusedUntouched(error, log, files));
  if (store === undefined) return;
  const owned = [...store.tables.byId.values()].filter(({ definition }) => definition !== "");
  attempt(() => new FoundTables(owned), ...REFUSALS);
  for (const table of owned) store.tables.drop(table);
  await clock.run(0);
  assert.equal(store.tables.rowCount, 0, "Rows outlive all the tables that could need them.");
  await clock.finish(store.close());
}

export const journal: Target = {
  files: /^src\/store\/(batch-format|find-format|records|recovery|replay|checkpoint|log-reader|body-walk|salvage\/)/,
  harnesses: {
    damaged: { seeds: async () => [(await history()).files], run: checkDamaged },
    resealed: {
      seeds: async () => [Array.from(batchesOf(await richFiles()), ({ records }) => records)],
      run: checkResealed,
    },
  },
};
