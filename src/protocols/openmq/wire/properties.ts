// A packet's properties, which are a message's own or a request's parameters. Their values are AMQP's.

import { isTagged, numberOf, scalar, textOf, type Value } from "../../../amqp/values.ts";
import { writeU32 } from "../../../base/bytes.ts";
import { type JavaInput, malformed } from "./java-input.ts";
import { type JavaOutput, type JavaPrimitive, LONGEST_TEXT, modifiedSize } from "./java-output.ts";
import { ObjectWriter } from "./object-writer.ts";

const FORMAT = 1;
/** By their codes, from 1. */
const TYPES = ["boolean", "byte", "short", "int", "long", "float", "double", "string", "object"] as const;
const codeOf = (type: (typeof TYPES)[number]): number => TYPES.indexOf(type) + 1;

export type PropertyValue = Exclude<JavaPrimitive, { type: "char" }> | string;
/** Java casts what it reads, so each number must have its exact type. Undefined ones are left out. */
export type PropertyValues = Readonly<Record<string, PropertyValue | undefined>>;

export const int = (value: number) => scalar("int", value) as PropertyValue;
export const long = (value: number | bigint) => scalar("long", BigInt(value)) as PropertyValue;

export class Properties extends Map<string, Value> {
  text(name: string): string | undefined {
    return textOf(this.get(name));
  }

  number(name: string): number | undefined {
    return numberOf(this.get(name));
  }

  /** For the ids of another broker, which take all 64 bits. */
  long(name: string): bigint | undefined {
    const value = this.get(name);
    return isTagged(value) && value.type === "long" ? value.value : undefined;
  }

  isTrue(name: string): boolean {
    return this.get(name) === true;
  }
}

/** A serialized object is given as its bytes. */
export function readProperties(input: JavaInput): Properties {
  const properties = new Properties();
  if (input.position === input.end) return properties;
  if (input.u32() !== FORMAT) throw malformed("its properties are in an unknown format");
  for (let left = input.u32(); left > 0; left--) {
    const name = input.text();
    const type = TYPES[input.u16() - 1];
    if (type === undefined) throw malformed("a property has an unknown type");
    if (type === "object")
      properties.set(name, Buffer.from(input.bytes.subarray(input.take(input.u32()), input.position)));
    else properties.set(name, type === "string" ? input.text() : input.primitive(type));
  }
  return properties;
}

/** Writes nothing if there are none. A name that Java could not read, being empty or over 64 KiB, is left out. */
export function writeProperties(
  out: JavaOutput,
  entries: Iterable<readonly [string, PropertyValue | undefined]>,
): void {
  const start = out.length;
  let count = 0;
  out.u32(FORMAT);
  out.u32(0);
  for (const [name, value] of entries) {
    if (value === undefined || name === "" || !fits(name)) continue;
    count++;
    out.text(name);
    if (typeof value === "string") writeString(out, value);
    else {
      out.u16(codeOf(typeof value === "boolean" ? "boolean" : value.type));
      out.primitive(value);
    }
  }
  if (count === 0) out.length = start;
  else writeU32(out.bytes, start + 4, count);
}

function fits(text: string): boolean {
  return 3 * text.length <= LONGEST_TEXT || modifiedSize(text) <= LONGEST_TEXT;
}

/** One too long for its own type goes as a serialized object, which reaches the application as the same string. */
function writeString(out: JavaOutput, text: string): void {
  if (fits(text)) {
    out.u16(codeOf("string"));
    out.text(text);
    return;
  }
  out.u16(codeOf("object"));
  out.u32(0);
  const start = out.length;
  new ObjectWriter(out).value(text);
  writeU32(out.bytes, start - 4, out.length - start);
}
