// The values of properties, maps and streams, between JavaScript and AMQP.

import { isTagged, scalar, uuidText, type Value } from "../amqp/values.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";

/** A number with the Java type that a consumer is to see. */
export type TypedValue =
  | { readonly type: "byte" | "short" | "int" | "float" | "double"; readonly value: number }
  | { readonly type: "long"; readonly value: number | bigint };

/** A whole number is sent as an int or, if it needs one, a long. A bigint is a long, and any other number a double. */
export type Primitive = string | boolean | number | bigint | Uint8Array | null | TypedValue;

const INTEGER_BITS = new Map(Object.entries({ byte: 8, short: 16, int: 32, long: 64 }));

export function toAmqp(value: Primitive, name: string | number): Value {
  if (typeof value === "string" || typeof value === "boolean" || value === null) return value;
  if (typeof value === "number") {
    if (Object.is(value | 0, value)) return scalar("int", value);
    return Number.isSafeInteger(value) && value !== 0 ? scalar("long", BigInt(value)) : scalar("double", value);
  }
  if (value instanceof Uint8Array) return value;
  const typed = typeof value === "bigint" ? fromTyped({ type: "long", value }) : value && fromTyped(value);
  if (typed !== undefined) return typed;
  const remedy =
    'Give a string, boolean, number, bigint, bytes or null, or a number in range such as { type: "short", value: 7 }.';
  throw new WaybillError("MESSAGE_INVALID", `The value of ${quote(String(name))} cannot be sent. ${remedy}`);
}

function fromTyped({ type, value }: TypedValue): Value | undefined {
  if (type === "float" || type === "double") return typeof value === "number" ? scalar(type, value) : undefined;
  const bits = INTEGER_BITS.get(type);
  if (bits === undefined || !(typeof value === "bigint" || Number.isSafeInteger(value))) return undefined;
  const whole = BigInt(value);
  if (BigInt.asIntN(bits, whole) !== whole) return undefined;
  return type === "long" ? scalar(type, whole) : scalar(type, Number(value));
}

/** A 64-bit integer is a number if that is exact, and otherwise a bigint. */
export function plain(value: Value): unknown {
  if (Array.isArray(value)) return value.map(plain);
  if (!isTagged(value)) return value;
  switch (value.type) {
    case "described":
      return plain(value.value);
    case "array":
      return value.items.map(plain);
    case "map":
      return recordOf(value, plain);
    case "char":
      return value.value <= 0x10ffff ? String.fromCodePoint(value.value) : value.value;
    case "uuid":
      return uuidText(value.value);
    default:
      return typeof value.value === "bigint" && Number.isSafeInteger(Number(value.value))
        ? Number(value.value)
        : value.value;
  }
}

/** As `plain`, but a number of a Java type keeps that type. */
export function typed(value: Value): unknown {
  const keeps = isTagged(value) && (INTEGER_BITS.has(value.type) || value.type === "float" || value.type === "double");
  return keeps ? value : plain(value);
}

/** `Object.fromEntries` defines each key, so that even `__proto__` stays data. */
export function recordOf(value: Value, convert: (value: Value) => unknown): Record<string, unknown> {
  if (!isTagged(value) || value.type !== "map") return {};
  return Object.fromEntries(value.entries.map(([key, entry]) => [keyOf(key), convert(entry)]));
}

function keyOf(key: Value): string {
  const shown = plain(key);
  if (typeof shown !== "object") return String(shown);
  return JSON.stringify(shown, (_, part) => (typeof part === "bigint" ? String(part) : part));
}
