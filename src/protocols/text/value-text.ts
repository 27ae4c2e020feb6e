// AMQP values as text, for clients that have no AMQP types.

import { isTagged, type Scalar, uuidText, type Value } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";

const LAST_CODE_POINT = 0x10ffff;
const FLOAT_DIGITS = 9;

/** Binary is in hexadecimal, and anything that holds other values is JSON. */
export function headerText(value: Value): string {
  if (typeof value === "string") return value;
  if (value instanceof Uint8Array) return hex(value);
  if (!isTagged(value) || value.type === "map" || value.type === "array") return jsonText(value);
  return value.type === "described" ? headerText(value.value) : scalarText(value);
}

/** Integers keep all their digits. Binary is in base64, as is usual in JSON. */
export function jsonText(value: Value): string {
  if (Array.isArray(value)) return `[${value.map(jsonText).join(",")}]`;
  if (value instanceof Uint8Array) return `"${Buffer.from(value).toString("base64")}"`;
  if (!isTagged(value)) return JSON.stringify(value);
  switch (value.type) {
    case "described":
      return jsonText(value.value);
    case "array":
      return jsonText([...value.items]);
    case "map":
      return `{${value.entries.map(([key, item]) => `${JSON.stringify(keyText(key))}:${jsonText(item)}`).join(",")}}`;
    default: {
      const isNumber = typeof value.value === "bigint" || (value.type !== "char" && Number.isFinite(value.value));
      return isNumber ? scalarText(value) : JSON.stringify(scalarText(value));
    }
  }
}

/** A compound key is shown as its encoding. As JSON, each level of keys within keys would double its escapes. */
function keyText(key: Value): string {
  const isCompound = Array.isArray(key) || (isTagged(key) && ["map", "array", "described"].includes(key.type));
  if (!isCompound) return headerText(key);
  const encoded = new Writer();
  encoded.value(key);
  return hex(encoded.take());
}

function scalarText({ type, value }: Scalar): string {
  if (type === "char") return value > LAST_CODE_POINT ? "\ufffd" : String.fromCodePoint(value);
  if (type === "float") return String(shortestFloat(value));
  if (type === "uuid") return uuidText(value);
  return value instanceof Uint8Array ? hex(value) : String(value);
}

/** 0.1 rather than 0.10000000149011612. */
function shortestFloat(value: number): number {
  for (let digits = 1; digits <= FLOAT_DIGITS; digits++) {
    const rounded = Number(value.toPrecision(digits));
    if (Math.fround(rounded) === value) return rounded;
  }
  return value;
}

function hex(bytes: Uint8Array): string {
  return Buffer.from(bytes).toString("hex");
}
