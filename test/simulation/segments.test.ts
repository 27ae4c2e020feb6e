// Segments that the broker makes, and wholes that it joins.

import { expect, test } from "vitest";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { map, scalar } from "../../src/amqp/values.ts";
import { message, section } from "./messages.ts";
import {
  COA,
  COD,
  deadLetterData,
  fieldsOf,
  inGroup,
  messageM,
  mqMessage,
  pattern,
  reasonOf,
  segment,
  WITH_FULL_DATA,
} from "./mq.ts";
import {
  beginTransaction,
  bodiesOf,
  browse,
  consumer,
  DMQ,
  decide,
  depth,
  FAILED,
  producer,
  REJECTED,
  RELEASED,
  withQueue,
} from "./scenes.ts";
import { source } from "./sources.ts";

const COMPLETE = "q?get=complete";
const JMS_TYPE = "x-opt-jms-msg-type";
const jmsType = (code: number) => ({ annotations: { [JMS_TYPE]: scalar("byte", code) } });

test("R42: an incomplete message is passed over, counts in the depth, and comes once it is whole", async () => {
  const [first, second, last] = messageM({}, { properties: { colour: "red" } });
  const broker = await withQueue({}, [last, first, message("plain")]);
  const receiver = await consumer(broker, COMPLETE);
  expect([receiver.bodies, depth(broker, "q")]).toEqual([["plain"], 3]);
  await broker.send("q", second);
  await broker.run();
  const whole = receiver.messages[1];
  expect([whole.body, whole.properties.colour]).toEqual([pattern(2500), "red"]);
  expect(fieldsOf([whole], "flags", "offset", "length")).toEqual([[6, 0, 2500]]);
});

test("a whole is released, failed and dead-lettered as one, and joins again in the dead message queue", async () => {
  const broker = await withQueue({ maxAttempts: 2 }, messageM());
  const receiver = await consumer(broker, COMPLETE);
  expect(await broker.drain("q")).toEqual([]);
  for (const state of [RELEASED, FAILED, FAILED]) {
    receiver.settle(receiver.messages.at(-1), state);
    await broker.run();
  }
  expect(receiver.messages.map(({ deliveryCount }) => deliveryCount)).toEqual([0, 0, 1]);
  expect([depth(broker, "q"), depth(broker, DMQ)]).toEqual([0, 3]);
  expect(bodiesOf(await broker.drain(`${DMQ}?get=complete`))).toEqual([pattern(2500)]);
});

test("a whole waits for a segment that is delayed or with another consumer, and never comes after one expired", async () => {
  const late = { annotations: { "x-opt-delivery-delay": scalar("long", 2000n) } };
  const broker = await withQueue({}, [segment(0, 5, 10), segment(5, 10, 10, {}, late)]);
  const other = await consumer(broker, "q", 1);
  const receiver = await consumer(broker, COMPLETE);
  other.settle(other.messages[0], RELEASED);
  await broker.run(1000);
  expect(receiver.messages).toEqual([]);
  await broker.run(3000);
  expect(receiver.bodies).toEqual([pattern(10)]);

  await broker.send("r", segment(0, 5, 10), segment(5, 10, 10, {}, { ttl: 20 }));
  await broker.run(30);
  expect([await broker.drain("r?get=complete"), depth(broker, "r")]).toEqual([[], 1]);
});

test("a selector judges a whole by its first segment, and a browser sees wholes", async () => {
  const coloured = (group: string) => [
    segment(5, 10, 10, { group }),
    segment(0, 5, 10, { group }, { properties: { colour: group } }),
  ];
  const broker = await withQueue({}, [...coloured("red"), ...coloured("blue"), segment(0, 5, 10)]);
  expect(bodiesOf(await browse(broker, COMPLETE))).toEqual([pattern(10), pattern(10)]);
  const wholes = await broker.drain(source(COMPLETE, { selector: "colour = 'blue'" }));
  expect([wholes.map(({ fields }) => fields.groupId), depth(broker, "q")]).toEqual([["blue"], 3]);
});

