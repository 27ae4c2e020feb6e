import fc from "fast-check";
import { expect, test } from "vitest";
import { Coverage } from "./coverage.ts";
import { Tally } from "./tally.ts";

const report = (kind, from: number, to: number, endsMessage = false) => ({
  kind,
  description: kind,
  data: Buffer.alloc(0),
  part: { sequenceNumber: 1, from, to, endsMessage, endsGroup: true },
});

function statusAfter(...reports) {
  const tally = new Tally({}, false);
  for (const each of reports) tally.add(each);
  return tally.status;
}

test("the gaps are exactly the numbers that no range covers", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(40), fc.nat(10))), (ranges) => {
      const coverage = Object.assign(new Coverage(), { end: 50 });
      const model = Array(50).fill("-");
      for (const [from, length] of ranges) {
        coverage.add(from, from + length);
        model.fill("x", from, from + length);
      }
      const gaps = Array.from(model.join("").matchAll(/-+/g), (gap) => ({
        from: gap.index,
        to: gap.index + gap[0].length,
      }));
      expect([coverage.gaps(), coverage.isComplete]).toEqual([gaps, gaps.length === 0]);
    }),
    { numRuns: 500 },
  );
});

test("R60: it is delivered only when every segment is, whatever the order and the repeats", () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.constantFrom("arrival", "delivery"), fc.nat(2)), { size: "medium" }), (events) => {
      const status = statusAfter(...events.map(([kind, i]) => report(kind, i * 10, i * 10 + 10, i === 2)));
      const consumed = new Set(events.filter(([kind]) => kind === "delivery").map(([, i]) => i));
      expect(status.state).toBe(consumed.size === 3 ? "delivered" : "waiting");
    }),
  );
});

test("a segment that died is no failure once a repeat of it is consumed, but a consumer's refusal is", () => {
  const [first, last] = [report("delivery", 0, 10), report("delivery", 10, 20, true)];
  expect(statusAfter(report("exception", 0, 10)).state).toBe("failed");
  expect(statusAfter(report("exception", 0, 10), first).state).toBe("waiting");
  expect(statusAfter(first, last, report("expiry", 0, 10)).state).toBe("delivered");
  expect(statusAfter(first, last, report("negative", 0, 10)).state).toBe("failed");
});
