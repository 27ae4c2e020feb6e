// Encodes AMQP values, each in its shortest form.

import { ByteBuffer } from "../base/byte-buffer.ts";
import { writeU32 } from "../base/bytes.ts";
import {
  DESCRIBED,
  FALSE,
  FULL_CODES,
  fixedWidth,
  LIST0,
  NULL,
  SMALL_INT,
  SMALL_LONG,
  SMALL_UINT,
  SMALL_ULONG,
  TRUE,
  UINT,
  UINT0,
  ULONG0,
  WIDE,
} from "./format-codes.ts";
import { type AmqpArray, isTagged, type Scalar, typeOf, type Value } from "./values.ts";

const WIDE_COMPOUND_HEADER = 9;

export class Writer extends ByteBuffer {
  byte(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  u32(value: number): void {
    this.length = writeU32(this.reserve(4), this.length, value);
  }

  descriptor(code: number): void {
    this.byte(DESCRIBED);
    this.byte(SMALL_ULONG);
    this.byte(code);
  }

  uint(value: number): void {
    if (value === 0) {
      this.byte(UINT0);
    } else if (value < 256) {
      this.byte(SMALL_UINT);
      this.byte(value);
    } else {
      this.byte(UINT);
      this.u32(value);
    }
  }

  /** Starts a list, map or array. Write its items, then pass the result to `endCompound`. */
  beginCompound(type: "list" | "map" | "array"): number {
    const start = this.length;
    this.reserve(WIDE_COMPOUND_HEADER)[start] = FULL_CODES[type];
    this.length += WIDE_COMPOUND_HEADER;
    return start;
  }

  endCompound(start: number, count: number): void {
    const { bytes } = this;
    const items = start + WIDE_COMPOUND_HEADER;
    const size = this.length - items;
    if (count === 0 && bytes[start] === FULL_CODES.list) {
      bytes[start] = LIST0;
      this.length = start + 1;
    } else if (size < 255 && count < 256) {
      bytes[start]! &= ~WIDE;
      bytes[start + 1] = size + 1;
      bytes[start + 2] = count;
      bytes.copyWithin(start + 3, items, this.length);
      this.length = start + 3 + size;
    } else {
      writeU32(bytes, writeU32(bytes, start + 1, size + 4), count);
    }
  }

  value(value: Value): void {
    if (value === null) this.byte(NULL);
    else if (typeof value === "boolean") this.byte(value ? TRUE : FALSE);
    else if (typeof value === "string") this.#variable(FULL_CODES.string, value);
    else if (value instanceof Uint8Array) this.#variable(FULL_CODES.binary, value);
    else if (Array.isArray(value)) this.endCompound(this.beginCompound("list"), this.#items(value));
    else if (value.type === "map" || value.type === "array") {
      this.endCompound(this.beginCompound(value.type), this.#items(value));
    } else if (value.type === "described") {
      this.byte(DESCRIBED);
      this.value(value.descriptor);
      this.value(value.value);
    } else this.#scalar(value);
  }

  #scalar(scalar: Scalar): void {
    const { type, value } = scalar;
    if (type === "symbol") this.#variable(FULL_CODES.symbol, value);
    else if (type === "uint") this.uint(value);
    else if (type === "ulong" && value === 0n) this.byte(ULONG0);
    else if (type === "ulong" && value < 256n) this.#small(SMALL_ULONG, value);
    else if (type === "int" && value >= -128 && value < 128) this.#small(SMALL_INT, value);
    else if (type === "long" && value >= -128n && value < 128n) this.#small(SMALL_LONG, value);
    else {
      this.byte(FULL_CODES[type]);
      this.#fixed(scalar);
    }
  }

  #small(code: number, value: number | bigint): void {
    this.byte(code);
    this.byte(Number(value));
  }

  #fixed({ type, value }: Exclude<Scalar, { type: "symbol" }>): void {
    const width = fixedWidth(FULL_CODES[type]);
    const bytes = this.reserve(width);
    const at = this.length;
    if (value instanceof Uint8Array) {
      if (value.length !== width) throw new TypeError(`A ${type} has ${width} bytes, not ${value.length}.`);
      bytes.set(value, at);
    } else if (type === "ulong") bytes.writeBigUInt64BE(value, at);
    else if (typeof value === "bigint") bytes.writeBigInt64BE(value, at);
    else if (type === "float") bytes.writeFloatBE(value, at);
    else if (type === "double") bytes.writeDoubleBE(value, at);
    else if (type === "byte" || type === "short" || type === "int") bytes.writeIntBE(value, at, width);
    else bytes.writeUIntBE(value, at, width);
    this.length += width;
  }

  #variable(wideCode: number, value: string | Uint8Array): void {
    const size = Buffer.byteLength(value);
    if (size < 256) {
      this.#small(wideCode & ~WIDE, size);
    } else {
      this.byte(wideCode);
      this.u32(size);
    }
    this.#raw(value, size);
  }

  #raw(value: string | Uint8Array, size: number): void {
    if (typeof value !== "string") this.append(value);
    else this.length += this.reserve(size).write(value, this.length);
  }

  /** Writes what a compound holds and returns its count. */
  #items(compound: Value[] | Extract<Value, { type: "map" | "array" }>): number {
    if (!Array.isArray(compound) && compound.type === "array") return this.#arrayItems(compound);
    const items = Array.isArray(compound) ? compound : compound.entries.flat();
    for (const item of items) this.value(item);
    return items.length;
  }

  #arrayItems({ of, descriptors, items }: AmqpArray): number {
    for (const descriptor of descriptors) {
      this.byte(DESCRIBED);
      this.value(descriptor);
    }
    this.byte(FULL_CODES[of]);
    for (const item of items) {
      if (typeOf(item) !== of) throw new TypeError(`An array of ${of} cannot hold a ${typeOf(item)}.`);
      this.#arrayItem(item as Exclude<Value, { type: "described" }>);
    }
    return items.length;
  }

  /** Array items share one constructor, so each is written in the full form and without it. */
  #arrayItem(item: Exclude<Value, { type: "described" }>): void {
    const plain = isTagged(item) && item.type === "symbol" ? item.value : item;
    if (plain === null) return;
    if (typeof plain === "boolean") {
      this.byte(Number(plain));
    } else if (typeof plain === "string" || plain instanceof Uint8Array) {
      const size = Buffer.byteLength(plain);
      this.u32(size);
      this.#raw(plain, size);
    } else if (Array.isArray(plain) || plain.type === "map" || plain.type === "array") {
      const start = this.length;
      this.u32(0);
      this.u32(0);
      const count = this.#items(plain);
      writeU32(this.bytes, writeU32(this.bytes, start, this.length - start - 4), count);
    } else {
      this.#fixed(plain as Exclude<Scalar, { type: "symbol" }>);
    }
  }
}
