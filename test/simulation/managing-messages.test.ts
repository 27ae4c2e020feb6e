// Browsing, moving, replaying and deleting messages.

import { expect, test } from "vitest";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { map, scalar } from "../../src/amqp/values.ts";
import { WaybillError } from "../../src/base/errors.ts";
import { message, section } from "./messages.ts";
import { COA, COD, messageM, mqMessage } from "./mq.ts";
import { manage, operatorOf, previewsOf, refsOf, refusalOf } from "./operator.ts";
import {
  afterEachCut,
  beginTransaction,
  bodiesOf,
  consumer,
  DMQ,
  delayed,
  depth,
  FAILED,
  lettered,
  numbered,
  producer,
  REJECTED,
  settle,
  summary,
  withQueue,
} from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const inUnit = (unit: string) => ({ properties: { JMS_BEA_UnitOfOrder: unit } });
const contents = async (broker: SimulatedBroker, name: string) =>
  bodiesOf(await broker.drain(name))
    .map((body) => body[0])
    .join("");

async function withTwoQueues(messages: Buffer[], other = {}, settings = {}) {
  const broker = await withQueue({}, messages, settings);
  await manage(broker, "queue.create", { name: "other", settings: other });
  return broker;
}

async function rejectAll(broker: SimulatedBroker, terminus: object | string = "q", open = {}, fields = {}) {
  const receiver = await consumer(broker, terminus, 1000, open, fields);
  for (const received of receiver.messages) receiver.settle(received, REJECTED);
  await broker.run();
  await broker.leave(receiver.session.peer);
}

test("O2: browsing shows every state, takes a selector, and disturbs nothing", async () => {
  const red = { properties: { colour: "red" }, fields: { messageId: "ID:7" } };
  const broker = await withQueue({}, [...lettered("ab", inUnit("u")), message("c", red), message("d", delayed(9000))]);
  await consumer(broker, "q", 1);
  const { items, total } = await manage(broker, "message.list", { queue: "q" });
  expect([total, items.map(({ state }) => state)]).toEqual([4, ["held", "blocked", "ready", "scheduled"]]);
  expect(await previewsOf(broker, "q", { selector: "colour = 'red'" })).toBe("c");
  expect(await previewsOf(broker, "q", { id: "7" })).toBe("c");
  expect(await manage(broker, "message.show", { queue: "q", ref: items[0].ref })).toMatchObject({
    heldBy: expect.stringMatching(/^consumer 2\.1, on connection 2 \(user "admin" at peer\)/),
    properties: [{ name: "JMS_BEA_UnitOfOrder", type: "string", value: "u" }],
    body: "a",
  });
  expect(summary(await broker.drain("q"))).toEqual(["c:0"]);
  expect(await refusalOf(broker, "message.list", { queue: "q", selector: "colour =" })).toMatch(/^SELECTOR_INVALID/);
});

test("pages of messages that are only on disk follow on, with none twice", async () => {
  const broker = await (await withQueue({}, numbered(250))).restart("stop");
  const seen = [];
  for (let after, pages = 0; pages === 0 || after; pages++) {
    const page = await manage(broker, "message.list", { queue: "q", after });
    seen.push(...page.items.map(({ preview }) => Number(preview)));
    after = page.next;
  }
  expect(seen).toEqual([...Array(250).keys()]);
});

test.each([
  ["bytes", message(Buffer.of(0, 255)), { bodyEncoding: "base64", body: "AP8=", bodyIsCut: false }],
  [
    "a map",
    section(Descriptor["amqp-value"], map([["n", scalar("int", 1)]])),
    { bodyEncoding: "json", body: '{"n":1}' },
  ],
  [
    "long text",
    message(`x${"é".repeat(300_000)}`),
    { bodyEncoding: "text", body: `x${"é".repeat(32_767)}`, bodyIsCut: true },
  ],
])("a body of %s is shown as what it is", async (_, sent, shown) => {
  const broker = await withQueue({}, [sent]);
  const [ref] = await refsOf(broker, "q", [""]);
  expect(await manage(broker, "message.show", { queue: "q", ref })).toMatchObject(shown);
});