test("an id that is used again, or under another user-id, begins another message", async () => {
  const text = (body: string, offset: number, flags: number, parts = {}) =>
    mqMessage(body, { group: "same", offset, flags }, parts);
  const broker = await withQueue({}, [text("ab", 0, 2), text("c", 2, 6), text("xy", 0, 2), text("z", 2, 6)]);
  expect(bodiesOf(await broker.drain(COMPLETE))).toEqual(["abc", "xyz"]);
  await broker.send("q", text("ab", 0, 2, { fields: { userId: Buffer.from("admin") } }), text("c", 2, 6));
  expect(await broker.drain(COMPLETE)).toEqual([]);
});

test("when one of two overlapping last segments leaves, the other still ends the message", async () => {
  const broker = await withQueue({}, [segment(3, 10, 10, {}, { ttl: 100 }), segment(5, 10, 10)]);
  await broker.run(2000);
  await broker.send("q", segment(0, 5, 10));
  expect(bodiesOf(await broker.drain(COMPLETE))).toEqual([pattern(10)]);
});

test("R39, R41: only the last segment may be empty, and none goes to a topic", async () => {
  const broker = await withQueue();
  const outcomes = await broker.send("q", segment(0, 0, 5), segment(0, 5, 9), segment(5, 5, 5));
  outcomes.push(...(await broker.send("/topic/t", segment(0, 5, 9), mqMessage("a", { flags: 8, group: "g" }))));
  expect(outcomes.map(reasonOf)).toEqual([2253, undefined, undefined, 2417, 2417]);
  expect(bodiesOf(await broker.drain(COMPLETE))).toEqual([pattern(5)]);
});

test("R30, R31: implied flags are set, and a false length is corrected", async () => {
  const broker = await withQueue({}, [mqMessage("abc", { group: "g", flags: 20, length: 99 })]);
  expect(fieldsOf(await broker.drain("q"), "flags", "length")).toEqual([[30, 3]]);
});

test("R43: a change of encoding ends a run, and the rest is still given after a restart", async () => {
  const sent = [273, 273, 546, 546].map((encoding, i) => segment(5 * i, 5 * i + 5, 20, { encoding }));
  const first = await withQueue({}, sent);
  const receiver = await consumer(first, COMPLETE, 1, {}, { senderSettleMode: 1 });
  const runs = [...receiver.messages, ...(await (await first.restart("stop")).drain(COMPLETE))];
  expect(bodiesOf(runs)).toEqual([pattern(10), pattern(10, 10)]);
  expect(fieldsOf(runs, "offset", "flags", "warning")).toEqual([
    [0, 2, 2244],
    [10, 6, undefined],
  ]);
});

test("a huge offset or length allocates nothing", async () => {
  const far = 2 ** 51;
  const report = (offset: number, length: number, flags: number) =>
    mqMessage("", { group: "R", type: 4, feedback: 260, offset, length, flags });
  const broker = await withQueue({}, [segment(far, far + 5, far + 5), report(0, far, 2), report(far, 7, 6)]);
  expect(fieldsOf(await broker.drain(COMPLETE), "length", "size")).toEqual([[far + 7, 0]]);
  expect(broker.control("q").orphans()[0].missingBytes).toEqual([{ sequenceNumber: 1, gaps: [{ from: 0, to: far }] }]);
});

