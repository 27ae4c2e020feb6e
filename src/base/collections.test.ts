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