test("a ref from before a restart names nothing, though its place has a message again", async () => {
  const before = await withQueue({}, lettered("a", { durable: false }));
  const refs = await refsOf(before, "q", "a");
  const broker = await before.restart("stop");
  await broker.send("q", message("b"));
  await refsOf(broker, "q", "b");
  expect(await refusalOf(broker, "message.delete", { queue: "q", refs })).toMatch(/before a restart/);
  expect(await contents(broker, "q")).toBe("b");
});

test.each([1, 600_000])(
  "O2: wherever the power is cut, messages of %i bytes are all moved or none is",
  async (size) => {
    const sent = [..."abc"].map((letter) => message(letter.repeat(size)));
    const broker = await (await withTwoQueues(sent)).restart("stop");
    const refs = await refsOf(broker, "q", "ca");
    const outcomes = new Set();
    const move = () => manage(broker, "message.move", { queue: "q", refs, to: "other" });
    for await (const after of afterEachCut(broker, move, 3)) {
      outcomes.add(`${await contents(after, "q")}|${await contents(after, "other")}`);
    }
    expect([...outcomes].sort()).toEqual(["abc|", "b|ac"]);
    expect((await broker.drain("other")).map(({ body }) => body.length)).toEqual([size, size]);
  },
);

test("if one named message is held, gone or does not fit, none is moved", async () => {
  const broker = await withTwoQueues(lettered("abcd"), { maxMessages: 2 });
  const [a, b, c, d] = await refsOf(broker, "q", "abcd");
  const receiver = await consumer(broker, "q", 1);
  const move = (refs) => refusalOf(broker, "message.move", { queue: "q", refs, to: "other" });
  expect(await move([a, b])).toMatch(/^IN_USE.*nothing was changed/);
  await settle(broker, receiver, "a");
  expect(await move([a, b])).toMatch(/^NOT_FOUND.*has left/);
  expect(await move([b, c, d])).toMatch(/^LIMIT_EXCEEDED: Nothing was changed.*maxMessages of 2/);
  expect([depth(broker, "other"), broker.core.router.totals.messages, await contents(broker, "q")]).toEqual([
    0,
    3,
    "bcd",
  ]);
});

test("a consumer that takes a message while it is being copied keeps it, and there is no second one", async () => {
  const broker = await withTwoQueues([message("a".repeat(5_000_000), { durable: false })]);
  const refs = await refsOf(broker, "q", "a");
  const receiver = await consumer(broker, "q", 0);
  const moving = operatorOf(broker)("message.move", { queue: "q", refs, to: "other", confirm: true }).catch(
    (error) => error,
  );
  await broker.until(() => broker.control("other").counts().producers === 1);
  receiver.grant(1);
  expect((await broker.clock.finish(moving)).code).toBe("IN_USE");
  expect([depth(broker, "q"), depth(broker, "other")]).toEqual([1, 0]);
});

test("a rule moves any number in order, leaves what is held or refused, and says why", async () => {
  const broker = await withTwoQueues(numbered(1500), { maxMessages: 1200 });
  await consumer(broker, "q", 2);
  const outcome = await manage(broker, "message.move", { queue: "q", all: true, to: "other" });
  expect(outcome).toMatchObject({ count: 1200, left: 300, done: expect.stringContaining("maxMessages of 1200") });
  expect(bodiesOf(await broker.drain("other")).map(Number)).toEqual([...Array(1202).keys()].slice(2));
  expect(depth(broker, "q")).toBe(300);
});

