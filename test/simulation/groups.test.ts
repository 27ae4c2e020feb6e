// The get options that give messages one by one: all-segments, all-messages and logical-order.

import { expect, test } from "vitest";
import { scalar } from "../../src/amqp/values.ts";
import { message } from "./messages.ts";
import { COA, COD, fieldsOf, inGroup, messageM, pattern, segment } from "./mq.ts";
import {
  beginTransaction,
  bodiesOf,
  browse,
  consumer,
  DMQ,
  decide,
  depth,
  FAILED,
  REJECTED,
  RELEASED,
  settle,
  withQueue,
} from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const ORDERED = "q?get=logical-order";
const group = (name: string, ...numbers: number[]) => numbers.map((number) => inGroup(name, number, 3));
const text = (messages) => bodiesOf(messages).join(" ");

async function arrive(broker: SimulatedBroker, ...messages: Buffer[]): Promise<void> {
  await broker.send("q", ...messages);
  await broker.run();
}

test("R44: segments come one by one, once all are there", async () => {
  const [first, second, last] = messageM();
  const broker = await withQueue({}, [last, first, message("plain")]);
  const receiver = await consumer(broker, "q?get=all-segments");
  expect(receiver.bodies).toEqual(["plain"]);
  await arrive(broker, second);
  expect(fieldsOf(receiver.messages.slice(1), "offset")).toEqual([2000, 0, 1000]);
});

test("R45: a group comes once all its messages and their segments are there", async () => {
  const half = (from: number) => segment(from, from + 5, 10, { group: "a", number: 2, flags: 8 });
  const broker = await withQueue({}, [...group("a", 3, 1), half(0), ...group("b", 1, 2, 3)]);
  const receiver = await consumer(broker, "q?get=all-messages,complete");
  expect(text(receiver.messages)).toBe("b1 b2 b3");
  await arrive(broker, half(5));
  expect(receiver.bodies.slice(3)).toEqual(["a3", "a1", pattern(10)]);
});

test("R46: a group comes in order and unbroken, at the place of its first message", async () => {
  const sent = [...group("a", 2), ...group("b", 3, 1), message("x"), ...group("a", 1, 3), message("y")];
  const broker = await withQueue({}, sent);
  expect(text(await browse(broker, ORDERED))).toBe("b1 x a1 a2 a3 y");
  const receiver = await consumer(broker, ORDERED);
  expect(text(receiver.messages)).toBe("b1");
  await arrive(broker, ...group("b", 2));
  expect(text(receiver.messages)).toBe("b1 b2 b3 x a1 a2 a3 y");
});

test("R46: consumers in logical order each keep to their group, and a selector is asked only at its start", async () => {
  const start = (name: string) => inGroup(name, 1, 3, { properties: { wanted: true } });
  const broker = await withQueue({}, [start("a"), start("b"), ...group("c", 1, 2, 3)]);
  const terminus = source(ORDERED, { selector: "wanted" });
  const [first, second] = [await consumer(broker, terminus), await consumer(broker, terminus)];
  await settle(broker, first, "a1");
  await arrive(broker, ...group("b", 3, 2), ...group("a", 2, 3));
  expect([text(first.messages), text(second.messages)]).toEqual(["a1 a2 a3", "b1 b2 b3"]);
});

test("R90, R91: the properties of a JMS client make a group, and an id may be used again", async () => {
  const jms = (number: number, isLast = false) =>
    message(`${number}`, {
      fields: { groupId: "g", groupSequence: scalar("uint", number) },
      properties: isLast ? { JMS_IBM_Last_Msg_In_Group: true } : {},
    });
  const broker = await withQueue({ get: ["all-messages", "logical-order"] }, [jms(3, true), jms(1)]);
  expect([await broker.drain("q"), text(await browse(broker, "q?get=none"))]).toEqual([[], "3 1"]);
  await arrive(broker, jms(2), jms(2, true), jms(1), jms(1));
  expect(text(await broker.drain("q"))).toBe("1 2 3 1 2");
});

const BEGUN: [string, Buffer[]][] = [
  ["all-segments", messageM()],
  ["all-messages", group("a", 1, 2, 3)],
  ["logical-order", messageM()],
  ["logical-order", group("a", 3, 2, 1)],
  ["all-messages,logical-order", group("a", 3, 2, 1)],
];

test.each(BEGUN)("under %s the rest stays available once the first is accepted or rejected", async (get, sent) => {
  for (const state of [undefined, REJECTED]) {
    const broker = await withQueue({}, sent);
    const receiver = await consumer(broker, `q?get=${get}`, 1);
    receiver.settle(receiver.messages[0], state);
    await broker.leave(receiver.session.peer);
    const later = await broker.restart("power cut");
    expect([later.control("q").orphans(), (await later.drain(`q?get=${get}`)).length]).toEqual([[], 2]);
  }
});

