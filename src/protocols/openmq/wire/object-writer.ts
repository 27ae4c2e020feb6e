// Serializes values as Java does.

import { writeU32 } from "../../../base/bytes.ts";
import { type JavaOutput, type JavaPrimitive, LONGEST_TEXT, modifiedSize } from "./java-output.ts";
import { CLASSES, type ClassName, FIRST_HANDLE, STREAM_START, Tag } from "./serialization.ts";

export type JavaValue = JavaPrimitive | string | Uint8Array | null | Map<string, JavaValue>;

/** A load factor of 0.75, a threshold of 12 and 16 buckets. Java sizes the map anew as it reads. */
const MAP_START = Buffer.from("3f4000000000000c770800000010", "hex");

export class ObjectWriter {
  readonly #out: JavaOutput;
  readonly #classHandles = new Map<ClassName, number>();
  #nextHandle = FIRST_HANDLE;

  constructor(out: JavaOutput) {
    this.#out = out;
    out.u32(STREAM_START);
  }

  value(value: JavaValue): void {
    const out = this.#out;
    if (value === null) out.u8(Tag.null);
    else if (typeof value === "string") this.#string(value);
    else if (value instanceof Map) this.map(value, "table");
    else if (value instanceof Uint8Array) {
      this.#begin(Tag.array, "bytes");
      out.u32(value.length);
      out.append(value);
    } else {
      this.#begin(Tag.object, typeof value === "boolean" ? "boolean" : value.type);
      out.primitive(value);
    }
  }

  map(entries: Iterable<readonly [string, JavaValue]>, kind: "map" | "table" = "map"): void {
    const out = this.#out;
    this.#begin(Tag.object, kind);
    out.append(MAP_START);
    const countAt = out.length;
    let count = 0;
    out.u32(0);
    for (const [key, value] of entries) {
      this.#string(key);
      this.value(value);
      count++;
    }
    writeU32(out.bytes, countAt, count);
    out.u8(Tag.endOfBlock);
  }

  #string(text: string): void {
    const out = this.#out;
    const size = modifiedSize(text);
    out.u8(size > LONGEST_TEXT ? Tag.longString : Tag.string);
    if (size > LONGEST_TEXT) out.long(size);
    else out.u16(size);
    out.modified(text, size);
    this.#nextHandle++;
  }

  #begin(tag: number, name: ClassName): void {
    this.#out.u8(tag);
    this.#describe(name);
    this.#nextHandle++;
  }

  #describe(name: ClassName): void {
    const out = this.#out;
    const handle = this.#classHandles.get(name);
    if (handle !== undefined) {
      out.u8(Tag.reference);
      out.u32(handle);
      return;
    }
    const { descriptor, parent } = CLASSES.find((known) => known.name === name)!;
    this.#classHandles.set(name, this.#nextHandle++);
    out.u8(Tag.descriptor);
    out.append(descriptor);
    if (parent === undefined) out.u8(Tag.null);
    else this.#describe(parent);
  }
}
