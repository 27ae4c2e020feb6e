import fc from "fast-check";
import { expect, test } from "vitest";
import { Parts } from "./parts.ts";

const LENGTH = 6;
const segments = fc.tuple(fc.nat(LENGTH - 1), fc.integer({ min: 1, max: 3 })).map(([offset, most]) => {
  const length = Math.min(most, LENGTH - offset);
  return { offset, length, isLast: offset + length === LENGTH, checksum: 0 };
});

test("whatever comes and goes, a message is complete just when every byte is there", () => {
  const steps = fc.array(fc.oneof(segments, fc.nat()), { maxLength: 40, size: "max" });
  const property = fc.property(steps, (list) => {
    const parts = new Parts(undefined);
    const present = [];
    for (const [sequence, step] of list.entries()) {
      if (typeof step !== "number") {
        present.push({ sequence, segment: step });
        parts.add(present.at(-1));
      } else if (present.length > 0) {
        parts.remove(present.splice(step % present.length, 1)[0]);
      }
      const covered = new Set(
        present.flatMap(({ segment }) => Array.from({ length: segment.length }, (_, i) => segment.offset + i)),
      );
      expect(parts.isComplete).toBe(covered.size === LENGTH);
    }
  });
  fc.assert(property, { numRuns: 500 });
});
