// A 64-bit hash of a message id, taken from its encoded bytes, so that no string is made for it.

import { readU32 } from "../../base/bytes.ts";

/** By the upper half of a format code: how many bytes of size precede the content, or else how long that is. */
const SIZE_BYTES = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 4, 1, 4, 1, 4];
const FIXED_BYTES = [0, 0, 0, 0, 0, 1, 2, 4, 8, 16];

/** The number 49 and the text "1" have the same bytes, and are different ids. */
export const IdKind = { text: 0, number: 1, uuid: 2, binary: 3 } as const;

const UUID_CATEGORY = 9;

export class IdHash {
  high = 0;
  low = 0;

  /** Of the content of the AMQP value that starts here, which has been checked. */
  readValue(bytes: Buffer, at: number): void {
    const category = bytes[at]! >> 4;
    const sizeBytes = SIZE_BYTES[category]!;
    const start = at + 1 + sizeBytes;
    const size = sizeBytes === 0 ? FIXED_BYTES[category]! : sizeBytes === 1 ? bytes[at + 1]! : readU32(bytes, at + 1);
    const fixedKind = category === UUID_CATEGORY ? IdKind.uuid : IdKind.number;
    const sizedKind = (bytes[at]! & 0x0f) === 0 ? IdKind.binary : IdKind.text;
    this.read(sizeBytes === 0 ? fixedKind : sizedKind, bytes, start, start + size);
  }

  read(kind: number, bytes: Buffer, start: number, end: number): this {
    let high = (end - start) ^ (kind << 28);
    let low = 0x2545f491 ^ (kind << 28);
    for (let at = start; at < end; ) {
      let word: number;
      if (at + 4 <= end) {
        word = bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24);
        at += 4;
      } else {
        word = bytes[at++]!;
      }
      high = Math.imul(high ^ word, 0x85ebca6b | 0);
      high ^= high >>> 15;
      low = Math.imul((low + word) | 0, 0xcc9e2d51 | 0);
      low ^= low >>> 13;
    }
    this.high = high;
    this.low = low;
    return this;
  }
}
