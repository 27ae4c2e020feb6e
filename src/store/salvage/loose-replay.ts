// Replays all that can be read of a damaged store, and says what could not be.
// Where it must guess, it brings a consumed message back rather than lose a waiting one.

import { readU32 } from "../../base/bytes.ts";
import {
  alignUp,
  BATCH_HEADER_BYTES,
  BatchFormat,
  type BatchHeader,
  BODY_PREFIX_BYTES,
  type Position,
} from "../batch-format.ts";
import { readCheckpointRemains } from "../checkpoint.ts";
import { findFormat, isOfAnotherStore } from "../find-format.ts";
import { CHECKPOINT, type LogContents, type ReadableLog } from "../log.ts";
import { LogReader } from "../log-reader.ts";
import { SLAB_BYTES } from "../page-cache.ts";
import { replayRecords } from "../records.ts";
import { sizeOfBatch } from "../replay.ts";
import type { Table } from "../table.ts";
import { LooseTables } from "./loose-tables.ts";

type Place = Pick<Position, "segment" | "offset">;

/** A whole body in a batch whose records are lost, so that nothing says where it was going. */
export interface StrayBody extends Place {
  readonly size: number;
}

export interface LooselyReplayed {
  readonly format: BatchFormat;
  readonly tables: Map<number, Table>;
  readonly strays: StrayBody[];
  /** Each names a place and what is wrong there. */
  readonly damage: string[];
  /** Some records could not be read, so messages may be missing uncounted, and consumed ones may be back. */
  readonly lostRecords: boolean;
}

export class LooseReplay {
  readonly #log: ReadableLog;
  readonly #contents: LogContents;
  readonly #reader: LogReader;
  readonly #segments: number[];
  readonly #strays: StrayBody[] = [];
  readonly #damage: string[] = [];
  #format = new BatchFormat(0);

  constructor(log: ReadableLog, contents: LogContents) {
    this.#log = log;
    this.#contents = contents;
    this.#reader = new LogReader(log, contents.sizes);
    this.#segments = [...contents.sizes.keys()].filter((id) => id !== CHECKPOINT).sort((a, b) => a - b);
  }

