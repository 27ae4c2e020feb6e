// Changes AMQP bytes value by value, so that they still decode.

import { decodeValue } from "../../src/amqp/decode.ts";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { LinkProperty } from "../../src/amqp/extensions.ts";
import { Reader } from "../../src/amqp/reader.ts";
import { map, scalar, symbol, type Value } from "../../src/amqp/values.ts";
import { Writer } from "../../src/amqp/writer.ts";
import type { Random } from "../simulation/random.ts";
import { described } from "../simulation/sources.ts";
import { anyNumber, changedBytes, changedText } from "./mutate.ts";
import { MESSAGE_WORDS } from "./words.ts";

export const AMQP_WORDS = [
  ...MESSAGE_WORDS,
  ...Object.values(LinkProperty),
  ...Object.keys(Descriptor).map((name) => `amqp:${name}:list`),
  ...`PLAIN ANONYMOUS EXTERNAL SCRAM-SHA-256 copy move never link-detach queue topic temporary-queue temporary-topic shared
    global txn-id jms-selector no-local sole-connection-for-container waybill:forwarding waybill:return-id waybill:return
    x-opt-delivery-time x-opt-delivery-delay x-opt-jms-msg-type x-opt-jms-dest x-opt-jms-reply-to x-opt-waybill-hops
    x-opt-waybill-former-body x-opt-waybill-reloaded x-opt-waybill-topic`.split(/\s+/),
];

const wide = (random: Random) => BigInt(anyNumber(random)) << random.pick([0n, 0n, 0n, 16n, 22n, 32n]);
const filled = (size: number) => (random: Random) => Buffer.alloc(size, random.below(256));
const fraction = (random: Random) => random.pick([0.5, -0, 1e30, Number.NaN, -Infinity, anyNumber(random)]);
const SCALARS = {
  ubyte: (random) => anyNumber(random) & 0xff,
  ushort: (random) => anyNumber(random) & 0xffff,
  uint: (random) => anyNumber(random) >>> 0,
  ulong: (random) => BigInt.asUintN(64, wide(random)),
  byte: (random) => (anyNumber(random) << 24) >> 24,
  short: (random) => (anyNumber(random) << 16) >> 16,
  int: (random) => anyNumber(random) | 0,
  long: (random) => BigInt.asIntN(64, wide(random)),
  timestamp: (random) => BigInt.asIntN(64, wide(random)),
  char: (random) => anyNumber(random) >>> 0,
  float: fraction,
  double: fraction,
  decimal32: filled(4),
  decimal64: filled(8),
  decimal128: filled(16),
  uuid: filled(16),
  symbol: (random) => changedText("", AMQP_WORDS, random),
};

export function anyScalar(random: Random, type = random.pick(Object.keys(SCALARS))): Value {
  return scalar(type, SCALARS[type](random));
}

function anyValue(random: Random): Value {
  const some = () => Array.from({ length: random.below(3) }, () => anyValue(random));
  if (random.chance(0.35)) return anyScalar(random);
  return random.pick([
    () => null,
    () => random.chance(0.5),
    () => SCALARS.symbol(random),
    () => SCALARS.symbol(random),
    () => Buffer.from(SCALARS.symbol(random)),
    some,
    () => map(some().map((value) => [SCALARS.symbol(random), value])),
    () => described(scalar("ulong", BigInt(Math.abs(random.pick(Object.values(Descriptor))))), some()),
    () => {
      const of = random.pick(Object.keys(SCALARS));
      return { type: "array", of, descriptors: some().slice(1), items: some().map(() => anyScalar(random, of)) };
    },
  ])();
}

function changed(value, random: Random): Value {
  if (value === null || random.chance(value.type === "described" || value.type === "map" ? 0.03 : 0.1))
    return anyValue(random);
  if (typeof value === "boolean") return !value;
  if (typeof value === "string") return changedText(value, AMQP_WORDS, random);
  if (value instanceof Uint8Array) return changedBytes(value, AMQP_WORDS, random);
  if (Array.isArray(value)) {
    const at = random.below(value.length + (random.chance(0.25) ? 6 : 0));
    const items = Array.from({ length: Math.max(value.length, at + 1) }, (_, i) => value[i] ?? null);
    return items.with(at, changed(items[at], random));
  }
  if (value.type === "described")
    return random.chance(0.95)
      ? { ...value, value: changed(value.value, random) }
      : { ...value, descriptor: random.chance(0.5) ? anyScalar(random, "symbol") : anyValue(random) };
  if (value.type === "map") {
    const at = random.below(value.entries.length);
    const [key = symbol(""), entry = null] = value.entries[at] ?? [];
    if (random.chance(0.55)) return map(value.entries.toSpliced(at, 1, [key, changed(entry, random)]));
    const added = [changed(key, random), random.chance(0.5) ? entry : anyValue(random)];
    return map(random.chance(0.8) ? [...value.entries, added] : value.entries.toSpliced(at, 1));
  }
  return value.type === "array" ? anyValue(random) : anyScalar(random, random.chance(0.8) ? value.type : undefined);
}

export function encodeValues(values: readonly Value[]): Buffer {
  const out = new Writer();
  for (const value of values) out.value(value);
  return out.take();
}

/** Changes one of a run of values, such as the sections of a message. */
export function reshapeValues(bytes: Buffer, random: Random): Buffer {
  const reader = new Reader().reset(bytes);
  const values: Value[] = [];
  while (reader.position < reader.end) values.push(decodeValue(reader));
  const at = random.below(values.length);
  return encodeValues(values.with(at, changed(values[at], random)));
}

export function repairFrame(frame: Buffer): Buffer {
  if (frame.length >= 8 && frame[0] === 0) frame.writeUInt32BE(frame.length);
  return frame;
}

export function reshapeFrame(frame: Buffer, random: Random): Buffer {
  return repairFrame(Buffer.concat([frame.subarray(0, 8), reshapeValues(frame.subarray(8), random)]));
}