test("a move neither restarts a delay or a life, nor counts as a duplicate", async () => {
  const sent = [
    message("a", { ttl: 5000 }),
    message("b", delayed(5000)),
    message("c", { properties: { _AMQ_DUPL_ID: "1" } }),
  ];
  const broker = await withTwoQueues(sent);
  const times = async (queue) =>
    (await manage(broker, "message.list", { queue })).items.map((one) => one.dueAt ?? one.expiresAt ?? 0);
  const before = await times("q");
  await broker.run(3000);
  for (const [queue, to] of [
    ["q", "other"],
    ["other", "q"],
    ["q", "other"],
  ])
    await manage(broker, "message.move", { queue, all: true, to });
  (await times("other")).forEach((time, i) => void expect(Math.abs(time - before[i])).toBeLessThan(5));
  expect(await previewsOf(broker, "other")).toBe("abc");
});

test("a move to where nobody would get the message is refused", async () => {
  const broker = await withQueue({}, lettered("a"));
  await manage(broker, "topic.create", { name: "t" });
  const refs = await refsOf(broker, "q", "a");
  const refusals = [];
  for (const to of ["t", "typo", "q", DMQ])
    refusals.push((await refusalOf(broker, "message.move", { queue: "q", refs, to })).split(":")[0]);
  expect(refusals).toEqual(["REFUSED", "NOT_FOUND", "USAGE", "USAGE"]);
  expect(await contents(broker, "q")).toBe("a");
});

test("moved segments still join", async () => {
  const broker = await withTwoQueues(messageM());
  await manage(broker, "message.move", { queue: "q", all: true, to: "other" });
  expect(await broker.drain("other?get=complete")).toHaveLength(1);
});

test("O2: a replayed message is as it was sent, in its unit, with its reports and with fresh attempts", async () => {
  const sent = mqMessage("a", { report: COD }, { ...inUnit("u"), fields: { replyTo: "reports", messageId: "ID:a" } });
  const broker = await withQueue({}, [sent, message("b", inUnit("u"))]);
  const first = await consumer(broker, "q");
  await settle(broker, first, "a", REJECTED);
  await settle(broker, first, "b", REJECTED);
  await broker.leave(first.session.peer);
  expect((await manage(broker, "message.list", { queue: DMQ })).items[0]).toMatchObject({
    diedIn: "/queue/q",
    diedOf: "A consumer rejected the message.",
  });
  expect(await manage(broker, "message.replay", { all: true })).toMatchObject({ count: 2, left: 0 });
  const second = await consumer(broker, "q");
  expect(summary(second.messages)).toEqual(["a:0"]);
  expect(second.messages[0].properties).toEqual(first.messages[0].properties);
  await settle(broker, second, "a");
  expect([depth(broker, DMQ), depth(broker, "reports"), second.bodies]).toEqual([0, 1, ["a", "b"]]);
});

test("a message that died in one subscription is replayed to that one alone, after a restart too", async () => {
  let broker = await withQueue();
  const subscriber = (name) => [source("/topic/t", { durable: true }), 10, { containerId: name }, { name }] as const;
  for (const name of ["failing", "sound"])
    await broker.leave((await consumer(broker, ...subscriber(name))).session.peer);
  await broker.send("/topic/t", message("a"));
  const [terminus, , open, fields] = subscriber("failing");
  await rejectAll(broker, terminus, open, fields);
  broker = await broker.restart("stop");
  await manage(broker, "message.replay", { from: "t" });
  const { items } = await manage(broker, "subscription.list");
  expect(items.map(({ name, messages }) => `${name}:${messages}`)).toEqual(["failing:1", "sound:1"]);
});

test("a dead message with no body, or whose subscription has ended, stays dead", async () => {
  const broker = await withQueue({}, [message("a", { properties: { JMS_SUN_TRUNCATE_MSG_BODY: true } }), message("b")]);
  await rejectAll(broker);
  const subscriber = await consumer(broker, "/topic/t");
  await broker.send("/topic/t", message("c"));
  await broker.run();
  await settle(broker, subscriber, "c", REJECTED);
  await broker.leave(subscriber.session.peer);
  expect(await manage(broker, "message.replay", { all: true })).toMatchObject({ count: 1, left: 2 });
  expect([await contents(broker, "q"), depth(broker, DMQ)]).toEqual(["b", 2]);
});

