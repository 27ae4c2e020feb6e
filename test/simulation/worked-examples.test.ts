// The worked examples of reports and segments, figure for figure.

import { expect, test } from "vitest";
import { deadLetterData, fieldsOf, messageM, mqMessage, pattern, reasonOf, segment } from "./mq.ts";
import { beginTransaction, browse, consumer, DMQ, depth, withQueue } from "./scenes.ts";

const split = () => withQueue({ maxMessageSize: 4100 }, [mqMessage(pattern(10_000), { flags: 1, report: 768 })]);

test("RX1a: the broker splits a message that allows it, and refuses one that does not", async () => {
  const broker = await split();
  const segments = await broker.drain("q");
  expect(fieldsOf(segments, "size", "offset", "flags", "report")).toEqual([
    [4096, 0, 3, 768],
    [4096, 4096, 3, 256],
    [1808, 8192, 7, 256],
  ]);
  expect(Buffer.concat(segments.map(({ body }) => body))).toEqual(pattern(10_000));
  const [refusal] = await broker.send("q", mqMessage(pattern(10_000), { flags: 0, report: 768 }));
  expect([reasonOf(refusal), depth(broker, "q"), depth(broker, "replies")]).toEqual([2030, 0, 3]);
});

test("RX1b: its reports of arrival reassemble to 100 bytes", async () => {
  const broker = await split();
  expect(fieldsOf(await browse(broker, "replies"), "feedback", "size", "length")).toEqual([
    [259, 100, 4096],
    [259, 0, 4096],
    [259, 0, 1808],
  ]);
  const whole = await broker.drain("replies?get=complete");
  expect([whole.map(({ body }) => body), fieldsOf(whole, "length"), depth(broker, "replies")]).toEqual([
    [pattern(100)],
    [10_000],
    0,
  ]);
});

async function consumedSegments(...reports: number[]) {
  const broker = await withQueue(
    {},
    reports.map((report, i) => messageM({ report })[i]),
  );
  await broker.drain("q");
  return broker;
}

test("RX2a: excerpts reassemble at their offsets, with zeros between", async () => {
  const [{ body }] = await (await consumedSegments(6144, 6144, 6144)).drain("replies?get=complete");
  const filler = Buffer.alloc(900);
  expect(body).toEqual(Buffer.concat([pattern(100), filler, pattern(100, 1000), filler, pattern(100, 2000)]));
  expect(fieldsOf(await (await consumedSegments(6144, 2048, 2048)).drain("replies?get=complete"), "size")).toEqual([
    100,
  ]);
});

test("RX2b: a result that is too large stays, unless truncation is accepted", async () => {
  const broker = await consumedSegments(6144, 6144, 6144);
  const address = "replies?get=complete&truncate=500";
  expect(fieldsOf(await browse(broker, address), "warning", "dataLength", "size")).toEqual([[2080, 2100, 500]]);
  const small = await consumer(broker, "replies?get=complete", 1, {}, { maxMessageSize: 500 });
  expect([small.condition, depth(broker, "replies")]).toEqual(["amqp:link:message-size-exceeded", 3]);
  expect(fieldsOf(await broker.drain(address), "warning", "dataLength", "size")).toEqual([[2079, 2100, 500]]);
  expect(depth(broker, "replies")).toBe(0);
});

test("RX3a: a whole that is taken in a transaction gives one report, at the commit", async () => {
  const broker = await withQueue({}, messageM({ report: 2048 }));
  const receiver = await consumer(broker, "q?get=complete");
  const first = await beginTransaction(broker, receiver.session);
  first.accept(receiver, receiver.messages[0]);
  await first.rollBack();
  expect([await broker.drain("replies"), depth(broker, "q")]).toEqual([[], 3]);
  const second = await beginTransaction(broker, receiver.session);
  second.accept(receiver, receiver.messages[1]);
  await second.commit();
  expect(receiver.bodies).toEqual([pattern(2500), pattern(2500)]);
  expect(fieldsOf(await broker.drain("replies"), "feedback", "offset", "length", "size")).toEqual([[260, 0, 2500, 0]]);
  expect(depth(broker, "q")).toBe(0);
});

test("RX3b: reports of arrival and of delivery reassemble apart", async () => {
  const broker = await consumedSegments(2304, 2304, 2304);
  expect(depth(broker, "replies")).toBe(6);
  expect(fieldsOf(await broker.drain("replies?get=complete"), "feedback")).toEqual([259, 260]);
  expect(await broker.drain("replies?get=complete")).toEqual([]);
});

/** The last segment has the lowest priority, so it is the one for which the queue has no room. */
function overfilled() {
  const mq = { report: 150_996_992 };
  const segments = [...messageM(mq).slice(0, 2), segment(2000, 2500, 2500, mq, { priority: 0 })];
  return withQueue({ maxMessages: 2, whenFull: "remove-low-priority" }, segments);
}

test("RX4a: a segment for which there is no room is discarded and reported, and leaves orphans", async () => {
  const broker = await overfilled();
  expect([depth(broker, "q"), depth(broker, DMQ)]).toEqual([2, 0]);
  expect(fieldsOf(await browse(broker, "replies"), "feedback", "offset", "length", "flags")).toEqual([
    [2053, 2000, 500, 6],
  ]);
  expect([await broker.drain("q?get=complete"), await broker.drain("replies?get=complete")]).toEqual([[], []]);
});

test("RX4b: mixed reports are all available once each segment has one, but never complete", async () => {
  const broker = await overfilled();
  expect(await broker.drain("replies?get=all-segments")).toEqual([]);
  await broker.drain("q");
  expect(await broker.drain("replies?get=complete")).toEqual([]);
  expect(fieldsOf(await broker.drain("replies?get=all-segments"), "feedback")).toEqual([2053, 260, 260]);
});

test("RX5a: the broker's reports copy the headers, and leave them out of the original length", async () => {
  const properties = { JMS_IBM_Format: "MQDEAD" };
  const sent = [2048, 6144, 14_336].map((report) =>
    mqMessage(deadLetterData(), { report, flags: 2, group: `${report}` }, { properties }),
  );
  const broker = await withQueue({}, sent);
  await broker.drain("q");
  const reports = await broker.drain("replies");
  expect(fieldsOf(reports, "length")).toEqual([1000, 1000, 1000]);
  expect(reports.map(({ body }) => body)).toEqual([292, 392, 1292].map((size) => deadLetterData().subarray(0, size)));
});
