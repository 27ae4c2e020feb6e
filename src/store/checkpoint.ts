// A checkpoint restates every stored row, so that a start need not replay the journal from its beginning.
// It is written in slices while the tables change, and replaying from its position makes it exact.
//
//   block = size, checksum (continuing that of the block before), content
//   file  = "WAYBILL\n", format version, block of salt and position, blocks of records, empty block

import { KIB, readU32, readU48, writeU32, writeU48 } from "../base/bytes.ts";
import { continueChecksum } from "../base/checksum.ts";
import { WaybillError } from "../base/errors.ts";
import { corruption, type Position } from "./batch-format.ts";
import { CHECKPOINT, type ReadableLog } from "./log.ts";
import { RecordWriter, replayRecords } from "./records.ts";
import { Row, RowFlag } from "./row.ts";
import type { Table } from "./table.ts";

export const FORMAT_VERSION = 1;
const SIGNATURE = Buffer.from("WAYBILL\n");
const PREAMBLE_BYTES = SIGNATURE.length + 4;
const BLOCK_PREFIX_BYTES = 8;
const START_BYTES = 18;
const BLOCK_BYTES = 256 * KIB;
const ROWS_PER_SLICE = 2048;

export interface CheckpointStart {
  readonly salt: number;
  /** Where replay begins. */
  readonly position: Position;
}

export interface CheckpointSource extends CheckpointStart {
  /** The declared tables at that position, and the next sequence of each. */
  readonly tables: readonly (readonly [Table, number])[];
  /** Lets other work run. */
  pause(): Promise<void>;
  /** Resolves once every change made so far is durable. */
  synced(): Promise<void>;
}

export async function* checkpointBlocks(source: CheckpointSource): AsyncGenerator<Uint8Array> {
  let checksum = 0;
  const block = (content: Buffer): Buffer => {
    const prefix = Buffer.alloc(BLOCK_PREFIX_BYTES);
    checksum = continueChecksum(checksum, content);
    writeU32(prefix, writeU32(prefix, 0, content.length), checksum);
    return prefix;
  };

  const head = encodeStart(source);
  yield Buffer.concat([preamble(), block(head), head]);
  for await (const records of restate(source)) yield* [block(records), records];
  // The slices may show half of a change. Replay completes it, but only if the journal has all of it.
  await source.synced();
  yield block(Buffer.alloc(0));
}

/** The records that would make these tables again, a block at a time. Each block is only borrowed. */
export async function* restate(source: Pick<CheckpointSource, "tables" | "pause">): AsyncGenerator<Buffer> {
  const records = new RecordWriter();
  const row = new Row();
  let visited = 0;
  for (const [table, bound] of source.tables) {
    records.createTable(table);
    records.deliveredMark(table);
    let next = 0;
    do {
      if (records.length >= BLOCK_BYTES) {
        yield records.view();
        records.length = 0;
      }
      if (++visited % ROWS_PER_SLICE === 0) await source.pause();
      if (table.dropped || !table.seek(next, row) || row.sequence >= bound) break;
      if (row.has(RowFlag.persistent)) records.putRow(table, row);
      next = row.sequence + 1;
    } while (next < bound);
  }
  if (records.length > 0) yield records.view();
  records.release();
}

/** The tables that the journal knows, each with its next sequence. */
export function declaredTables(tables: ReadonlyMap<number, Table>): CheckpointSource["tables"] {
  return [...tables.values()].filter((table) => table.declared).map((table) => [table, table.nextSequence]);
}

export async function readCheckpoint(
  log: ReadableLog,
  size: number,
  tables: Map<number, Table>,
): Promise<CheckpointStart> {
  let offset = 0;
  let blockOffset = 0;
  let checksum = 0;
  let buffer = Buffer.alloc(0);
  const damaged = () => corruption(log.describe(CHECKPOINT), `is damaged at offset ${blockOffset}`);
  const read = async (count: number): Promise<Buffer> => {
    if (count > size - offset) throw damaged();
    if (count > buffer.length) buffer = Buffer.allocUnsafeSlow(count + KIB);
    const bytes = buffer.subarray(0, count);
    if ((await log.read(CHECKPOINT, offset, bytes)) < count) throw damaged();
    offset += count;
    return bytes;
  };
  const readBlock = async (): Promise<Buffer> => {
    blockOffset = offset;
    const prefix = await read(BLOCK_PREFIX_BYTES);
    const expected = readU32(prefix, 4);
    const content = await read(readU32(prefix, 0));
    checksum = continueChecksum(checksum, content);
    if (checksum !== expected) throw damaged();
    return content;
  };

  const found = await read(PREAMBLE_BYTES);
  if (!found.equals(preamble())) {
    if (found.subarray(0, SIGNATURE.length).equals(SIGNATURE)) {
      refuseNewer(`${log.describe(CHECKPOINT)} has format version`, readU32(found, SIGNATURE.length), FORMAT_VERSION);
    }
    throw damaged();
  }
  const head = await readBlock();
  // Zeros pass for an empty first block, whose checksum is 0.
  if (head.length !== START_BYTES) throw damaged();
  const start = decodeStart(head);
  for (let records = await readBlock(); records.length > 0; records = await readBlock()) {
    if (!replayRecords(records, tables)) throw damaged();
  }
  return start;
}

/** `subject` is the beginning of the sentence, up to the version. */
export function refuseNewer(subject: string, version: number, newestKnown: number): void {
  if (version <= newestKnown) return;
  throw new WaybillError(
    "STORE_TOO_NEW",
    `${subject} ${version}, and this Waybill reads up to ${newestKnown}. ` +
      "Nothing was changed. Use the newer Waybill that wrote it.",
  );
}

/** What can be had of a damaged checkpoint. Where blocks of records are damaged or missing, the list has a hole. */
export function readCheckpointRemains(file: Buffer): { start?: CheckpointStart; blocks: (Buffer | undefined)[] } {
  const blocks: (Buffer | undefined)[] = [];
  let checksum = 0;
  for (let at = PREAMBLE_BYTES; at + BLOCK_PREFIX_BYTES <= file.length; ) {
    const start = at + BLOCK_PREFIX_BYTES;
    const content = file.subarray(start, start + readU32(file, at));
    const expected = readU32(file, at + 4);
    blocks.push(continueChecksum(checksum, content) === expected ? content : undefined);
    if (content.length === 0) break;
    checksum = expected;
    at = start + content.length;
  }
  const head = blocks.shift();
  if (blocks.at(-1)?.length !== 0) blocks.push(undefined);
  return head?.length === START_BYTES ? { start: decodeStart(head), blocks } : { blocks };
}

function preamble(): Buffer {
  return Buffer.concat([SIGNATURE, Buffer.of(0, 0, 0, FORMAT_VERSION)]);
}

function encodeStart({ salt, position }: CheckpointStart): Buffer {
  const bytes = Buffer.alloc(START_BYTES);
  writeU32(bytes, 0, salt);
  writeU32(bytes, 4, position.segment);
  writeU32(bytes, 8, position.offset);
  writeU48(bytes, 12, position.batch);
  return bytes;
}

function decodeStart(bytes: Buffer): CheckpointStart {
  return {
    salt: readU32(bytes, 0),
    position: { segment: readU32(bytes, 4), offset: readU32(bytes, 8), batch: readU48(bytes, 12) },
  };
}
