// Turns AMQP encodings into values. What it returns shares no memory with the input.

import { BINARY8, BOOLEAN, DESCRIBED, TRUE, TYPE_OF_CODE } from "./format-codes.ts";
import type { Reader } from "./reader.ts";
import { type AmqpArray, map, scalar, type Value } from "./values.ts";

export function decodeValue(reader: Reader, depth = 0): Value {
  const code = reader.byte();
  if (code !== DESCRIBED) return decodeContent(reader, code, depth);
  reader.limitNesting(depth + 1);
  return { type: "described", descriptor: decodeValue(reader, depth + 1), value: decodeValue(reader, depth + 1) };
}

function decodeContent(reader: Reader, code: number, depth: number): Value {
  const type = TYPE_OF_CODE[code];
  if (type === "list" || type === "map" || type === "array") {
    reader.limitNesting(depth + 1);
    const outerEnd = reader.end;
    const count = reader.enter(code);
    const value = DECODE_ITEMS[type](reader, count, depth + 1);
    reader.leave(outerEnd);
    return value;
  }

  const { bytes } = reader;
  const width = reader.width(code);
  const at = reader.take(width);
  switch (type) {
    case "boolean":
      return code === BOOLEAN ? bytes[at] !== 0 : code === TRUE;
    case "ubyte":
    case "ushort":
    case "uint":
    case "char":
      return scalar(type, width === 0 ? 0 : bytes.readUIntBE(at, width));
    case "byte":
    case "short":
    case "int":
      return scalar(type, bytes.readIntBE(at, width));
    case "ulong":
      return scalar(type, width === 8 ? bytes.readBigUInt64BE(at) : BigInt(width === 0 ? 0 : bytes[at]!));
    case "long":
    case "timestamp":
      return scalar(type, width === 8 ? bytes.readBigInt64BE(at) : BigInt(bytes.readInt8(at)));
    case "float":
      return scalar(type, bytes.readFloatBE(at));
    case "double":
      return scalar(type, bytes.readDoubleBE(at));
    case "string":
      return bytes.toString("utf8", at, at + width);
    case "symbol":
      return scalar(type, bytes.toString("utf8", at, at + width));
    case "binary":
    case "decimal32":
    case "decimal64":
    case "decimal128":
    case "uuid": {
      const copy = Buffer.from(bytes.subarray(at, at + width));
      return code >= BINARY8 ? copy : scalar(type as "uuid", copy);
    }
    default:
      return null;
  }
}

// Each grows its result item by item, so a false count runs out of bytes before it costs memory.
const DECODE_ITEMS = {
  list(reader: Reader, count: number, depth: number): Value {
    const items: Value[] = [];
    while (items.length < count) items.push(decodeValue(reader, depth));
    return items;
  },
  map(reader: Reader, count: number, depth: number): Value {
    const entries: [Value, Value][] = [];
    while (entries.length * 2 < count) entries.push([decodeValue(reader, depth), decodeValue(reader, depth)]);
    return map(entries);
  },
  array(reader: Reader, count: number, depth: number): AmqpArray {
    const descriptors: Value[] = [];
    let code = reader.byte();
    for (; code === DESCRIBED; code = reader.byte()) {
      reader.limitNesting(depth + descriptors.length + 1);
      descriptors.push(decodeValue(reader, depth + descriptors.length + 1));
    }
    reader.limitItems(code, count);
    const items: Value[] = [];
    while (items.length < count) items.push(decodeContent(reader, code, depth));
    return { type: "array", of: TYPE_OF_CODE[code]!, descriptors, items };
  },
};
