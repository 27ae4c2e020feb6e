// The part of Java's object serialization that map and stream messages use: boxed primitives, strings, byte arrays
// and one HashMap, inside which the metrics have Hashtables. No other class is known here, and none is ever run.

import type { Primitive } from "./java-input.ts";

export const STREAM_START = 0xaced0005;
export const FIRST_HANDLE = 0x7e0000;
/** In one body, keys included. Each costs time and memory, however few bytes it has. */
export const MOST_VALUES = 1_000_000;

export const Tag = {
  null: 0x70,
  reference: 0x71,
  descriptor: 0x72,
  object: 0x73,
  string: 0x74,
  array: 0x75,
  block: 0x77,
  endOfBlock: 0x78,
  longString: 0x7c,
} as const;

export type ClassName = Primitive | "number" | "bytes" | "map" | "table";

export interface JavaClass {
  readonly name: ClassName;
  /** Everything between its descriptor's tag and its superclass, which is the same in every JVM. */
  readonly descriptor: Buffer;
  readonly parent: ClassName | undefined;
}

function javaClass(name: ClassName, javaName: string, uid: string, fields: string[], parent?: ClassName): JavaClass {
  const text = (letters: string) => [0, letters.length, ...Buffer.from(letters)];
  const flags = name === "map" || name === "table" ? 3 : 2;
  const described = fields.flatMap((field) => [field.charCodeAt(0), ...text(field.slice(2))]);
  const bytes = [...text(javaName), ...Buffer.from(uid, "hex"), flags, 0, fields.length, ...described, Tag.endOfBlock];
  return { name, descriptor: Buffer.from(bytes), parent };
}

export const CLASSES: readonly JavaClass[] = [
  javaClass("int", "java.lang.Integer", "12E2A0A4F7818738", ["I value"], "number"),
  javaClass("number", "java.lang.Number", "86AC951D0B94E08B", []),
  javaClass("map", "java.util.HashMap", "0507DAC1C31660D1", ["F loadFactor", "I threshold"]),
  javaClass("long", "java.lang.Long", "3B8BE490CC8F23DF", ["J value"], "number"),
  javaClass("double", "java.lang.Double", "80B3C24A296BFB04", ["D value"], "number"),
  javaClass("boolean", "java.lang.Boolean", "CD207280D59CFAEE", ["Z value"]),
  javaClass("float", "java.lang.Float", "DAEDC9A2DB3CF0EC", ["F value"], "number"),
  javaClass("short", "java.lang.Short", "684D37133460DA52", ["S value"], "number"),
  javaClass("byte", "java.lang.Byte", "9C4E6084EE50F51C", ["B value"], "number"),
  javaClass("char", "java.lang.Character", "348B47D96B1A2678", ["C value"]),
  javaClass("table", "java.util.Hashtable", "13BB0F25214AE4B8", ["F loadFactor", "I threshold"]),
  javaClass("bytes", "[B", "ACF317F8060854E0", []),
];
