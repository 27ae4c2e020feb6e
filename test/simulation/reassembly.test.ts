// However its segments come, a message is given once it is all there, intact, and never before.

import fc from "fast-check";
import { expect, test } from "vitest";
import { fieldsOf, mqMessage, pattern } from "./mq.ts";
import { consumer, depth, producer, withQueue } from "./scenes.ts";

/** Several of these are more than the broker stores in one piece. */
const LARGE_GRAIN = 70_001;

type Range = readonly [from: number, to: number];

/** A message of `length` grains: one cut of it, less a segment if it is `lacking`, and other ranges that overlap. */
const plans = fc.integer({ min: 1, max: 14 }).chain((length) => {
  const point = fc.integer({ min: 0, max: length });
  return fc.record({
    length: fc.constant(length),
    grain: fc.oneof({ arbitrary: fc.constant(3), weight: 9 }, { arbitrary: fc.constant(LARGE_GRAIN), weight: 1 }),
    cuts: fc.array(point, { maxLength: 14 }),
    extras: fc.array(fc.tuple(point, point), { maxLength: 3 }),
    repeats: fc.array(fc.nat(), { maxLength: 2 }),
    lacking: fc.option(fc.nat(), { freq: 2 }),
  });
});

function rangesOf({ length, cuts, extras, repeats, lacking }): Range[] {
  const points = [...new Set<number>([0, length, ...cuts])].sort((a, b) => a - b);
  const ranges = points.slice(1).map((to, i): Range => [points[i], to]);
  const again = repeats.map((pick) => ranges[pick % ranges.length]);
  if (lacking !== null && lacking % 2 === 0) ranges.splice((lacking / 2) % ranges.length, 1);
  return [...ranges, ...again, ...extras.filter(([from, to]) => from < to)];
}

function covers(ranges: Range[], length: number): boolean {
  return Array.from({ length }).every((_, at) => ranges.some(([from, to]) => from <= at && at < to));
}

/** The segments of all the messages, shuffled. Nothing of a message follows the segment that completes it. */
const arrivals = fc.array(plans, { minLength: 1, maxLength: 3 }).chain((messages) => {
  const all = messages.flatMap((plan, id) => rangesOf(plan).map((range) => ({ ...plan, id, range })));
  return fc.shuffledSubarray(all, { minLength: all.length }).map((shuffled) => {
    const sent = messages.map((): Range[] => []);
    return shuffled.flatMap(({ id, range, length, grain }) => {
      if (covers(sent[id], length)) return [];
      sent[id].push(range);
      const [from, to, total] = [...range, length].map((grains) => grains * grain);
      return [{ id, from, to, total, completes: covers(sent[id], length) }];
    });
  });
});

const modes = fc.constantFrom("complete", "complete,logical-order", "all-segments", "all-segments,logical-order");

/** Each message has bytes of its own, so that a mix-up shows. */
const bytesOf = (id: number, from: number, to: number) => pattern(to - from, from + 83 * id);

test("out of order, twice, overlapping, from interleaved senders and across a restart", async () => {
  const property = fc.asyncProperty(arrivals, modes, fc.nat(25), async (segments, get, restartAt) => {
    let broker = await withQueue();
    const attach = async () => ({
      receiver: await consumer(broker, `q?get=${get}`, 999, {}, { senderSettleMode: 1 }),
      senders: [await producer(broker, "q"), await producer(broker, "q")],
    });
    let links = await attach();
    let waiting: typeof segments = [];
    for (const [step, arrival] of segments.entries()) {
      const { id, from, to, total, completes } = arrival;
      if (step === restartAt) {
        broker = await broker.restart("power cut");
        links = await attach();
      }
      const flags = to === total ? 6 : 2;
      links.senders[step % 2].send(mqMessage(bytesOf(id, from, to), { group: `${id}`, offset: from, flags }));
      await broker.run();
      waiting.push(arrival);
      const due = completes ? waiting.filter((other) => other.id === id) : [];
      waiting = waiting.filter((other) => !due.includes(other));
      if (get.includes("logical-order")) due.sort((a, b) => a.from - b.from);
      const expected = get.includes("complete") && completes ? [{ from: 0, to: total }] : due;
      const received = links.receiver.messages.splice(0);
      expect(fieldsOf(received, "offset", "size")).toEqual(expected.map(({ from, to }) => [from, to - from]));
      expect(expected.every(({ from, to }, i) => bytesOf(id, from, to).equals(received[i].body))).toBe(true);
      expect(depth(broker, "q")).toBe(waiting.length);
    }
    const orphans = broker.control("q").orphans();
    expect(new Set(orphans.map(({ groupId }) => Number(groupId)))).toEqual(new Set(waiting.map(({ id }) => id)));
  });
  await fc.assert(property, { numRuns: 100 });
});
