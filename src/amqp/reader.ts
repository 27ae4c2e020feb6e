// Steps through AMQP encodings in place, without allocating.
// Invariant: nothing outside [position, end) is read, whatever sizes the input claims.

import { EMPTY, readU32 } from "../base/bytes.ts";
import { malformed, type ProtocolError } from "./conditions.ts";
import { descriptorOfSymbol, UNKNOWN_DESCRIPTOR } from "./descriptors.ts";
import {
  ARRAY8,
  BINARY8,
  BOOLEAN,
  DESCRIBED,
  FALSE,
  fixedWidth,
  LIST0,
  LIST8,
  MAP8,
  NULL,
  SMALL_UINT,
  SMALL_ULONG,
  SYMBOL8,
  TRUE,
  TYPE_OF_CODE,
  UBYTE,
  UINT,
  UINT0,
  ULONG,
  ULONG0,
  USHORT,
  WIDE,
} from "./format-codes.ts";

export const MAX_NESTING = 100;
/** Array items such as null take no bytes, so a tiny input could otherwise claim billions. */
const MAX_WEIGHTLESS_ITEMS = 65_536;
const LONGEST_DESCRIPTOR = 64;

/** By constructor: the size of the whole value if that is fixed, SHORT if one byte gives it, and otherwise 0. */
const SHORT = -1;
const SIMPLE_SIZES = Int8Array.from(TYPE_OF_CODE, (type, code) => {
  if (type === undefined || code === LIST0) return 0;
  return code < BINARY8 ? 1 + fixedWidth(code) : code <= SYMBOL8 ? SHORT : 0;
});

export class Reader {
  bytes: Buffer = EMPTY;
  position = 0;
  end = 0;
  #weightlessItems = 0;

  reset(bytes: Buffer, start = 0, end = bytes.length): this {
    this.bytes = bytes;
    this.position = start;
    this.end = end;
    this.#weightlessItems = 0;
    return this;
  }

  /** Steps over `size` bytes and returns where they start. */
  take(size: number): number {
    const start = this.position;
    if (size > this.end - start) throw malformed("a value is longer than the space that holds it");
    this.position = start + size;
    return start;
  }

  byte(): number {
    return this.bytes[this.take(1)]!;
  }

  /** Steps over a null, if that is what comes next. */
  skipNull(): boolean {
    if (this.byte() === NULL) return true;
    this.position--;
    return false;
  }

  /** The size or count field of a variable-width encoding. */
  size(code: number): number {
    return code & WIDE ? readU32(this.bytes, this.take(4)) : this.byte();
  }

  /** The number of bytes that follow a constructor and its size field. */
  width(code: number): number {
    if (TYPE_OF_CODE[code] === undefined) throw malformed(`0x${code.toString(16)} is not a type code`);
    return code < BINARY8 ? fixedWidth(code) : this.size(code);
  }

  /** A ubyte, ushort or uint; `absent` for null. */
  unsigned(absent: number): number {
    const code = this.byte();
    if (code === SMALL_UINT || code === UBYTE) return this.byte();
    if (code === UINT) return readU32(this.bytes, this.take(4));
    if (code === UINT0) return 0;
    if (code === NULL) return absent;
    if (code === USHORT) return this.bytes.readUInt16BE(this.take(2));
    throw this.unexpected("an unsigned number", code);
  }

  /** False for null. */
  boolean(): boolean {
    const code = this.byte();
    if (code === TRUE) return true;
    if (code === FALSE || code === NULL) return false;
    if (code === BOOLEAN) return this.byte() !== 0;
    throw this.unexpected("a boolean", code);
  }

  /** Reads the start of a described value and returns the descriptor's standard code. */
  descriptor(): number {
    const { bytes, position } = this;
    if (position + 3 > this.end || bytes[position] !== DESCRIBED || bytes[position + 1] !== SMALL_ULONG) {
      return this.#rareDescriptor();
    }
    this.position = position + 3;
    return bytes[position + 2]!;
  }

