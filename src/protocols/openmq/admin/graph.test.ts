import fc from "fast-check";
import { expect, test } from "vitest";
import { int, long } from "../wire/properties.ts";
import { readGraph } from "./graph-reader.ts";
import { type Graph, Instance, Table, writeGraph } from "./graph-writer.ts";
import { CONSUMER_INFO, DURABLE_INFO } from "./messages.ts";

const sampleWith = (text: string, count: number) =>
  writeGraph([
    new Table({ text, count: int(count), id: long(2n ** 62n), absent: undefined }),
    new Instance(DURABLE_INFO, { name: text, isActive: true, consumer: new Instance(CONSUMER_INFO, { type: 2 }) }),
  ]);

test("what is written is read back", () => {
  fc.assert(
    fc.property(fc.string({ unit: "binary" }), fc.integer(), (text, count) => {
      const table = new Map(Object.entries({ text, count, id: 2n ** 62n }));
      expect(readGraph(sampleWith(text, count))).toMatchObject([
        table,
        { name: text, isActive: true, consumer: { type: 2 } },
      ]);
    }),
  );
});

test("damaged bytes are read or refused, and never crash the reader", () => {
  const sound = sampleWith("orders", 7);
  const edits = fc.array(
    fc.tuple(fc.nat(sound.length - 1), fc.oneof(fc.nat(255), fc.integer({ min: 0x70, max: 0x7c }))),
  );
  fc.assert(
    fc.property(edits, (changes) => {
      const bytes = Buffer.from(sound);
      for (const [at, byte] of changes) bytes[at] = byte;
      try {
        readGraph(bytes);
      } catch (error) {
        expect(error).toMatchObject({ code: "PROTOCOL_VIOLATION" });
      }
    }),
    { numRuns: 1000 },
  );
});

test("nesting is bounded", () => {
  const nested = Array.from({ length: 40 }).reduce<Graph>((inner) => [inner], "core");
  expect(() => readGraph(writeGraph(nested))).toThrow(/nests more than 32 deep/);
});
