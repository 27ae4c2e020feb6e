import fc from "fast-check";
import rhea from "rhea";
import { expect, test } from "vitest";
import { anyValue } from "../../test/support/amqp-values.ts";
import { ProtocolError } from "./conditions.ts";
import { decodeValue } from "./decode.ts";
import { attach } from "./performatives.ts";
import { MAX_NESTING, Reader } from "./reader.ts";
import { map, scalar, symbol, type Value } from "./values.ts";
import { Writer } from "./writer.ts";

function encode(value: Value): Buffer {
  const writer = new Writer();
  writer.value(value);
  return writer.take();
}

const decode = (encoded: Buffer) => decodeValue(new Reader().reset(encoded));
const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
const walks = { decode: decodeValue, skip: (reader) => reader.skip(), check: (reader) => reader.check() };

const succeeds = (walk, input) => {
  try {
    walk(new Reader().reset(input));
    return true;
  } catch (error) {
    expect(error).toBeInstanceOf(ProtocolError);
    return false;
  }
};

test("every value survives a round trip, and each way of stepping over it ends in the same place", () => {
  fc.assert(
    fc.property(anyValue, (value) => {
      const encoded = encode(value);
      expect(decode(encoded)).toEqual(value);
      for (const walk of Object.values(walks)) {
        const reader = new Reader().reset(Buffer.concat([encoded, hex("ff ff")]));
        walk(reader);
        expect(reader.position).toBe(encoded.length);
      }
    }),
    { numRuns: 2000 },
  );
});

test("a value that is cut short anywhere is refused, though the bytes after the cut are there to be misread", () => {
  fc.assert(
    fc.property(anyValue, fc.nat(), (value, cut) => {
      const encoded = encode(value);
      for (const walk of Object.values(walks)) {
        expect(() => walk(new Reader().reset(encoded, 0, cut % encoded.length))).toThrow(ProtocolError);
      }
    }),
    { numRuns: 1000 },
  );
});

test("damaged input raises only a protocol error, and whatever passes the check also decodes", () => {
  fc.assert(
    fc.property(
      anyValue,
      fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 }),
      (value, changes) => {
        const input = encode(value);
        for (const [at, byte] of changes) input[at % input.length] = byte;
        succeeds(attach.readFields, input);
        expect(succeeds(walks.decode, input)).toBe(succeeds(walks.check, input));
      },
    ),
    { numRuns: 5000 },
  );
});

test.each([
  ["56 01", true],
  ["43", scalar("uint", 0)],
  ["70 00 00 00 07", scalar("uint", 7)],
  ["55 ff", scalar("long", -1n)],
  ["81 7f ff ff ff ff ff ff ff", scalar("long", 2n ** 63n - 1n)],
  ["b1 00 00 00 02 c3 a9", "é"],
  ["d0 00 00 00 05 00 00 00 01 40", [null]],
  ["e0 04 02 52 01 02", { type: "array", of: "uint", descriptors: [], items: [scalar("uint", 1), scalar("uint", 2)] }],
  ["e0 06 02 a3 01 61 01 62", { type: "array", of: "symbol", descriptors: [], items: [symbol("a"), symbol("b")] }],
])("the standard's encoding %s is read", (encoded, value) => {
  expect(decode(hex(encoded))).toEqual(value);
});

test("another implementation reads what is written here", () => {
  const value = [scalar("int", -70_000), "é".repeat(200), map([[symbol("k"), scalar("double", 1.5)]]), hex("00 ff")];
  const read = rhea.types.unwrap(new rhea.types.Reader(encode(value)).read());
  expect(read).toEqual([-70_000, "é".repeat(200), { k: 1.5 }, hex("00 ff")]);
});

test("nesting is allowed up to its limit", () => {
  const nested = (depth) => encode(Array.from({ length: depth }).reduce((inner) => [inner], null));
  expect(() => decode(nested(MAX_NESTING))).not.toThrow();
  expect(() => decode(nested(MAX_NESTING + 1))).toThrow(/nest more than 100 deep/);
});

test("descriptors count towards nesting in the check as they do in decoding", () => {
  const wrappers = [
    (inner) => [inner],
    (value) => ({ type: "described", descriptor: null, value }),
    (descriptor) => ({ type: "described", descriptor, value: null }),
    (inner) => ({ type: "array", of: "null", descriptors: [null, inner], items: [] }),
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...wrappers), { minLength: 40, maxLength: 110, size: "max" }), (chosen) => {
      const input = encode(chosen.reduce((inner, wrap) => wrap(inner), null));
      expect(succeeds(walks.check, input)).toBe(succeeds(walks.decode, input));
    }),
  );
});

test.each([
  ["billions of nulls in an array", hex("f0 00 00 00 05 ff ff ff ff 40"), /empty items/],
  [
    "many arrays of many nulls",
    Buffer.concat([hex("c0 1f 03"), ...new Array(3).fill(hex("f0 00 00 00 05 00 00 f0 00 40"))]),
    /empty items/,
  ],
  ["a list that claims billions of items", hex("d0 00 00 00 05 ff ff ff ff 40"), /longer than the space/],
  ["binary that claims 4 GiB", hex("b0 ff ff ff ff 00"), /longer than the space/],
  ["100,000 descriptors within descriptors", Buffer.alloc(100_000), /nest/],
  ["100,000 descriptors in a row", Buffer.alloc(200_000, hex("00 44")), /nest/],
])("F43: %s is refused", (_, input, reason) => {
  expect(() => decode(input)).toThrow(reason);
  expect(() => new Reader().reset(input).check()).toThrow(reason);
});

test("A15: a descriptor may be a symbol, one symbol may stand for several, and trailing fields may be missing", () => {
  const source = {
    type: "described",
    descriptor: symbol("amqp:source:list"),
    value: ["q", ...new Array(9).fill(null), symbol("queue")],
  };
  const frame = {
    type: "described",
    descriptor: symbol("amqp:attach:list"),
    value: ["name", scalar("uint", 3), true, null, null, source],
  };
  expect(attach.read(new Reader().reset(encode(frame)))).toEqual({
    kind: "attach",
    name: "name",
    handle: 3,
    isReceiver: true,
    source: { kind: "source", address: "q", capabilities: ["queue"] },
  });
});
