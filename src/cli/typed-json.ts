// AMQP values as plain JSON, with a tree of the same shape beside it that names each type JSON alone would not give back.
// Invariant: `fromJson(...toJson(value))` is the value again.

import {
  type AmqpArray,
  type AmqpMap,
  map,
  type Scalar,
  scalar,
  type TypeName,
  typeOf,
  uuidText,
  type Value,
} from "../amqp/values.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/**
 * A scalar's type; the types within a list or map, by index or key; or, for a compound that is written as a list,
 * what it is, the types within, and for an array its items' type and descriptors.
 */
export type Types = undefined | string | { [key: string]: Types } | [kind: string, within?: Types, ...rest: unknown[]];

const DEEPEST = 100;
const INTEGER_BITS: Record<string, number> = {
  ...{ byte: -8, short: -16, int: -32, long: -64, timestamp: -64 },
  ...{ ubyte: 8, ushort: 16, uint: 32, ulong: 64, char: 32 },
};
const DECIMAL_BYTES: Record<string, number> = { decimal32: 4, decimal64: 8, decimal128: 16 };
const UUID = /^[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}$/i;
const FLOAT = /^([+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?|NaN|-?Infinity)$/i;

export function toJson(value: Value): [Json, Types] {
  if (value === null || typeof value !== "object") return [value, undefined];
  if (value instanceof Uint8Array) return [toBase64(value), "binary"];
  if (Array.isArray(value)) return membersToJson(value.entries(), []);
  if (value.type === "map") return mapToJson(value);
  if (value.type === "array") return arrayToJson(value);
  if (value.type === "described") return listed("described", [value.descriptor, value.value]);
  const json = scalarToJson(value);
  return [json, typeof json === "number" && naturalType(json) === value.type ? undefined : value.type];
}

function membersToJson(members: Iterable<readonly [string | number, Value]>, into: object): [Json, Types] {
  let types: Record<string, Types> | undefined;
  for (const [key, member] of members) {
    const [json, type] = toJson(member);
    (into as Record<string, Json>)[key] = json;
    if (type === undefined) continue;
    types ??= Object.create(null);
    types![key] = type;
  }
  return [into as Json, types];
}

function mapToJson({ entries }: AmqpMap): [Json, Types] {
  const isObject = entries.every(([key]) => typeof key === "string") && new Map(entries).size === entries.length;
  if (!isObject) return listed("map", entries.flat());
  // With no prototype, `__proto__` is a key like any other.
  return membersToJson(entries as [string, Value][], Object.create(null));
}

function arrayToJson({ of, items, descriptors }: AmqpArray): [Json, Types] {
  return listed("array", items, of, ...(descriptors.length === 0 ? [] : toJson([...descriptors])));
}

function listed(kind: string, members: readonly Value[], ...rest: unknown[]): [Json, Types] {
  const [json, within] = membersToJson(members.entries(), []);
  return [json, [kind, within, ...rest]];
}

function scalarToJson({ type, value }: Scalar): Json {
  if (type === "uuid") return uuidText(value);
  if (value instanceof Uint8Array) return toBase64(value);
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value !== "number") return value;
  return Object.is(value, -0) ? "-0" : Number.isFinite(value) ? value : String(value);
}

function naturalType(number: number): "int" | "long" | "double" {
  return !Number.isInteger(number) ? "double" : (number | 0) === number ? "int" : "long";
}

export function fromJson(json: Json | undefined, types: Types | null, depth = 0): Value {
  if (json === undefined || json === null) return null;
  requireShallow(depth);
  if (typeof types === "string") return scalarFromJson(json, types);
  if (Array.isArray(types)) return compoundFromJson(fromJson(json, types[1], depth), types, depth);
  if (typeof json === "number") return scalarFromJson(json, naturalType(json));
  if (typeof json !== "object") return json;
  const member = (key: string | number, item: Json) =>
    fromJson(item, types && Object.hasOwn(types, key) ? types[key] : undefined, depth + 1);
  if (Array.isArray(json)) return json.map((item, index) => member(index, item));
  return map(Object.entries(json).map(([key, item]) => [key, member(key, item)]));
}