  async run(): Promise<LooselyReplayed> {
    const size = this.#contents.sizes.get(CHECKPOINT);
    const found = await findFormat(this.#reader, this.#contents);
    const remains = readCheckpointRemains(await this.#reader.read(CHECKPOINT, 0, size ?? 0));
    const isForeign = remains.start !== undefined && isOfAnotherStore(new BatchFormat(remains.start.salt), found);
    const { start, blocks } = isForeign ? { start: undefined, blocks: [undefined] } : remains;
    const tables = new LooseTables();
    let hasHoles = false;
    for (const records of blocks) {
      if (records !== undefined && replayRecords(records, tables)) continue;
      tables.onHole();
      hasHoles = true;
    }
    this.#format = start === undefined ? found.format : new BatchFormat(start.salt);
    const from = start?.position ?? this.#startOfUnbrokenRun();
    if (hasHoles) {
      const problem = isForeign ? "belongs to another store" : "cannot be read in full";
      this.#report(CHECKPOINT, size === undefined ? "is missing" : problem);
      tables.fillHolesFrom(await this.#replayBefore(from));
    }
    await this.#replayFrom(from, tables);
    const lostRecords = this.#damage.length > 0;
    return { format: this.#format, tables: tables.settle(), strays: this.#strays, damage: this.#damage, lostRecords };
  }

  /** No segment after a checkpoint's position is ever dropped, so this is at or before it. */
  #startOfUnbrokenRun(): Place {
    const segment = this.#segments.findLast((id) => !this.#segments.includes(id - 1));
    return { segment: segment ?? 1, offset: 0 };
  }

  /** Holes are to be expected here, since the segments that nothing needed have been dropped. */
  async #replayBefore(end: Place): Promise<LooseTables> {
    const tables = new LooseTables();
    for (const segment of this.#segments.filter((id) => id <= end.segment)) {
      for await (const [place, header] of this.#batches({ segment, offset: 0 })) {
        if (segment === end.segment && place.offset >= end.offset) break;
        const records = await this.#recordsOf(place, header);
        if (records !== undefined) replayRecords(records, tables);
      }
    }
    return tables;
  }

  async #replayFrom(start: Place & { readonly batch?: number }, tables: LooseTables): Promise<void> {
    const last = Math.max(this.#contents.newest, this.#segments.at(-1) ?? 0, start.offset > 0 ? start.segment : 0);
    let expected = start.batch;
    /** Where batches may have stood since the last that was found. */
    let gaps: Place[] = [];
    for (let segment = start.segment; segment <= last; segment++) {
      if (!this.#contents.sizes.has(segment)) this.#report(segment, "is missing");
      const from = segment === start.segment ? start : { segment, offset: 0 };
      gaps.push(from);
      for await (const [place, header] of this.#batches(from)) {
        if (expected !== undefined && header.batch > expected) await this.#onLost(gaps, header.batch - expected);
        expected = header.batch + 1;
        gaps = [{ segment, offset: alignUp(place.offset + sizeOfBatch(header), this.#log.alignment) }];
        const records = await this.#recordsOf(place, header);
        if (records === undefined || !replayRecords(records, tables)) await this.#onLost([place], 1);
      }
    }
  }

  /** Without a torn last write, whose number the next start used again. */
  async *#batches(from: Place): AsyncGenerator<[Place, BatchHeader]> {
    const { segment } = from;
    const size = this.#contents.sizes.get(segment) ?? 0;
    const bound = await this.#firstBatchAfter(segment);
    for (let { offset } = from; offset < size; ) {
      const header = await this.#header(segment, offset);
      if (header !== undefined && header.batch < bound) yield [{ segment, offset }, header];
      offset = alignUp(offset + (header === undefined ? 1 : sizeOfBatch(header)), this.#log.alignment);
    }
  }

  async #firstBatchAfter(segment: number): Promise<number> {
    for (const later of this.#segments.filter((id) => id > segment)) {
      const header = await this.#header(later, 0);
      if (header !== undefined) return header.batch;
    }
    return Number.POSITIVE_INFINITY;
  }

  async #onLost(places: readonly Place[], batches: number): Promise<void> {
    const { segment, offset } = places[0]!;
    const writes = batches === 1 ? "1 write" : `${batches} writes`;
    this.#report(segment, `lacks ${writes} from offset ${offset} on`);
    for (const place of places) await this.#collectStrays(place);
  }

  /** Bodies follow their batch's header at once, and each has a checksum of its own. */
  async #collectStrays({ segment, offset: batchOffset }: Place): Promise<void> {
    if (await this.#isWhole({ segment, offset: batchOffset })) return;
    for (let offset = batchOffset + BATCH_HEADER_BYTES; ; ) {
      const size = readU32(await this.#reader.read(segment, offset, BODY_PREFIX_BYTES), 0);
      if (size === 0 || size > SLAB_BYTES) return;
      const bytes = await this.#reader.read(segment, offset, BODY_PREFIX_BYTES + size);
      if (!this.#format.bodyIsIntact(bytes, 0, size, segment, offset)) return;
      this.#strays.push({ segment, offset, size });
      offset += BODY_PREFIX_BYTES + size;
    }
  }

  async #isWhole(place: Place): Promise<boolean> {
    const header = await this.#header(place.segment, place.offset);
    return header !== undefined && (await this.#recordsOf(place, header)) !== undefined;
  }

  async #header(segment: number, offset: number): Promise<BatchHeader | undefined> {
    return this.#format.readHeader(await this.#reader.read(segment, offset, BATCH_HEADER_BYTES), segment, offset);
  }

  #recordsOf({ segment, offset }: Place, header: BatchHeader): Promise<Buffer | undefined> {
    return this.#format.readRecords(this.#reader, header, segment, offset);
  }

  #report(segment: number, problem: string): void {
    this.#damage.push(`${this.#log.describe(segment)} ${problem}`);
  }
}
