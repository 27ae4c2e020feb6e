// The parts of messages and groups whose rest does not come.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { EXCEPTION, fieldsOf, inGroup, messageM, segment } from "./mq.ts";
import { bodiesOf, consumer, DMQ, depth, withQueue } from "./scenes.ts";

const asksWhy = { properties: { JMS_IBM_Report_Exception: `${EXCEPTION}` } };

test("orphans are listed with what is missing and since when, after a restart too", async () => {
  const first = await withQueue({}, [segment(10, 20, 99), ...messageM({ group: "whole" })]);
  const since = first.clock.now();
  await first.run(5000);
  await first.send("q", segment(30, 40, 99), inGroup("g", 2, 9), inGroup("g", 5, 5));
  const near = (ms: number) => expect.closeTo(ms, -2);
  const gaps = [{ from: 0, to: 10 }, { from: 20, to: 30 }, { from: 40 }];
  expect((await first.restart("power cut")).control("q").orphans()).toEqual([
    {
      groupId: "M",
      messages: 2,
      since: near(since),
      lastArrival: near(since + 5000),
      missingMessages: [],
      missingBytes: [{ sequenceNumber: 1, gaps }],
    },
    expect.objectContaining({
      groupId: "g",
      missingMessages: [
        { from: 1, to: 2 },
        { from: 3, to: 5 },
      ],
    }),
  ]);
});

test("R80: orphans leave by their own expiry", async () => {
  const broker = await withQueue({}, [segment(0, 5, 99, {}, { ttl: 500 })]);
  await broker.run(2000);
  expect([broker.control("q").orphans(), depth(broker, "q"), depth(broker, DMQ)]).toEqual([[], 0, 0]);
});

test("the time limit runs from the last arrival, spares what is whole, and raises the exception", async () => {
  const sent = [segment(0, 5, 99, {}, asksWhy), inGroup("g", 1, 2, asksWhy), ...messageM({ group: "whole" })];
  const broker = await withQueue({ orphanTimeout: "5s" }, [...sent, message("a", { fields: { groupId: "plain" } })]);
  await broker.run(4000);
  await broker.send("q", segment(5, 9, 99, {}, asksWhy));
  await broker.run(3000);
  expect(fieldsOf(await broker.drain("replies"), "feedback")).toEqual([2241]);
  await broker.run(4000);
  expect(fieldsOf(await broker.drain("replies"), "feedback")).toEqual([2242, 2242]);
  expect([depth(broker, "q"), depth(broker, DMQ)]).toEqual([4, 3]);
});

test("the time for which the broker was down does not count", async () => {
  const first = await withQueue({ orphanTimeout: "5s" }, [segment(0, 5, 10)]);
  const broker = await first.restart("kill", undefined, 3_600_000);
  await broker.run(4000);
  expect(depth(broker, DMQ)).toBe(0);
  await broker.run(3000);
  expect(depth(broker, DMQ)).toBe(1);
});

test("where the queue's own options ask for groups, a plain one is an orphan without any consumer", async () => {
  const sent = [message("a", { fields: { groupId: "g" } })];
  const broker = await withQueue({ get: ["all-messages"], orphanTimeout: "2s" }, sent);
  expect(broker.control("q").orphans()[0].missingMessages).toEqual([{ from: 2 }]);
  await broker.run(4000);
  expect(depth(broker, DMQ)).toBe(1);
});

test("the time limit frees a consumer that is waiting for the rest of a group", async () => {
  const broker = await withQueue({ orphanTimeout: "2s" }, [inGroup("g", 1, 3), inGroup("g", 3, 3), message("x")]);
  const receiver = await consumer(broker, "q?get=logical-order", 9, {}, { senderSettleMode: 1 });
  expect(receiver.bodies).toEqual(["g1"]);
  await broker.run(4000);
  expect([receiver.bodies, bodiesOf(await broker.drain(DMQ))]).toEqual([["g1", "x"], ["g3"]]);
});
