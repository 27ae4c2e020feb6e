import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeValue } from "../../../amqp/decode.ts";
import { Reader } from "../../../amqp/reader.ts";
import { map, scalar } from "../../../amqp/values.ts";
import { Writer } from "../../../amqp/writer.ts";
import { WaybillError } from "../../../base/errors.ts";
import { JavaOutput } from "./java-output.ts";
import { ObjectReader } from "./object-reader.ts";
import { ObjectWriter } from "./object-writer.ts";
import { MOST_VALUES } from "./serialization.ts";

const hex = (text: string) =>
  Buffer.from(
    text
      .replace(
        /"(.*?)"/g,
        (_, word) => `${word.length.toString(16).padStart(4, "0")}${Buffer.from(word).toString("hex")}`,
      )
      .replace(/\s/g, ""),
    "hex",
  );
const INTEGER = '72 "java.lang.Integer" 12E2A0A4F7818738 02 0001 49 "value" 78';
const NUMBER = '72 "java.lang.Number" 86AC951D0B94E08B 02 0000 78';

const anyValue = fc.oneof(
  fc.constant(null),
  fc.boolean(),
  fc.string({ unit: "binary" }),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  fc.integer({ min: -128, max: 127 }).map((value) => scalar("byte", value)),
  fc.integer({ min: -999, max: 999 }).map((value) => scalar("short", value)),
  fc.nat(0xffff).map((value) => scalar("char", value)),
  fc.integer().map((value) => scalar("int", value)),
  fc.maxSafeInteger().map((value) => scalar("long", BigInt(value))),
  fc.float().map((value) => scalar("float", value)),
  fc.double().map((value) => scalar("double", value)),
);

function serialized(write: (objects: ObjectWriter) => void): Buffer {
  const out = new JavaOutput();
  write(new ObjectWriter(out));
  return out.take();
}

function read(body: Buffer, how: "copyStream" | "copyMap" = "copyStream", maxBytes = 1 << 24) {
  const out = new Writer();
  new ObjectReader(body, out, maxBytes)[how]();
  return decodeValue(new Reader().reset(out.take()));
}

test("streams and maps are read as they were written", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.string(), anyValue)), (entries) => {
      expect(
        read(
          serialized((objects) => objects.map(entries)),
          "copyMap",
        ),
      ).toEqual(map(entries));
      expect(read(serialized((objects) => entries.flat().map((value) => objects.value(value))))).toEqual(
        entries.flat(),
      );
    }),
  );
});

test("a back-reference repeats an earlier value", () => {
  const one = scalar("int", 1);
  expect(read(hex(`ACED0005 73 ${INTEGER} ${NUMBER} 70 00000001 71 007E0002 74 "a" 70`))).toEqual([
    one,
    one,
    "a",
    null,
  ]);
});

test("a damaged body gives values that can be decoded, or is refused", () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.nat(255), fc.integer({ min: 0x70, max: 0x7e }))), {
    minLength: 1,
  });
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.string(), anyValue)), damage, fc.boolean(), (entries, changes, isMap) => {
      const body = serialized((objects) =>
        isMap ? objects.map(entries) : entries.map(([, value]) => objects.value(value)),
      );
      for (const [at, value] of changes) body[at % body.length] = value;
      try {
        read(body, isMap ? "copyMap" : "copyStream");
      } catch (error) {
        expect(error).toBeInstanceOf(WaybillError);
      }
    }),
    { numRuns: 500 },
  );
});

test.each([
  ["another class", '73 72 "java.util.Date" 686A81014B597419 03 0000 78 70', /class that JMS does not allow/],
  ["a class that is its own superclass", `73 ${INTEGER} ${INTEGER}`, /class that JMS does not allow/],
  ["a reference to a class, as a value", `73 ${INTEGER} ${NUMBER} 70 00000001 71 007E0000`, /no earlier value/],
  ["a reference to nothing", "71 007E0005", /no earlier value/],
  ["a string longer than the body", "7C 7FFFFFFFFFFFFFFF", /longer than the space/],
  ["block data", "77 01 00", /does not begin a value/],
])("a stream with %s is refused", (_, content, reason) => {
  expect(() => read(hex(`ACED0005 ${content}`))).toThrow(reason);
});

test("a map inside a stream is refused", () => {
  expect(() => read(serialized((objects) => objects.map([])))).toThrow(/other than primitives/);
});

test("back-references cannot make a body larger than the limit", () => {
  const body = Buffer.concat([
    serialized((objects) => objects.value("x".repeat(70_000))),
    hex("71007E0000".repeat(100_000)),
  ]);
  expect(() => read(body, "copyStream", 1 << 20)).toThrow(/over the limit of 1048576/);
});

test("the number of values has a limit", () => {
  expect(() => read(Buffer.concat([hex("ACED0005"), Buffer.alloc(MOST_VALUES + 1, 0x70)]))).toThrow(
    /over 1000000 values/,
  );
});
