// Reads what Java's DataOutput writes: big-endian numbers, and strings in modified UTF-8.
// Invariant: nothing outside [position, end) is read, whatever sizes the input claims.

import { scalar, type Value } from "../../../amqp/values.ts";
import { readU32 } from "../../../base/bytes.ts";
import { WaybillError } from "../../../base/errors.ts";

export type Primitive = "boolean" | "byte" | "short" | "int" | "long" | "float" | "double" | "char";

export function malformed(problem: string): WaybillError {
  return new WaybillError("PROTOCOL_VIOLATION", `An Open MQ packet is malformed: ${problem}. Check the client.`);
}

export class JavaInput {
  readonly bytes: Buffer;
  position: number;
  readonly end: number;

  constructor(bytes: Buffer, start = 0, end = bytes.length) {
    this.bytes = bytes;
    this.position = start;
    this.end = end;
  }

  /** Steps over `size` bytes and returns where they start. */
  take(size: number): number {
    const start = this.position;
    if (size > this.end - start) throw malformed("a value is longer than the space that holds it");
    this.position = start + size;
    return start;
  }

  u8(): number {
    return this.bytes[this.take(1)]!;
  }

  u16(): number {
    return readU16(this.bytes, this.take(2));
  }

  u32(): number {
    return readU32(this.bytes, this.take(4));
  }

  text(size = this.u16()): string {
    return decodeText(this.bytes, this.take(size), this.position);
  }

  primitive(type: Primitive): Value {
    const { bytes } = this;
    if (type === "boolean") return this.u8() !== 0;
    if (type === "byte") return scalar(type, bytes.readInt8(this.take(1)));
    if (type === "short") return scalar(type, bytes.readInt16BE(this.take(2)));
    if (type === "int") return scalar(type, this.u32() | 0);
    if (type === "long") return scalar(type, bytes.readBigInt64BE(this.take(8)));
    if (type === "float") return scalar(type, bytes.readFloatBE(this.take(4)));
    return type === "char" ? scalar(type, this.u16()) : scalar(type, bytes.readDoubleBE(this.take(8)));
  }
}

export function readU16(bytes: Uint8Array, at: number): number {
  return (bytes[at]! << 8) | bytes[at + 1]!;
}

/** Exact up to 53 bits, which is enough for times and for the ids that Waybill issues. */
export function readLong(bytes: Uint8Array, at: number): number {
  return (readU32(bytes, at) | 0) * 2 ** 32 + readU32(bytes, at + 4);
}

/** Modified UTF-8 spells NUL in two bytes, and each surrogate by itself. Standard UTF-8 is read too. */
export function decodeText(bytes: Buffer, start: number, end: number): string {
  const standard = bytes.toString("utf8", start, end);
  if (!standard.includes("\ufffd")) return standard;
  const units = Buffer.allocUnsafe(2 * (end - start));
  let size = 0;
  for (let at = start; at < end; ) {
    const first = bytes[at++]!;
    let more = Math.clz32(~first << 24) - 1;
    let code = more < 0 ? first : first & (0x3f >> more);
    const isLead = more !== 0 && more < 4;
    for (; more > 0 && at < end && (bytes[at]! & 0xc0) === 0x80; more--) code = (code << 6) | (bytes[at++]! & 0x3f);
    if (!isLead || more > 0 || code > 0x10ffff) code = 0xfffd;
    if (code > 0xffff) size += units.write(String.fromCodePoint(code), size, "utf16le");
    else size = units.writeUInt16LE(code, size);
  }
  return units.toString("utf16le", 0, size);
}