test("a whole over the largest message holds up no other, is named in an error, and can be read in parts", async () => {
  const big = (group: string) => [0, 1, 2].map((i) => segment(i * 600, i * 600 + 600, 1800, { group }));
  const broker = await withQueue({}, [...big("one"), ...big("two"), message("after")], {
    limits: { maxMessageSize: 1024 },
  });
  const [receiver, idle] = [await consumer(broker, COMPLETE, 1), await consumer(broker, COMPLETE)];
  expect([receiver.bodies, receiver.detached]).toEqual([["after"], undefined]);
  expect(idle.detached.error.description).toMatch(/"one" has 1800 bytes.*only segment by segment/);
  expect(fieldsOf(await browse(broker, `${COMPLETE}&truncate=9`), "size", "dataLength")[0]).toEqual([9, 1800]);
  const parts = await consumer(broker, "q?get=all-segments,logical-order", 3, {}, { senderSettleMode: 1 });
  expect(Buffer.concat(parts.bodies)).toEqual(pattern(1800));
  receiver.grant(9);
  await broker.run();
  expect(receiver.detached).toBeUndefined();
  receiver.settle(receiver.messages[0]);
  await broker.run();
  expect([reasonOf(receiver.detached), receiver.detached.error.description.includes('"two"')]).toEqual([2031, true]);
  expect((await broker.drain("q")).map(({ deliveryCount }) => deliveryCount)).toEqual([0, 0, 0]);
});

const TEXT = "añ€😀".repeat(60_000);
const MAP = map([["key", "x".repeat(3000)]]);
const withValue = (head: Buffer, value) =>
  Buffer.concat([
    head.subarray(0, -section(Descriptor["amqp-value"], "").length),
    section(Descriptor["amqp-value"], value),
  ]);

test.each([
  ["text", mqMessage(TEXT, { flags: 1 }, jmsType(5)), TEXT, 250_001, 5],
  ["a map", withValue(mqMessage("", { flags: 1 }, jmsType(2)), MAP), MAP, 1000, 2],
])("R35: %s is split into bytes, and joined as it was", async (_, sent, body, maxMessageSize, type) => {
  const broker = await (await withQueue({ maxMessageSize }, [sent])).restart("power cut");
  const segments = await browse(broker, "q");
  expect(segments.length).toBeGreaterThan(2);
  expect(new Set(segments.map(({ annotations }) => annotations[JMS_TYPE].value))).toEqual(new Set([3]));
  const [whole] = await broker.drain(COMPLETE);
  expect([whole.body, whole.annotations]).toEqual([body, jmsType(type).annotations]);
});

test("R35, R36: a segment is split again in place, never inside a header, and not below 16 bytes", async () => {
  const broker = await withQueue({ maxMessageSize: 500 }, messageM({ flags: 1 }));
  expect(fieldsOf(await browse(broker, "q"), "offset", "flags").map(String)).toEqual(
    ["0", "496", "992", "1000", "1496", "1992"].map((offset) => `${offset},3`).concat("2000,7"),
  );
  const properties = { JMS_IBM_Format: "MQDEAD" };
  await broker.send("q", mqMessage(deadLetterData(), { flags: 1 }, { properties }));
  expect(fieldsOf((await browse(broker, "q")).slice(7), "offset", "size").map(String)).toEqual([
    "0,500",
    "208,496",
    "704,296",
  ]);
  expect(bodiesOf(await broker.drain(COMPLETE))).toEqual([pattern(2500), deadLetterData()]);
  const tiny = await withQueue({ maxMessageSize: 15 });
  expect((await tiny.send("q", mqMessage(pattern(99), { flags: 1 }))).map(reasonOf)).toEqual([2030]);
});

test("R38: a split for which the queue lacks room stores nothing", async () => {
  const broker = await withQueue({ maxMessageSize: 100, maxMessages: 2 });
  const { rowCount } = broker.core.store.tables;
  expect((await broker.send("q", mqMessage(pattern(300), { flags: 1 }))).map(reasonOf)).toEqual([2053]);
  expect(broker.core.store.tables.rowCount).toBe(rowCount);
});

test("R50, R51: a whole that asks for more than delivery is reported segment by segment", async () => {
  const broker = await withQueue({}, messageM({ report: COA | COD }));
  await broker.drain(COMPLETE);
  expect(fieldsOf(await broker.drain("replies"), "feedback")).toEqual([259, 259, 259, 260, 260, 260]);
});

