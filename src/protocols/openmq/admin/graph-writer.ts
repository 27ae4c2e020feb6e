// Writes the bodies of admin messages as serialized Java objects.

import { JavaOutput, LONGEST_TEXT, modifiedSize } from "../wire/java-output.ts";
import type { PropertyValue } from "../wire/properties.ts";
import { CLASSES, type ClassName, FIRST_HANDLE, STREAM_START, Tag } from "../wire/serialization.ts";

/** Java gives its default to any field that is not listed. Primitive fields must come first. */
export interface JavaType {
  readonly name: string;
  readonly uid: bigint;
  /** Each with its type as the JVM spells it, such as `I` or `Ljava/lang/String;`. */
  readonly fields: Readonly<Record<string, string>>;
  readonly writesItself?: true;
  readonly parent?: JavaType;
}

export class Instance {
  readonly type: JavaType;
  readonly values: Readonly<Record<string, Graph | number | undefined>>;

  constructor(type: JavaType, values: Instance["values"]) {
    this.type = type;
    this.values = values;
  }
}

/** Goes as a Hashtable, or as a direct subclass of that or of HashMap. What is undefined is left out. */
export class Table {
  readonly entries: [string, Graph][];
  readonly subclass: Instance | undefined;

  constructor(entries: Readonly<Record<string, Graph | undefined>>, subclass?: Instance) {
    this.entries = Object.entries(entries).filter((entry): entry is [string, Graph] => entry[1] !== undefined);
    this.subclass = subclass;
  }
}

/** An array goes as a Vector. */
export type Graph = PropertyValue | Instance | Table | readonly Graph[];

const OBJECTS: JavaType = { name: "[Ljava.lang.Object;", uid: 0x90ce589f1073296cn, fields: {} };
const VECTOR: JavaType = {
  name: "java.util.Vector",
  uid: 0xd9977d5b803baf01n,
  fields: { capacityIncrement: "I", elementCount: "I", elementData: "[Ljava/lang/Object;" },
  writesItself: true,
};
const HASHTABLE: JavaType = {
  name: "java.util.Hashtable",
  uid: 0x13bb0f25214ae4b8n,
  fields: { loadFactor: "F", threshold: "I" },
  writesItself: true,
};
export const HASH_MAP: JavaType = { ...HASHTABLE, name: "java.util.HashMap", uid: 0x0507dac1c31660d1n };
export const PROPERTIES = new Instance(
  { name: "java.util.Properties", uid: 0x3912d07a70363e98n, fields: {}, parent: HASHTABLE },
  {},
);
const LOAD_FACTOR = 0.75;
const [SERIALIZABLE, WRITES_ITSELF] = [2, 1];

export function writeGraph(graph: Graph): Buffer {
  const writer = new GraphWriter();
  writer.u32(STREAM_START);
  writer.value(graph);
  return writer.take();
}

class GraphWriter extends JavaOutput {
  readonly #described = new Map<JavaType | ClassName, number>();
  #nextHandle = FIRST_HANDLE;

  value(graph: Graph | undefined): void {
    if (graph === undefined) this.u8(Tag.null);
    else if (typeof graph === "string") this.#string(graph);
    else if (graph instanceof Instance) this.#instance(graph);
    else if (graph instanceof Table) this.#table(graph);
    else if (typeof graph === "boolean" || "type" in graph) {
      this.#begin(Tag.object, typeof graph === "boolean" ? "boolean" : graph.type);
      this.primitive(graph);
    } else this.#vector(graph);
  }

  #string(text: string): void {
    const size = modifiedSize(text);
    this.#nextHandle++;
    this.u8(size > LONGEST_TEXT ? Tag.longString : Tag.string);
    if (size > LONGEST_TEXT) this.long(size);
    else this.u16(size);
    this.modified(text, size);
  }

  #instance({ type, values }: Instance): void {
    this.#begin(Tag.object, type);
    this.#fields(type, values);
  }

  #fields({ parent, fields }: Pick<JavaType, "parent" | "fields">, values: Instance["values"]): void {
    if (parent) this.#fields(parent, values);
    for (const [name, code] of Object.entries(fields)) {
      const value = values[name];
      if (code === "Z") this.u8(Number(value === true));
      else if (code === "I") this.u32(Math.min(Number(value ?? 0), 2 ** 31 - 1));
      else if (code === "J") this.long(Number(value ?? 0));
      else this.value(value as Graph | undefined);
    }
  }

  #table({ entries, subclass }: Table): void {
    const buckets = 2 * entries.length + 1;
    this.#begin(Tag.object, subclass?.type ?? HASHTABLE);
    this.primitive({ type: "float", value: LOAD_FACTOR });
    this.u32(Math.floor(buckets * LOAD_FACTOR));
    this.u8(Tag.block);
    this.u8(8);
    this.u32(buckets);
    this.u32(entries.length);
    for (const [key, value] of entries) {
      this.value(key);
      this.value(value);
    }
    this.u8(Tag.endOfBlock);
    if (subclass) this.#fields({ fields: subclass.type.fields }, subclass.values);
  }

  #vector(items: readonly Graph[]): void {
    this.#begin(Tag.object, VECTOR);
    this.u32(0);
    this.u32(items.length);
    this.#begin(Tag.array, OBJECTS);
    this.u32(items.length);
    for (const item of items) this.value(item);
    this.u8(Tag.endOfBlock);
  }

  #begin(tag: number, type: JavaType | ClassName): void {
    this.u8(tag);
    this.#describe(type);
    this.#nextHandle++;
  }

  #describe(type: JavaType | ClassName | undefined): void {
    const handle = type && this.#described.get(type);
    this.u8(type === undefined ? Tag.null : handle === undefined ? Tag.descriptor : Tag.reference);
    if (handle !== undefined) this.u32(handle);
    if (type === undefined || handle !== undefined) return;
    this.#described.set(type, this.#nextHandle++);
    if (typeof type === "string") {
      const { descriptor, parent } = CLASSES.find(({ name }) => name === type)!;
      this.append(descriptor);
      this.#describe(parent);
      return;
    }
    const fields = Object.entries(type.fields);
    this.text(type.name);
    this.long(BigInt.asIntN(64, type.uid));
    this.u8(SERIALIZABLE | (type.writesItself ? WRITES_ITSELF : 0));
    this.u16(fields.length);
    for (const [name, code] of fields) {
      this.u8(code.charCodeAt(0));
      this.text(name);
      if (code.length > 1) this.#string(code);
    }
    this.u8(Tag.endOfBlock);
    this.#describe(type.parent);
  }
}
