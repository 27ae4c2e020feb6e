import fc from "fast-check";
import { expect, test } from "vitest";
import { Row, RowFlag } from "./row.ts";
import { Chunk } from "./row-chunk.ts";
import { RowIndex } from "./row-index.ts";

const step = fc.oneof(
  fc.record({ add: fc.integer({ min: 1, max: 700 }), gap: fc.constantFrom(1, 1, 3) }),
  fc.record({ from: fc.nat(), count: fc.nat(900), keepEvery: fc.constantFrom(2, 10, 1000) }),
);

test("F30: rows keep their order and fields through any removals, with sequences past 2^32", () => {
  fc.assert(
    fc.property(fc.constantFrom(0, 2 ** 32 - 300), fc.array(step, { maxLength: 14, size: "max" }), (first, steps) => {
      const index = Object.assign(new RowIndex(), { nextSequence: first });
      const row = new Row();
      let model = [];
      for (const { add = 0, gap, from = 0, count = 0, keepEvery } of steps) {
        for (let i = 0; i < add; i++) {
          const sequence = index.nextSequence + gap - 1;
          index.append(
            Object.assign(row, { sequence, size: sequence % 1000, failures: 3, priority: 9, expiresAt: sequence }),
          );
          model.push(sequence);
        }
        const start = from % (model.length + 1);
        const gone = new Set(model.slice(start, start + count).filter((_, i) => i % keepEvery !== 1));
        for (const sequence of gone) index.delete(sequence);
        expect([...gone].filter((sequence) => index.find(sequence, row))).toEqual([]);
        model = model.filter((sequence) => !gone.has(sequence));
      }
      const found = [];
      for (let next = 0; index.seek(next, row); next = row.sequence + 1) {
        const { sequence, size, failures, priority, expiresAt, flags } = row;
        const intact = size === sequence % 1000 && failures === 3 && priority === 9 && expiresAt === sequence;
        found.push(intact && flags === RowFlag.live ? sequence : "damaged");
      }
      expect(found).toEqual(model);
      expect(index.count).toBe(model.length);
      expect(model.filter((sequence) => !index.find(sequence, row))).toEqual([]);
    }),
  );
});

test("a chunk lets go of the key and note of a removed row, also of one that it has moved", () => {
  const [chunk, row] = [new Chunk(4), new Row()];
  for (const name of "abc") chunk.append(Object.assign(row, { key: { name }, note: { text: name } }));
  const held = () =>
    [0, 1, 2].map((slot) => {
      chunk.read(slot, row);
      return `${row.key?.name ?? ""}${row.note?.text ?? ""}`;
    });
  chunk.remove(0);
  expect(held()).toEqual(["", "bb", "cc"]);
  chunk.absorb(chunk);
  expect(held()).toEqual(["bb", "cc", ""]);
});