function compoundFromJson(items: Value, [kind, , of, ...described]: unknown[], depth: number): Value {
  if (Array.isArray(items)) {
    if (kind === "described" && items.length === 2) return { type: kind, descriptor: items[0]!, value: items[1]! };
    if (kind === "map" && items.length % 2 === 0) {
      return map(items.flatMap((key, i) => (i % 2 === 0 ? [[key, items[i + 1]!] as const] : [])));
    }
    const descriptors = fromJson((described[0] ?? []) as Json, described[1] as Types, depth + 1);
    if (kind === "array" && Array.isArray(descriptors) && items.every((item) => typeOf(item) === of)) {
      return { type: kind, of: of as TypeName, descriptors, items };
    }
  }
  throw invalid(`a value does not fit its type ${quote(String(kind))}. Correct or remove that type`);
}

/** Refuses what parsing may already have rounded. */
export function jsonTextOf(json: Json): string {
  const check = (part: Json, depth: number): void => {
    requireShallow(depth);
    if (typeof part === "object" && part !== null) for (const item of Object.values(part)) check(item, depth + 1);
    else if (typeof part === "number" && Math.abs(part) > Number.MAX_SAFE_INTEGER) {
      throw invalid(`the number ${part} is too large to keep exact. Give the body as a string, or use --lines`);
    }
  };
  check(json, 0);
  return JSON.stringify(json);
}

function requireShallow(depth: number): void {
  if (depth > DEEPEST) throw invalid(`values nest more than ${DEEPEST} deep. Flatten them`);
}

/** The value may also be given as text. */
export function scalarFromJson(json: Json, type: string): Value {
  // The commonest types are spared the way through text.
  if (type === "timestamp" && Number.isSafeInteger(json)) return scalar(type, BigInt(json as number));
  if (type === "int" && typeof json === "number" && json === (json | 0)) return scalar(type, json);
  const text = typeof json === "object" ? undefined : String(json);
  const value = text === undefined ? undefined : scalarFromText(text, type);
  if (typeof json === "number" && Object.hasOwn(INTEGER_BITS, type) && Math.abs(json) > Number.MAX_SAFE_INTEGER) {
    throw invalid(`the number ${json} is too large for JSON to keep exact. Write it in quotes, and give it a type`);
  }
  if (value !== undefined) return value;
  throw invalid(`${quote(text ?? JSON.stringify(json))} is not of the type ${type}. Correct the value or the type`);
}

function scalarFromText(text: string, type: string): Value | undefined {
  if (Object.hasOwn(INTEGER_BITS, type)) {
    if (!/^[+-]?\d{1,20}$/.test(text)) return undefined;
    const [whole, bits] = [BigInt(text), INTEGER_BITS[type]!];
    if (whole !== (bits < 0 ? BigInt.asIntN(-bits, whole) : BigInt.asUintN(bits, whole))) return undefined;
    return { type, value: Math.abs(bits) === 64 ? whole : Number(whole) } as Scalar;
  }
  if (Object.hasOwn(DECIMAL_BYTES, type)) {
    const value = fromBase64(text);
    return value?.length === DECIMAL_BYTES[type] ? ({ type, value } as Scalar) : undefined;
  }
  switch (type) {
    case "string":
      return text;
    case "symbol":
      return /^\p{ASCII}*$/u.test(text) ? scalar(type, text) : undefined;
    case "boolean":
      return /^(true|false)$/i.test(text) ? text.length === 4 : undefined;
    case "binary":
      return fromBase64(text);
    case "uuid":
      return UUID.test(text) ? scalar(type, Buffer.from(text.replaceAll("-", ""), "hex")) : undefined;
    case "float":
    case "double": {
      const value = type === "float" ? Math.fround(Number(text)) : Number(text);
      return FLOAT.test(text) && (Number.isFinite(value) || String(value) === text) ? scalar(type, value) : undefined;
    }
  }
  const common = "string, boolean, byte, short, int, long, float, double, binary, uuid or timestamp";
  throw invalid(`there is no type ${quote(type)}. Use one of AMQP's, such as ${common}`);
}

function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("base64");
}

/** Node by itself would skip whatever is not base64. */
function fromBase64(text: string): Buffer | undefined {
  const bytes = Buffer.from(text, "base64");
  return bytes.toString("base64") === text ? bytes : undefined;
}

/** The caller puts in front where the value was written. */
export function invalid(problemAndRemedy: string): WaybillError {
  return new WaybillError("MESSAGE_INVALID", `${problemAndRemedy}.`);
}
