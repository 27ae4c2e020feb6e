// Lets a message cross to a node once, however many subscribe to it there. Both ends of a pipe keep the latest shared
// bodies in a ring, and a record may end in a reference to one. Subscribers further apart than the ring each get their own.

import { crc32 } from "node:zlib";
import { malformed } from "../../../amqp/conditions.ts";
import { Descriptor } from "../../../amqp/descriptors.ts";
import { Reader } from "../../../amqp/reader.ts";
import { ByteBuffer } from "../../../base/byte-buffer.ts";
import { copyBytes, MIB, readU32 } from "../../../base/bytes.ts";

const RING_BYTES = 8 * MIB;
const SLOTS = 2 ** 15;
/** Below this a loop here is quicker than a call into zlib. */
const SHORT_BYTES = 256;

const reader = new Reader();

/** The sending end. */
export class SentBodies {
  /** Whether the last body that it placed was not there yet, and so must be sent. */
  wasNew = false;
  readonly #ring = Buffer.allocUnsafeSlow(RING_BYTES);
  /** By hash, how many bytes had gone round the ring before that body. */
  readonly #positions = new Float64Array(SLOTS).fill(Number.NEGATIVE_INFINITY);
  readonly #sizes = new Uint32Array(SLOTS);
  #written = 0;

  /** Where in the ring these bytes are, or are from now on. */
  place(bytes: Buffer, start: number, end: number): number {
    const size = end - start;
    const slot = hashOf(bytes, start, end) & (SLOTS - 1);
    const known = this.#positions[slot]!;
    const isKept = this.#sizes[slot] === size && this.#written - known <= RING_BYTES;
    this.wasNew = !isKept || !isSame(this.#ring, known % RING_BYTES, bytes, start, end);
    if (!this.wasNew) return known % RING_BYTES;
    const room = RING_BYTES - (this.#written % RING_BYTES);
    if (size > room) this.#written += room;
    const offset = this.#written % RING_BYTES;
    copyBytes(bytes, start, end, this.#ring, offset);
    this.#positions[slot] = this.#written;
    this.#sizes[slot] = size;
    this.#written += size;
    return offset;
  }
}

/** The receiving end. */
export class ReceivedBodies {
  /** The last record that it has made whole. */
  readonly record = new ByteBuffer();
  readonly #ring = Buffer.alloc(RING_BYTES);

  /** The record is an offset and a body. */
  keep(bytes: Buffer, start: number, end: number): void {
    const offset = readU32(bytes, start);
    if (offset + end - start - 4 > RING_BYTES) throw malformed("a body does not fit the ring");
    copyBytes(bytes, start + 4, end, this.#ring, offset);
  }

  /** The record ends in the offset and the size of a body, which takes their place. */
  expand(bytes: Buffer, start: number, end: number): ByteBuffer {
    const offset = readU32(bytes, end - 8);
    const bodyEnd = offset + readU32(bytes, end - 4);
    if (bodyEnd > RING_BYTES) throw malformed("a reference points outside the ring");
    this.record.length = 0;
    this.record.append(bytes, start, end - 8);
    this.record.append(this.#ring, offset, bodyEnd);
    return this.record;
  }
}

export function isWorthSharing(size: number): boolean {
  return size > 16 && size <= RING_BYTES / 4;
}

export function headerEnd(bytes: Buffer, start: number, end: number): number {
  if (reader.reset(bytes, start, end).descriptor() !== Descriptor.header) return start;
  reader.skip();
  return reader.position;
}

function hashOf(bytes: Buffer, start: number, end: number): number {
  if (end - start >= SHORT_BYTES) return crc32(bytes.subarray(start, end));
  let hash = 0;
  for (let at = start; at < end; at++) hash = Math.imul(hash ^ bytes[at]!, 0x01000193);
  return hash ^ (hash >>> 15);
}

function isSame(ring: Buffer, offset: number, bytes: Buffer, start: number, end: number): boolean {
  if (end - start >= SHORT_BYTES) return bytes.compare(ring, offset, offset + end - start, start, end) === 0;
  for (let at = start; at < end; at++) if (bytes[at] !== ring[offset + at - start]) return false;
  return true;
}