test("R54: full reports on split text join into bytes, and say so", async () => {
  const sent = mqMessage("€".repeat(100), { flags: 1, report: COA * WITH_FULL_DATA }, jmsType(5));
  const [report] = await (await withQueue({ maxMessageSize: 100 }, [sent])).drain("replies?get=complete");
  expect([report.body, report.annotations]).toEqual([Buffer.from("€".repeat(100)), jmsType(3).annotations]);
});

test("R57, R62: a selector picks among the reports on one message", async () => {
  const broker = await withQueue({}, messageM({ report: COA | 16_777_216 }));
  const receiver = await consumer(broker, "q", 1);
  receiver.settle(receiver.messages[0], REJECTED);
  const picked = await consumer(broker, source("replies", { selector: "JMS_IBM_Feedback > 300" }));
  expect(fieldsOf(picked.messages, "feedback", "offset")).toEqual([[2362, 0]]);
});

test.each([
  ["JMSMessageID = 'ID:second'", ["b"]],
  ["JMSCorrelationID = 'last'", ["c"]],
  ["JMSXGroupID = 'M' AND JMS_IBM_MQMD_Offset = 1", ["b"]],
  ["JMSXGroupID = 'g'", ["g1", "g2"]],
  ["JMS_IBM_MQMD_MsgSeqNumber = 1", ["g1"]],
  ["JMS_IBM_MQMD_MsgSeqNumber = 2", []],
])("R48: the selector %s picks %j, since only a group keeps its order", async (selector, bodies) => {
  const broker = await withQueue({}, [
    mqMessage("a", { group: "M", flags: 2 }),
    mqMessage("b", { group: "M", flags: 2, offset: 1, id: "ID:second" }),
    mqMessage("c", { group: "M", flags: 6, offset: 2 }, { fields: { correlationId: "last" } }),
    ...[1, 2].map((number) => inGroup("g", number, 2)),
  ]);
  expect(bodiesOf(await broker.drain(source("q", { selector })))).toEqual(bodies);
});

test("R38: a split in a transaction shows whole at its commit, prepared or not, and not after a rollback", async () => {
  const broker = await withQueue({ maxMessageSize: 100 });
  const sender = await producer(broker, "q");
  for (const [size, end] of [
    [200, "rollBack"],
    [300, "commit"],
    [400, "prepare"],
  ]) {
    const transaction = await beginTransaction(broker, sender.session);
    transaction.send(sender, mqMessage(pattern(size), { flags: 1 }));
    await transaction[end]("xid");
  }
  const later = await broker.restart("power cut");
  expect(bodiesOf(await later.drain(COMPLETE))).toEqual([pattern(300)]);
  await decide(later, "xid", true);
  expect(bodiesOf(await later.drain(COMPLETE))).toEqual([pattern(400)]);
});

test("R43: a change of character set ends a run", async () => {
  const coded = (from: number, name: string) =>
    segment(from, from + 5, 10, {}, { properties: { JMS_IBM_Character_Set: name } });
  const runs = await (await withQueue({}, [coded(0, "819"), coded(5, "1208")])).drain(COMPLETE);
  expect(fieldsOf(runs, "offset", "warning").map(String)).toEqual(["0,2243", "5,"]);
});

test("R47: truncation cuts text at a character, and a large message too", async () => {
  const broker = await withQueue({ truncate: 4 }, [message("a€€"), message("abcd"), message(pattern(600_000))]);
  expect(fieldsOf(await browse(broker, "q?get=none"), "size")).toEqual([7, 4, 600_000]);
  const cut = await broker.drain("q");
  expect(bodiesOf(cut)).toEqual(["a€", "abcd", pattern(4)]);
  expect(fieldsOf(cut, "warning", "dataLength").map(String)).toEqual(["2079,7", ",", "2079,600000"]);
});
