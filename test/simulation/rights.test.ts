// F48: what becomes of links and messages under way when rights change.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { COA, COD, mqMessage } from "./mq.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const DENIED = "amqp:unauthorized-access";
const OPEN = [
  "connection.NORMAL.allow.user=*",
  ...["queue", "topic"].flatMap((kind) =>
    ["produce", "consume", "create"].map((right) => `${kind}.*.${right}.allow.user=*`),
  ),
];

async function setUp() {
  const broker = await SimulatedBroker.start();
  broker.setRules(...OPEN);
  const session = broker.session({ user: "ana" });
  const add = async (...rules: string[]) => {
    broker.setRules(...OPEN, ...rules);
    await broker.run();
  };
  const outcomeOf = async (link, bytes: Buffer) => {
    await broker.until(() => link.credit > 0);
    const { answers } = link.send(bytes);
    await broker.run();
    return answers[0].error?.condition ?? answers[0].kind;
  };
  return { broker, session, add, outcomeOf };
}

test("a revoked right ends only the links that need it, and what they held goes back", async () => {
  const { broker, session, add } = await setUp();
  await broker.send("a", message("held"));
  const links = [session.receiver("a", 1), session.sender("a"), session.receiver("b", 1), session.sender("b")];
  await broker.run();
  await add("queue.a.consume.deny.user=ana", "queue.b.produce.deny.user=ana");
  expect(links.map(({ condition }) => condition)).toEqual([DENIED, undefined, undefined, DENIED]);
  expect(await broker.drain("a")).toMatchObject([{ body: "held" }]);
});

test("a wildcard ends when one topic under it is denied, and its durable subscription waits for the right", async () => {
  const { broker, session, add } = await setUp();
  const subscribe = () => session.receiver(source("/topic/news.*", { durable: true }), 1, { name: "s" });
  const first = subscribe();
  await broker.run();
  await add("topic.news.secret.consume.deny.user=ana");
  first.detach();
  await broker.send("/topic/news.sport", message("kept"));
  const second = subscribe();
  await broker.run();
  second.detach();
  await add();
  const third = subscribe();
  await broker.run();
  expect([first.condition, second.condition, third.bodies]).toEqual([DENIED, DENIED, ["kept"]]);
});

test("B92: a destination that was created automatically takes the right to create, even later", async () => {
  const { broker, session, add } = await setUp();
  const link = session.sender("a");
  await broker.run();
  await add("queue.create.deny.user=ana");
  expect(link.condition).toBe(DENIED);
});

test("a name without a prefix is judged as the kind that it turns out to be", async () => {
  const { broker, session, add, outcomeOf } = await setUp();
  await broker.send("/topic/t", message("creates it"));
  await add("topic.*.produce.deny.user=ana");
  const relay = session.sender({});
  const outcomes = [];
  for (const to of ["t", "q"]) outcomes.push(await outcomeOf(relay, message("m", { fields: { to } })));
  expect(outcomes).toEqual([DENIED, "accepted"]);
});

test.each([
  ["its address", {}, message("m", { fields: { to: "x" } })],
  ["its reply-to", "q", mqMessage("m", { report: COA, replyTo: "x" })],
])("the next message on an open link is checked again for %s", async (_, target, bytes) => {
  const { broker, session, add, outcomeOf } = await setUp();
  const link = session.sender(target);
  expect(await outcomeOf(link, bytes)).toBe("accepted");
  await add("queue.x.produce.deny.user=ana");
  expect(await outcomeOf(link, bytes)).toBe(DENIED);
  await add();
  expect(await outcomeOf(link, bytes)).toBe("accepted");
  expect(await broker.drain("x")).toHaveLength(2);
});

test("a report goes with the rights that its original's sender had, not those of whoever causes it", async () => {
  const { broker, session, add, outcomeOf } = await setUp();
  await outcomeOf(session.sender("q"), mqMessage("m", { report: COD, replyTo: "x" }));
  await add("queue.x.produce.deny.user=*");
  await broker.drain("q", { user: "bo" });
  expect(await broker.drain("x")).toHaveLength(1);
});

test("a reply-to that asks for no report needs no right", async () => {
  const { session, add, outcomeOf } = await setUp();
  await add("queue.x.produce.deny.user=*");
  expect(await outcomeOf(session.sender("q"), mqMessage("m", { report: 0, replyTo: "x" }))).toBe("accepted");
});
