// Replays the journal from a checkpoint's position, and tells a torn last write from damage.
//
// One write is in flight at a time, so a later batch proves that all before it were written whole. Each start
// begins a new segment, whose first batch number says where the one before it really ended.

import { MIB, readU32 } from "../base/bytes.ts";
import {
  alignUp,
  BATCH_HEADER_BYTES,
  type BatchFormat,
  type BatchHeader,
  BODY_PREFIX_BYTES,
  corruption,
  type Position,
} from "./batch-format.ts";
import { findFormat, isOfAnotherStore } from "./find-format.ts";
import { CHECKPOINT, type LogContents, type ReadableLog } from "./log.ts";
import { LogReader } from "./log-reader.ts";
import { replayRecords } from "./records.ts";
import type { Table } from "./table.ts";

export interface Replayed {
  /** Where the next batch goes: the start of a new segment. */
  readonly next: Position;
  /** The remains of a last write that was not completed. */
  readonly torn: (Position & { readonly bytes: Buffer }) | undefined;
}

export class Replay {
  readonly #log: ReadableLog;
  readonly #contents: LogContents;
  readonly #format: BatchFormat;
  readonly #tables: Map<number, Table>;
  readonly #reader: LogReader;

  constructor(log: ReadableLog, contents: LogContents, format: BatchFormat, tables: Map<number, Table>) {
    this.#log = log;
    this.#contents = contents;
    this.#format = format;
    this.#tables = tables;
    this.#reader = new LogReader(log, contents.sizes);
  }

  async run(start: Position): Promise<Replayed> {
    const lastSegment = this.#requireSegmentsFrom(start);
    let position = start;
    for (let segment = start.segment + 1; segment <= lastSegment; segment++) {
      const first = await this.#header(segment, 0);
      if (first === undefined) continue;
      position = await this.#replayUntil(position, first.batch, false);
      if (position.batch !== first.batch) throw await this.#damage(position, segment);
      position = { segment, offset: 0, batch: first.batch };
    }
    position = await this.#replayUntil(position, Number.POSITIVE_INFINITY, true);
    if (
      position.batch === start.batch &&
      isOfAnotherStore(this.#format, await findFormat(this.#reader, this.#contents))
    )
      throw corruption(this.#log.describe(CHECKPOINT), "belongs to another store");
    if (await this.#hasBatchAfter(position, lastSegment)) throw await this.#damage(position, lastSegment + 1);

    const torn = await this.#remainsAt(position, lastSegment + 1);
    return {
      next: { segment: lastSegment + 1, offset: 0, batch: position.batch },
      torn: torn && { ...torn, bytes: await this.#copyOfRemains(torn) },
    };
  }

  /** For a journal that is being written: both places were given by it, and all before `end` is durable. */
  async runBetween(start: Position, end: Position): Promise<void> {
    let position = await this.#replayUntil(start, end.batch, false);
    for (let segment = start.segment + 1; segment <= end.segment; segment++) {
      position = await this.#replayUntil({ segment, offset: 0, batch: position.batch }, end.batch, false);
    }
    if (position.batch !== end.batch) throw await this.#damage(position, end.segment + 1);
  }

  /** Returns the last segment, or the one before `start` if the journal has not reached that yet. */
  #requireSegmentsFrom(start: Position): number {
    const { sizes, newest } = this.#contents;
    let last = Math.max(newest, start.offset > 0 ? start.segment : start.segment - 1);
    for (const segment of sizes.keys()) last = Math.max(last, segment);
    for (let segment = start.segment; segment <= last; segment++) {
      if (!sizes.has(segment)) throw corruption(this.#log.describe(segment), "is missing");
    }
    return last;
  }

  /** Stops at batch `bound`, or at the first that is not whole. */
  async #replayUntil(start: Position, bound: number, checkBodies: boolean): Promise<Position> {
    let position = start;
    while (position.batch < bound) {
      const { segment, offset, batch } = position;
      const header = await this.#header(segment, offset);
      if (header?.batch !== batch) break;
      const bodies = offset + BATCH_HEADER_BYTES;
      if (checkBodies && !(await this.#bodiesAreIntact(segment, bodies, header.bodyBytes))) break;
      const records = await this.#format.readRecords(this.#reader, header, segment, offset);
      if (records === undefined) break;
      if (!replayRecords(records, this.#tables)) {
        throw corruption(this.#log.describe(segment), `has a record that cannot be applied, at offset ${offset}`);
      }
      position = { segment, offset: alignUp(offset + sizeOfBatch(header), this.#log.alignment), batch: batch + 1 };
    }
    return position;
  }

  async #bodiesAreIntact(segment: number, offset: number, size: number): Promise<boolean> {
    const bytes = await this.#reader.read(segment, offset, size);
    for (let at = 0; at < size; ) {
      const bodySize = readU32(bytes, at);
      if (!this.#format.bodyIsIntact(bytes, at, bodySize, segment, offset + at)) return false;
      at += BODY_PREFIX_BYTES + bodySize;
    }
    return true;
  }

  async #hasBatchAfter(position: Position, lastSegment: number): Promise<boolean> {
    const { alignment } = this.#log;
    for (let segment = position.segment; segment <= lastSegment; segment++) {
      const size = this.#contents.sizes.get(segment)!;
      for (let offset = segment === position.segment ? position.offset : 0; offset < size; offset += MIB) {
        const bytes = await this.#reader.read(segment, offset, MIB + BATCH_HEADER_BYTES);
        for (let at = 0; at < Math.min(MIB, bytes.length); at += alignment) {
          const header = this.#format.readHeader(bytes.subarray(at), segment, offset + at);
          if (header !== undefined && header.batch > position.batch) return true;
        }
      }
    }
    return false;
  }

  /** Where the expected batch seems to have been begun: at `position`, or in a later segment before `bound`. */
  async #remainsAt(position: Position, bound: number): Promise<Position | undefined> {
    for (let segment = bound - 1; segment >= position.segment; segment--) {
      const candidate = segment === position.segment ? position : { ...position, segment, offset: 0 };
      const bytes = await this.#reader.read(segment, candidate.offset, BATCH_HEADER_BYTES);
      if (this.#format.resemblesHeader(bytes, candidate)) return candidate;
    }
    return undefined;
  }

  async #copyOfRemains({ segment, offset }: Position): Promise<Buffer> {
    const header = await this.#header(segment, offset);
    return Buffer.from(await this.#reader.read(segment, offset, header === undefined ? MIB : sizeOfBatch(header)));
  }

  async #damage(position: Position, bound: number): Promise<Error> {
    const { segment, offset } = (await this.#remainsAt(position, bound)) ?? position;
    return corruption(this.#log.describe(segment), `has a damaged batch at offset ${offset}, with later ones after it`);
  }

  async #header(segment: number, offset: number): Promise<BatchHeader | undefined> {
    return this.#format.readHeader(await this.#reader.read(segment, offset, BATCH_HEADER_BYTES), segment, offset);
  }
}

export function sizeOfBatch(header: BatchHeader): number {
  return BATCH_HEADER_BYTES + header.bodyBytes + header.recordBytes;
}
