import fc from "fast-check";
import { expect, test } from "vitest";
import { Fifo } from "./fifo.ts";
import { MinHeap } from "./min-heap.ts";
import { SlidingMap } from "./sliding-map.ts";

/** Null adds an item; a number takes one out. */
const steps = fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 400, size: "max" });

test("a sliding map agrees with a Map, across the wrap of its keys", () => {
  fc.assert(
    fc.property(fc.constantFrom(0, 2 ** 31 - 20, 2 ** 32 - 20), steps, (firstKey, plan) => {
      const sliding = new SlidingMap();
      const model = new Map();
      let next = firstKey;
      for (const step of plan) {
        if (step === null) {
          model.set(next, { value: next / 3 });
          sliding.add(next, model.get(next), next / 3);
          next = (next + 1) >>> 0;
          continue;
        }
        const key = (next - (step % 7)) >>> 0;
        expect(sliding.take(key)).toBe(model.get(key));
        if (model.has(key)) expect(sliding.value).toBe(model.get(key).value);
        model.delete(key);
      }
      expect(sliding.keys(next)).toEqual([...model.keys()]);
    }),
  );
});

test("a heap gives up its smallest first, and a fifo its oldest", () => {
  fc.assert(
    fc.property(fc.array(fc.option(fc.nat(), { freq: 3 }), { maxLength: 400, size: "max" }), (plan) => {
      const [heap, fifo, sorted, arrived] = [new MinHeap(), new Fifo(), [], []];
      for (const item of plan) {
        if (item !== null) {
          for (const collection of [heap, fifo, sorted, arrived]) collection.push(item);
        } else if (sorted.length > 0) {
          expect(heap.top).toBe(sorted.sort((a, b) => a - b).shift());
          heap.pop();
          expect(fifo.shift()).toBe(arrived.shift());
        }
      }
      expect([heap.size, fifo.size]).toEqual([sorted.length, arrived.length]);
    }),
  );
});

test("a large heap goes by rank and then by item, and keeps that order when it is thinned", () => {
  const heap = new MinHeap();
  const entries = Array.from({ length: 20_000 }, (_, i) => [(i * 7919) % 50, (i * 104_729) % 20_000]);
  for (const [rank, item] of entries) heap.push(item, rank);
  heap.keepOnly((item) => item % 3 !== 0);
  const popped = [];
  for (; heap.size > 0; heap.pop()) popped.push([heap.topRank, heap.top]);
  expect(popped).toEqual(entries.filter(([, item]) => item % 3 !== 0).sort((a, b) => a[0] - b[0] || a[1] - b[1]));
});