test("deleting takes exactly one kind of choice, and is counted and durable", async () => {
  const broker = await withQueue({}, [...lettered("ab"), ...lettered("cd", { priority: 9 })]);
  const refs = await refsOf(broker, "q", "a");
  for (const choice of [{}, { selector: " " }, { refs: [] }, { refs, all: true }, { all: true, selector: "a = 1" }]) {
    expect(await refusalOf(broker, "message.delete", { queue: "q", ...choice })).toMatch(/^USAGE/);
  }
  const bySelector = { queue: "q", selector: "JMSPriority = 9" };
  expect(await refusalOf(broker, "message.delete", { ...bySelector, confirm: false })).toMatch(
    /^CONFIRMATION_NEEDED.* 2 messages/,
  );
  await manage(broker, "message.delete", bySelector);
  await manage(broker, "message.delete", { queue: "q", refs });
  expect(broker.core.router.discards.get("deleted")).toBe(3);
  expect(await contents(await broker.restart("power cut"), "q")).toBe("b");
});

test("O7: scheduled messages are listed and cancelled, and others are not", async () => {
  const broker = await withQueue({}, [message("a"), ...lettered("bcd", delayed(5000))]);
  const [a, b] = await refsOf(broker, "q", "ab");
  expect((await manage(broker, "scheduled.list", { queue: "q" })).items.map(({ preview }) => preview)).toEqual([
    ..."bcd",
  ]);
  expect(await refusalOf(broker, "scheduled.cancel", { queue: "q", refs: [a, b] })).toMatch(/is not scheduled/);
  await manage(broker, "scheduled.cancel", { queue: "q", refs: [b] });
  expect((await manage(broker, "scheduled.cancel", { queue: "q", all: true })).count).toBe(2);
  await broker.run(6000);
  expect(await contents(broker, "q")).toBe("a");
});

test.each([
  ["parked.retry", { unit: "u" }, "aa"],
  ["parked.skip", { unit: "u" }, "ab"],
  ["message.delete", { id: "first" }, "ab"],
])("%s lets a parked unit go on", async (name, input, delivered) => {
  const broker = await withQueue({ maxAttempts: 1 }, [
    message("a", { ...inUnit("u"), fields: { messageId: "first" } }),
    message("b", inUnit("u")),
  ]);
  const receiver = await consumer(broker, "q");
  await settle(broker, receiver, "a", FAILED);
  expect((await manage(broker, "parked.list", { queue: "q" })).items).toMatchObject([{ unit: "u", failures: 1 }]);
  expect(await refusalOf(broker, "parked.retry", { queue: "q", unit: "v" })).toMatch(/^NOT_FOUND/);
  await manage(broker, name, { queue: "q", ...input });
  await broker.run();
  expect(receiver.bodies.join("")).toBe(delivered);
});

test("a test message is stored with typed properties, and is refused like any other", async () => {
  const broker = await withQueue({ maxMessages: 1 });
  const { id } = await manage(broker, "message.send", {
    address: "q",
    body: "é".repeat(200_000),
    properties: { n: 2 },
  });
  expect(await refusalOf(broker, "message.send", { address: "q" })).toMatch(/^LIMIT_EXCEEDED/);
  expect([broker.core.router.clients.size, broker.control("q").counts().producers]).toEqual([0, 0]);
  const [received] = await (await broker.restart("power cut")).drain("q");
  expect([received.fields.messageId, received.properties.n, received.body.length]).toEqual([
    id,
    scalar("int", 2),
    200_000,
  ]);
});