  #rareDescriptor(): number {
    const marker = this.byte();
    if (marker !== DESCRIBED) throw this.unexpected("a described value", marker);
    const code = this.byte();
    if (code === SMALL_ULONG) return this.byte();
    if (code !== ULONG && code !== ULONG0 && (code & ~WIDE) !== SYMBOL8) throw this.unexpected("a descriptor", code);
    const start = this.take(this.width(code));
    if (code === ULONG) return readU32(this.bytes, start) === 0 ? readU32(this.bytes, start + 4) : UNKNOWN_DESCRIPTOR;
    if (this.position - start > LONGEST_DESCRIPTOR) return UNKNOWN_DESCRIPTOR;
    return descriptorOfSymbol(this.bytes.toString("latin1", start, this.position));
  }

  /** Narrows `end` to the list that comes next and returns its count. The caller keeps the old `end` for `leave`. */
  enterList(): number {
    const code = this.byte();
    if (code !== LIST0 && (code & ~WIDE) !== LIST8) throw this.unexpected("a list", code);
    return this.enter(code);
  }

  /** As `enterList`, for any list, map or array whose constructor has been read. */
  enter(code: number): number {
    const start = this.take(code === LIST0 ? 0 : this.size(code));
    this.end = this.position;
    this.position = start;
    if (code === LIST0) return 0;
    const count = this.size(code);
    if ((code & ~WIDE) === MAP8 && count % 2 !== 0) throw malformed("a map has a key with no value");
    return count;
  }

  leave(outerEnd: number): void {
    this.position = this.end;
    this.end = outerEnd;
  }

  /** Steps over one value by its size, without looking inside it. */
  skip(): void {
    if (!this.#skipSimple()) this.take(this.width(this.undescribed(0)));
  }

  /** Steps over a value that holds no others, in one of the short forms that nearly all have. */
  #skipSimple(): boolean {
    const { bytes, position, end } = this;
    if (position + 2 > end) return false;
    const size = SIMPLE_SIZES[bytes[position]!]!;
    const next = position + (size === SHORT ? 2 + bytes[position + 1]! : size);
    if (size === 0 || next > end) return false;
    this.position = next;
    return true;
  }

  /** Steps over one value and checks everything inside it. Whatever passes can be decoded. */
  check(depth = 0): void {
    if (!this.#skipSimple()) this.#checkAny(depth);
  }

  #checkAny(depth: number): void {
    const code = this.byte();
    if (code !== DESCRIBED) {
      this.#checkContent(code, depth);
      return;
    }
    this.limitNesting(depth + 1);
    this.check(depth + 1);
    this.check(depth + 1);
  }

  /** Steps over any descriptors and returns the constructor that follows them. */
  undescribed(depth: number): number {
    let code = this.byte();
    for (let level = depth + 1; code === DESCRIBED; level++) {
      this.limitNesting(level);
      this.check(level);
      code = this.byte();
    }
    return code;
  }

  #checkContent(code: number, depth: number): void {
    if (code < LIST8 || TYPE_OF_CODE[code] === undefined) {
      this.take(this.width(code));
      return;
    }
    this.limitNesting(depth + 1);
    const outerEnd = this.end;
    const count = this.enter(code);
    if (code < ARRAY8) {
      for (let i = 0; i < count; i++) this.check(depth + 1);
    } else {
      const itemCode = this.undescribed(depth + 1);
      this.limitItems(itemCode, count);
      if (itemCode >= UBYTE) for (let i = 0; i < count; i++) this.#checkContent(itemCode, depth + 1);
    }
    this.leave(outerEnd);
  }

  limitNesting(depth: number): void {
    if (depth > MAX_NESTING) throw malformed(`values nest more than ${MAX_NESTING} deep`);
  }

  limitItems(itemCode: number, count: number): void {
    if (TYPE_OF_CODE[itemCode] === undefined) throw malformed(`0x${itemCode.toString(16)} is not a type code`);
    if (itemCode >= UBYTE) return;
    this.#weightlessItems += count;
    if (this.#weightlessItems > MAX_WEIGHTLESS_ITEMS) {
      throw malformed(`arrays hold more than ${MAX_WEIGHTLESS_ITEMS} empty items`);
    }
  }

  unexpected(wanted: string, code: number): ProtocolError {
    const found = code === DESCRIBED ? "described" : (TYPE_OF_CODE[code] ?? `0x${code.toString(16)}`);
    return malformed(`expected ${wanted} but found the type ${found}`);
  }
}
