// The layout of one write to the journal, and its checksums:
//
//   header | body, body, ... | records | zeros up to the log's alignment
//
// The header has a magic number, the segment, the batch number, the sizes of the next two parts, the records' checksum
// and its own. Numbers are big-endian and checksums CRC-32. The zeros keep a write off the blocks of an earlier one.
// Every checksum starts from the store's random salt and the place where the bytes belong. So neither what an
// earlier segment left in a reused file, nor a message that imitates a batch, can pass for the real thing.

import { EMPTY, readU32, readU48, view, writeU32, writeU48 } from "../base/bytes.ts";
import { continueChecksum } from "../base/checksum.ts";
import { WaybillError } from "../base/errors.ts";
import type { LogReader } from "./log-reader.ts";

export const BATCH_HEADER_BYTES = 32;
/** Each body is preceded by its size and its checksum, so that it can be read and checked by itself. */
export const BODY_PREFIX_BYTES = 8;
const MAGIC = 0x5742_4254;
const CRC_POLYNOMIAL = 0xedb8_8320;

/** Where a batch stands, or will. */
export interface Position {
  readonly segment: number;
  readonly offset: number;
  readonly batch: number;
}

export interface BatchHeader {
  readonly batch: number;
  readonly bodyBytes: number;
  readonly recordBytes: number;
  readonly recordsChecksum: number;
}

export class BatchFormat {
  readonly salt: number;

  constructor(salt: number) {
    this.salt = salt;
  }

  /** The format under which this header, the first of its segment, is valid. A CRC can be run backwards to its seed. */
  static fromFirstHeader(header: Buffer, segment: number): BatchFormat {
    let state = ~readU32(header, 28);
    for (let at = 27; at >= 0; at--) {
      for (let bit = 0; bit < 8; bit++) state = state < 0 ? ((state ^ CRC_POLYNOMIAL) << 1) | 1 : state << 1;
      state ^= header[at]!;
    }
    return new BatchFormat((~state ^ new BatchFormat(0).#checksum(EMPTY, segment, 0)) >>> 0);
  }

  /** The top bit of a salt is not used. */
  equals(other: BatchFormat): boolean {
    return this.#checksum(EMPTY, 0, 0) === other.#checksum(EMPTY, 0, 0);
  }

  writeHeader(bytes: Buffer, start: number, position: Position, bodyBytes: number, records: Uint8Array): void {
    let at = writeU32(bytes, start, MAGIC);
    at = writeU32(bytes, at, position.segment);
    at = writeU48(bytes, at, position.batch);
    at = bytes.writeUInt16BE(0, at);
    at = writeU32(bytes, at, bodyBytes);
    at = writeU32(bytes, at, records.length);
    at = writeU32(bytes, at, this.#checksum(records, position.segment, position.offset));
    writeU32(bytes, at, this.#checksum(view(bytes, start, at), position.segment, position.offset));
  }

  readHeader(bytes: Buffer, segment: number, offset: number): BatchHeader | undefined {
    if (bytes.length < BATCH_HEADER_BYTES || readU32(bytes, 0) !== MAGIC || readU32(bytes, 4) !== segment)
      return undefined;
    if (readU32(bytes, 28) !== this.#checksum(view(bytes, 0, 28), segment, offset)) return undefined;
    return {
      batch: readU48(bytes, 8),
      bodyBytes: readU32(bytes, 16),
      recordBytes: readU32(bytes, 20),
      recordsChecksum: readU32(bytes, 24),
    };
  }

  /** Tells the remains of the expected batch from zeros or leftovers. */
  resemblesHeader(bytes: Buffer, { segment, batch }: Position): boolean {
    const matches = [readU32(bytes, 0) === MAGIC, readU32(bytes, 4) === segment, readU48(bytes, 8) === batch];
    return matches.filter(Boolean).length >= 2;
  }

  /** Those of the batch at this place, if they are intact. They are valid until the reader's next read. */
  async readRecords(
    reader: LogReader,
    header: BatchHeader,
    segment: number,
    offset: number,
  ): Promise<Buffer | undefined> {
    const records = await reader.read(segment, offset + BATCH_HEADER_BYTES + header.bodyBytes, header.recordBytes);
    const isIntact =
      records.length === header.recordBytes && this.#checksum(records, segment, offset) === header.recordsChecksum;
    return isIntact ? records : undefined;
  }

  /** Fills in the checksums of the bodies in `bytes[start, end)`, which stand at `offset` in their segment. */
  sealBodies(bytes: Buffer, start: number, end: number, segment: number, offset: number): void {
    for (let at = start; at < end; ) {
      const next = at + BODY_PREFIX_BYTES + readU32(bytes, at);
      writeU32(bytes, at + 4, this.#checksum(view(bytes, at + BODY_PREFIX_BYTES, next), segment, offset + at - start));
      at = next;
    }
  }

  /** `at` is the body's prefix. */
  bodyIsIntact(bytes: Buffer, at: number, size: number, segment: number, offset: number): boolean {
    const start = at + BODY_PREFIX_BYTES;
    if (readU32(bytes, at) !== size || start + size > bytes.length) return false;
    return readU32(bytes, at + 4) === this.#checksum(view(bytes, start, start + size), segment, offset);
  }

  #checksum(bytes: Uint8Array, segment: number, offset: number): number {
    // Kept within 31 bits, which V8 passes without allocating.
    const seed = (this.salt ^ Math.imul(segment, 0x9e37_79b1) ^ offset) & 0x7fff_ffff;
    return continueChecksum(seed, bytes);
  }
}

export function alignUp(size: number, alignment: number): number {
  return Math.ceil(size / alignment) * alignment;
}

export function corruption(place: string, problem: string): WaybillError {
  return new WaybillError(
    "STORE_CORRUPT",
    `The store is damaged: ${place} ${problem}. Nothing was changed. Check the disk. Then restore a backup, or see what \`waybill store salvage\` would give up with \`waybill store check\`.`,
    { cause: `${place} ${problem}` },
  );
}