test("cancelling what is scheduled spares what only a pause keeps back", async () => {
  const broker = await withQueue({}, [message("a", delayed(5000)), message("b", delayed(60_000))]);
  const sender = await producer(broker, "q");
  const transaction = await beginTransaction(broker, sender.session);
  transaction.send(sender, message("c"));
  await broker.run();
  await manage(broker, "queue.pause", { name: "q", what: ["insertion"] });
  await transaction.commit();
  await broker.run(6000);
  expect((await manage(broker, "scheduled.cancel", { queue: "q", all: true })).count).toBe(1);
  expect(await previewsOf(broker, "q", { state: "pending" })).toBe("ac");
  await manage(broker, "queue.resume", { name: "q" });
  expect(await contents(broker, "q")).toBe("ac");
});

test("an id does not choose one of another type that has the same bytes", async () => {
  const ids = { a: "1", b: "49", c: scalar("ulong", 50n), d: "2" };
  const sent = Object.entries(ids).map(([body, messageId]) => message(body, { fields: { messageId } }));
  const broker = await withQueue({}, sent);
  for (const id of ["49", "2"]) await manage(broker, "message.delete", { queue: "q", id });
  expect(await contents(broker, "q")).toBe("ac");
});

test("a message stays if the topic's overrides make it one that no subscription wants", async () => {
  const broker = await withQueue({}, lettered("a"));
  await manage(broker, "topic.create", { name: "t", settings: { overridePriority: 9 } });
  await consumer(broker, source("/topic/t", { selector: "JMSPriority = 4" }));
  expect(await manage(broker, "message.move", { queue: "q", all: true, to: "t" })).toMatchObject({ count: 0, left: 1 });
  expect(await contents(broker, "q")).toBe("a");
});

test("a large message stays if the last subscriber leaves while it is being copied", async () => {
  const broker = await withQueue({}, [message("a".repeat(5_000_000), { durable: false })]);
  await manage(broker, "topic.create", { name: "t" });
  await consumer(broker, "/topic/t", 0);
  const moving = operatorOf(broker)("message.move", { queue: "q", all: true, to: "t", confirm: true });
  await broker.until(() => broker.control("t", "topic").counts().producers === 1);
  const { subscriptions } = broker.core.router;
  for (const one of subscriptions.byId.values()) subscriptions.end(one, new WaybillError("DELETED", "Gone."));
  expect([(await broker.clock.finish(moving)).count, depth(broker, "q")]).toEqual([0, 1]);
});

test("a move keeps within the limit of transactions, and a message whose reports exceed it stays", async () => {
  const reported = mqMessage("a", { report: COA }, { fields: { replyTo: "reports" } });
  const broker = await withTwoQueues([reported, ...lettered("bc")], {}, { transactions: { maxMessages: 1 } });
  await manage(broker, "message.move", { queue: "q", all: true, to: "other" });
  expect([await contents(broker, "q"), await contents(broker, "other")]).toEqual(["a", "bc"]);
});

test("a move stops at a limit that would keep senders waiting", async () => {
  const broker = await withTwoQueues(lettered("abc"), { maxMessages: 2, whenFull: "flow-control" });
  const outcome = await manage(broker, "message.move", { queue: "q", all: true, to: "other" });
  expect(outcome).toMatchObject({ count: 2, left: 1, done: expect.stringContaining("is full") });
});

test("a message that dies again does not keep the cause of its first death", async () => {
  const broker = await withQueue({ maxAttempts: 1 }, lettered("a"));
  const receiver = await consumer(broker, "q");
  await settle(broker, receiver, "a", { ...REJECTED, error: { condition: "app:first", description: "first" } });
  await manage(broker, "message.move", { queue: DMQ, all: true, to: "q" });
  await broker.run();
  await settle(broker, receiver, "a", FAILED);
  expect((await manage(broker, "message.list", { queue: DMQ })).items[0].diedOf).not.toContain("first");
});
