// Reads the serialized Java objects of admin messages as plain data. No class is ever looked up or run.
// Invariant: time and memory follow the bytes, since nesting is bounded and a back-reference is never expanded.

import { isTagged } from "../../../amqp/values.ts";
import { JavaInput, malformed, type Primitive, readLong } from "../wire/java-input.ts";
import { FIRST_HANDLE, STREAM_START, Tag } from "../wire/serialization.ts";

/** A Vector is an array, any kind of table a Map, and any other object its fields. */
export type Plain = null | boolean | number | bigint | string | Buffer | Plain[] | Map<Plain, Plain> | Fields;
export interface Fields {
  [name: string]: Plain;
}

const DEEPEST = 32;
const LONGEST_LINEAGE = 8;
const LONG_BLOCK = 0x7a;
const WRITES_ITSELF = 1;
const TABLES = ["java.util.Hashtable", "java.util.HashMap"];
const PRIMITIVES = new Map(
  Object.entries<Primitive>({
    Z: "boolean",
    B: "byte",
    C: "char",
    S: "short",
    I: "int",
    J: "long",
    F: "float",
    D: "double",
  }),
);

class Descriptor {
  readonly fields: (readonly [code: string, name: string])[] = [];
  /** From the base class down to this one. Empty until it has been read whole. */
  lineage: Descriptor[] = [];
  name = "";
  flags = 0;
}

/** Throws a WaybillError if the bytes are malformed. An empty body is null. */
export function readGraph(body: Buffer): Plain {
  return body.length === 0 ? null : new GraphReader(body).value(0);
}

class GraphReader {
  readonly #input: JavaInput;
  readonly #handles: (Plain | Descriptor)[] = [];

  constructor(body: Buffer) {
    this.#input = new JavaInput(body);
    if (this.#input.u32() !== STREAM_START) throw malformed("its body is not serialized Java");
  }

  value(depth: number, tag = this.#input.u8()): Plain {
    const input = this.#input;
    if (depth > DEEPEST) throw malformed(`its body nests more than ${DEEPEST} deep`);
    if (tag === Tag.null) return null;
    if (tag === Tag.string) return this.#handled(() => input.text());
    if (tag === Tag.longString) return this.#handled(() => input.text(Math.abs(readLong(input.bytes, input.take(8)))));
    if (tag === Tag.object || tag === Tag.array) {
      const type = this.#descriptor(depth);
      if (type === undefined) throw malformed("an object has no class");
      return this.#handled(() => (tag === Tag.array ? this.#array(type, depth) : this.#object(type, depth)));
    }
    const earlier = tag === Tag.reference ? this.#handles[input.u32() - FIRST_HANDLE] : undefined;
    if (earlier === undefined || earlier instanceof Descriptor) throw malformed("its body holds an unknown value");
    return earlier;
  }

  /** An object that refers to itself finds null. */
  #handled(read: () => Plain): Plain {
    const handle = this.#handles.push(null) - 1;
    const value = read();
    this.#handles[handle] = value;
    return value;
  }

  #descriptor(depth: number): Descriptor | undefined {
    const input = this.#input;
    const tag = input.u8();
    if (tag === Tag.null) return undefined;
    if (tag !== Tag.descriptor || depth > DEEPEST) {
      const earlier = tag === Tag.reference ? this.#handles[input.u32() - FIRST_HANDLE] : undefined;
      if (earlier instanceof Descriptor && earlier.lineage.length > 0) return earlier;
      throw malformed("its body holds an unknown class");
    }
    const type = new Descriptor();
    this.#handles.push(type);
    type.name = input.text();
    input.take(8);
    type.flags = input.u8();
    for (let left = input.u16(); left > 0; left--) {
      const code = String.fromCharCode(input.u8());
      type.fields.push([code, input.text()]);
      if (!PRIMITIVES.has(code)) this.value(depth + 1);
    }
    this.#extras(depth);
    type.lineage = [...(this.#descriptor(depth + 1)?.lineage ?? []), type];
    if (type.lineage.length > LONGEST_LINEAGE) throw malformed("a class has too many superclasses");
    return type;
  }

  #array({ name }: Descriptor, depth: number): Plain {
    const input = this.#input;
    const length = input.u32();
    if (name === "[B") return input.bytes.subarray(input.take(length), input.position);
    const items: Plain[] = [];
    while (items.length < length) items.push(this.#field(name.charAt(1), depth));
    return items;
  }

  #object({ lineage }: Descriptor, depth: number): Plain {
    const fields: Fields = Object.create(null);
    let extras: Plain[] = [];
    for (const type of lineage) {
      for (const [code, name] of type.fields) fields[name] = this.#field(code, depth);
      if (type.flags & WRITES_ITSELF) extras = extras.concat(this.#extras(depth));
    }
    const base = lineage[0]!.name;
    if (TABLES.includes(base))
      return new Map(extras.flatMap((key, i) => (i % 2 ? [] : [[key, extras[i + 1] ?? null]])));
    const { elementData, elementCount, value } = fields;
    if (base === "java.util.Vector" && Array.isArray(elementData)) {
      elementData.length = Math.max(
        0,
        Math.min(elementData.length, typeof elementCount === "number" ? elementCount | 0 : 0),
      );
      return elementData;
    }
    return base.startsWith("java.lang.") && value !== undefined ? value : fields;
  }

  #field(code: string, depth: number): Plain {
    const type = PRIMITIVES.get(code);
    if (type === undefined) return this.value(depth + 1);
    const value = this.#input.primitive(type);
    return (isTagged(value) ? (value as { value: Plain }).value : value) as Plain;
  }

  /** The objects that a class writes beside its fields. */
  #extras(depth: number): Plain[] {
    const input = this.#input;
    const objects: Plain[] = [];
    for (let tag = input.u8(); tag !== Tag.endOfBlock; tag = input.u8()) {
      if (tag === Tag.block || tag === LONG_BLOCK) input.take(tag === Tag.block ? input.u8() : input.u32());
      else objects.push(this.value(depth + 1, tag));
    }
    return objects;
  }
}
