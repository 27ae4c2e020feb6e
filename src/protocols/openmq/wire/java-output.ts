// Writes what Java's DataInput reads.

import type { Scalar } from "../../../amqp/values.ts";
import { ByteBuffer } from "../../../base/byte-buffer.ts";
import { writeU32 } from "../../../base/bytes.ts";

export const LONGEST_TEXT = 0xffff;
const NEEDS_MODIFYING = /[\0\ud800-\udfff]/;

export type JavaPrimitive =
  boolean | Extract<Scalar, { type: "byte" | "short" | "int" | "long" | "float" | "double" | "char" }>;

export class JavaOutput extends ByteBuffer {
  u8(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  u16(value: number): void {
    const bytes = this.reserve(2);
    bytes[this.length++] = value >>> 8;
    bytes[this.length++] = value;
  }

  u32(value: number): void {
    this.length = writeU32(this.reserve(4), this.length, value);
  }

  long(value: number | bigint): void {
    this.length = writeLong(this.reserve(8), this.length, value);
  }

  /** For text of at most `LONGEST_TEXT` bytes. */
  text(text: string): void {
    const size = modifiedSize(text);
    this.u16(size);
    this.modified(text, size);
  }

  /** `size` is from `modifiedSize`. */
  modified(text: string, size: number): void {
    const bytes = this.reserve(size);
    if (!NEEDS_MODIFYING.test(text)) {
      this.length += bytes.write(text, this.length);
      return;
    }
    for (let i = 0; i < text.length; i++) {
      const unit = text.charCodeAt(i);
      const width = widthOf(unit);
      if (width === 3) bytes[this.length++] = 0xe0 | (unit >> 12);
      if (width > 1) bytes[this.length++] = (width === 2 ? 0xc0 : 0x80) | ((unit >> 6) & 0x3f);
      bytes[this.length++] = width === 1 ? unit : 0x80 | (unit & 0x3f);
    }
  }

  primitive(primitive: JavaPrimitive): void {
    if (typeof primitive === "boolean") {
      this.u8(Number(primitive));
      return;
    }
    const { type, value } = primitive;
    if (type === "long") this.long(value);
    else if (type === "int") this.u32(value);
    else if (type === "byte") this.u8(value);
    else if (type === "float") this.length = this.reserve(4).writeFloatBE(value, this.length);
    else if (type === "double") this.length = this.reserve(8).writeDoubleBE(value, this.length);
    else this.u16(value);
  }
}

export function writeLong(bytes: Buffer, at: number, value: number | bigint): number {
  if (typeof value === "bigint") return bytes.writeBigInt64BE(value, at);
  return writeU32(bytes, writeU32(bytes, at, Math.floor(value / 2 ** 32)), value);
}

/** In modified UTF-8. */
export function modifiedSize(text: string): number {
  if (!NEEDS_MODIFYING.test(text)) return Buffer.byteLength(text);
  let size = 0;
  for (let i = 0; i < text.length; i++) size += widthOf(text.charCodeAt(i));
  return size;
}

function widthOf(unit: number): number {
  return unit > 0x7ff ? 3 : unit > 0x7f || unit === 0 ? 2 : 1;
}