test.each(BEGUN)("under %s the rest follows a first that was prepared before a restart", async (get, sent) => {
  const first = await withQueue({}, sent);
  const receiver = await consumer(first, `q?get=${get}`, 1);
  const transaction = await beginTransaction(first, receiver.session);
  transaction.accept(receiver, receiver.messages[0]);
  await transaction.prepare("x");
  const broker = await first.restart("power cut");
  const heir = await consumer(broker, `q?get=${get}`);
  expect(heir.messages).toEqual([]);
  await decide(broker, "x", true);
  expect(heir.messages).toHaveLength(2);
});

test.each(["all-messages", "logical-order"])(
  "under %s a group goes on once its parked start is skipped",
  async (get) => {
    const broker = await withQueue({ maxAttempts: 1 }, group("a", 1, 2, 3));
    const receiver = await consumer(broker, `q?get=${get}`, 1);
    await settle(broker, receiver, "a1", FAILED);
    receiver.grant(9);
    await broker.run();
    expect([text(receiver.messages), broker.control("q").skipParked()]).toEqual(["a1", 1]);
    await broker.run();
    expect(text(receiver.messages)).toBe("a1 a2 a3");
  },
);

test.each(["all-segments", "logical-order"])(
  "under %s a reader that always crashes gets every segment at each attempt, until they run out together",
  async (get) => {
    const broker = await withQueue({ maxAttempts: 3 }, messageM());
    const counts = [];
    for (let attempt = 0; attempt < 4; attempt++) {
      const reader = await consumer(broker, `q?get=${get}`);
      counts.push(reader.messages.length);
      reader.session.peer.vanish();
    }
    expect([counts, depth(broker, DMQ)]).toEqual([[3, 3, 3, 0], 3]);
  },
);

test("a group that was only looked at and given back has not been begun", async () => {
  const broker = await withQueue({}, [inGroup("a", 1, 3, { ttl: 900 }), ...group("a", 2, 3), message("x")]);
  const receiver = await consumer(broker, "q?get=all-messages,logical-order", 2);
  for (const body of ["a1", "a2"]) await settle(broker, receiver, body, RELEASED);
  await broker.run(2000);
  receiver.grant(9);
  await broker.run();
  expect(text(receiver.messages)).toBe("a1 a2 x");
});

test("a group's place is kept while the queue has nothing of it, and through a restart", async () => {
  const first = await withQueue({}, group("a", 1));
  await first.drain(ORDERED);
  const broker = await first.restart("power cut");
  await arrive(broker, ...group("b", 2), ...group("a", 3, 2));
  expect(text(await broker.drain(ORDERED))).toBe("a2 a3");
  await arrive(broker, ...group("a", 2));
  expect(await broker.drain(ORDERED)).toEqual([]);
});

test("a message that was passed but not accepted still belongs to its group after a restart", async () => {
  const first = await withQueue({}, group("a", 3, 2, 1));
  const receiver = await consumer(first, ORDERED, 2);
  await settle(first, receiver, "a2");
  expect(text(await (await first.restart("power cut")).drain(ORDERED))).toBe("a1 a3");
});

test("the reports on a group are a group, and those of another kind follow as one too", async () => {
  const asks = { properties: { JMS_IBM_MQMD_Report: `${COA | COD}` } };
  const broker = await withQueue(
    {},
    [1, 2, 3].map((number) => inGroup("a", number, 3, asks)),
  );
  const reader = await consumer(broker, "replies?get=all-messages", 0, {}, { senderSettleMode: 1 });
  for (let i = 0; i < 6; i++) {
    reader.grant(1);
    await broker.run();
    if (i === 0) await broker.drain("q");
  }
  expect(fieldsOf(reader.messages, "feedback", "number").join(" ")).toBe("259,1 259,2 259,3 260,1 260,2 260,3");
});

test("a consumer that cannot take a group's next message leaves the group to another", async () => {
  const broker = await withQueue({}, [...group("a", 1, 2, 3), message("x")]);
  const first = await consumer(broker, ORDERED, 2);
  await settle(broker, first, "a2", { kind: "modified", undeliverableHere: true });
  await settle(broker, first, "a1", RELEASED);
  first.grant(9);
  await broker.run();
  await settle(broker, first, "a1");
  expect([text(first.messages), text(await broker.drain(ORDERED))]).toEqual(["a1 a2 a1 x", "a2 a3"]);
});

test("get options outrank arrival within a unit of order, which still holds among what is ready", async () => {
  const unit = { properties: { JMS_BEA_UnitOfOrder: "u" } };
  const later = Array.from({ length: 12 }, (_, i) => message(`${i}`, unit));
  const broker = await withQueue({}, [segment(0, 5, 10, {}, unit), ...later]);
  const receiver = await consumer(broker, "q?get=complete");
  await settle(broker, receiver, "0");
  await arrive(broker, segment(5, 10, 10, {}, unit));
  await settle(broker, receiver, "1");
  expect(receiver.bodies).toEqual(["0", "1", pattern(10)]);
});

test.each(["q?get=whole", "q?", "q?truncate=-1", "q?get=complete&colour=red"])("%s is refused", async (address) => {
  const { detached } = await consumer(await withQueue(), address);
  expect(detached.error.description).toContain("complete, all-segments, all-messages, logical-order");
});
