// AMQP values in JavaScript. A type with no exact JavaScript twin is tagged, so that nothing is lost in a round trip.

export interface Scalars {
  ubyte: number;
  ushort: number;
  uint: number;
  ulong: bigint;
  byte: number;
  short: number;
  int: number;
  long: bigint;
  float: number;
  double: number;
  decimal32: Uint8Array;
  decimal64: Uint8Array;
  decimal128: Uint8Array;
  /** A Unicode code point. */
  char: number;
  /** Milliseconds since the epoch. */
  timestamp: bigint;
  uuid: Uint8Array;
  symbol: string;
}

export type Scalar = { [T in keyof Scalars]: { readonly type: T; readonly value: Scalars[T] } }[keyof Scalars];

export type Entries = readonly (readonly [Value, Value])[];

export interface AmqpMap {
  readonly type: "map";
  readonly entries: Entries;
}

export interface Described {
  readonly type: "described";
  readonly descriptor: Value;
  readonly value: Value;
}

export type TypeName = keyof Scalars | "null" | "boolean" | "string" | "binary" | "list" | "map" | "array";

export interface AmqpArray {
  readonly type: "array";
  readonly of: TypeName;
  /** Descriptors that every item shares, outermost first. */
  readonly descriptors: readonly Value[];
  readonly items: readonly Value[];
}

type Tagged = Scalar | AmqpMap | AmqpArray | Described;

/** A JavaScript array is a list, and a Uint8Array is binary. */
export type Value = null | boolean | string | Uint8Array | Value[] | Tagged;

export function scalar<T extends keyof Scalars>(type: T, value: Scalars[T]): Scalar {
  return { type, value } as Scalar;
}

export function symbol(value: string): Scalar {
  return { type: "symbol", value };
}

export function map(entries: Entries): AmqpMap {
  return { type: "map", entries };
}

export function isTagged(value: Value | undefined): value is Tagged {
  return typeof value === "object" && value !== null && "type" in value;
}

export function typeOf(value: Value): TypeName | "described" {
  if (value === null) return "null";
  if (typeof value === "boolean") return "boolean";
  if (typeof value === "string") return "string";
  if (isTagged(value)) return value.type;
  return Array.isArray(value) ? "list" : "binary";
}

/** The text of a string or a symbol. */
export function textOf(value: Value | undefined): string | undefined {
  if (typeof value === "string") return value;
  return isTagged(value) && value.type === "symbol" ? value.value : undefined;
}

/** The nearest JavaScript number to any numeric value or timestamp. */
export function numberOf(value: Value | undefined): number | undefined {
  if (!isTagged(value) || !("value" in value)) return undefined;
  return typeof value.value === "number" || typeof value.value === "bigint" ? Number(value.value) : undefined;
}

export function uuidText(bytes: Uint8Array): string {
  return Buffer.from(bytes)
    .toString("hex")
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
