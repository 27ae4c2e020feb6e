// Any AMQP value, for property tests.

import fc from "fast-check";
import { map, scalar } from "../../src/amqp/values.ts";

const bytes = (length) => fc.uint8Array({ minLength: length, maxLength: length }).map((array) => Buffer.from(array));
const tagged = (type, values) => values.map((value) => scalar(type, value));
const signed = (bits) => fc.bigInt(-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n);
const unsigned = (bits) => fc.bigInt(0n, 2n ** bits - 1n);

const simple = {
  null: fc.constant(null),
  boolean: fc.boolean(),
  ubyte: tagged("ubyte", unsigned(8n).map(Number)),
  ushort: tagged("ushort", unsigned(16n).map(Number)),
  uint: tagged("uint", unsigned(32n).map(Number)),
  ulong: tagged("ulong", unsigned(64n)),
  byte: tagged("byte", signed(8n).map(Number)),
  short: tagged("short", signed(16n).map(Number)),
  int: tagged("int", signed(32n).map(Number)),
  long: tagged("long", signed(64n)),
  float: tagged("float", fc.float()),
  double: tagged("double", fc.double()),
  decimal32: tagged("decimal32", bytes(4)),
  decimal64: tagged("decimal64", bytes(8)),
  decimal128: tagged("decimal128", bytes(16)),
  char: tagged("char", fc.nat(0x10ffff)),
  timestamp: tagged("timestamp", signed(64n)),
  uuid: tagged("uuid", bytes(16)),
  binary: fc.uint8Array({ maxLength: 300, size: "max" }).map((array) => Buffer.from(array)),
  string: fc.string({ unit: "binary", maxLength: 100, size: "max" }),
  symbol: tagged("symbol", fc.string({ maxLength: 300 })),
};

export const { value: anyValue } = fc.letrec((tie) => {
  const few = (items) => fc.array(items, { maxLength: 4 });
  const arrayOf = ([of, items]) =>
    fc.record({
      type: fc.constant("array"),
      of: fc.constant(of),
      descriptors: fc.array(simple.ulong, { maxLength: 2 }),
      items: few(items),
    });
  return {
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(...Object.values(simple)),
      tie("list"),
      tie("map"),
      tie("array"),
      tie("described"),
    ),
    list: few(tie("value")),
    map: few(fc.tuple(tie("value"), tie("value"))).map(map),
    array: fc.oneof(
      { maxDepth: 3 },
      ...Object.entries({ ...simple, list: tie("list"), map: tie("map"), array: tie("array") }).map(arrayOf),
    ),
    described: fc.record({
      type: fc.constant("described"),
      descriptor: fc.oneof(simple.ulong, simple.symbol),
      value: tie("value"),
    }),
  };
});
