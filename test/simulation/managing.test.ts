// Managing destinations, subscriptions, clients, transactions and settings.

import { expect, test } from "vitest";
import { operationEntries } from "../../src/management/table/index.ts";
import { message } from "./messages.ts";
import { manage, refusalOf } from "./operator.ts";
import {
  beginTransaction,
  bodiesOf,
  consumer,
  DMQ,
  depth,
  LIMIT_EXCEEDED,
  lettered,
  numbered,
  producer,
  REJECTED,
  settle,
  summary,
  verdict,
  withQueue,
} from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";
import { source } from "./sources.ts";

const REAPED_MS = 130_000;

const namesOf = async (broker, input = {}) => (await manage(broker, "queue.list", input)).items.map(({ name }) => name);
const sending = async (broker: SimulatedBroker, address: string, letters: string) =>
  (await broker.send(address, ...lettered(letters))).map(verdict);

async function settingOf(broker: SimulatedBroker, key: string, name = "q") {
  const { value, source } = (await manage(broker, "queue.show", { name })).settings.find((one) => one.key === key);
  return `${value} ${source}`;
}

test("a queue that an operator makes outlasts idleness and power cuts, with its settings, until it is deleted", async () => {
  let broker = await withQueue();
  await manage(broker, "queue.create", { name: "made", settings: { "max-messages": "1", ackDeadline: "90s" } });
  await manage(broker, "topic.create", { name: "news" });
  expect(await refusalOf(broker, "queue.create", { name: "made" })).toMatch(/^IN_USE/);
  broker = await broker.restart("power cut");
  await broker.run(REAPED_MS);
  expect(await manage(broker, "topic.show", { name: "news" })).toMatchObject({ origin: "managed" });
  expect(await settingOf(broker, "ackDeadline", "made")).toBe("90s operator");
  expect(await sending(broker, "made", "ab")).toEqual(["accepted", LIMIT_EXCEEDED]);
  await manage(broker, "queue.delete", { name: "made" });
  expect(await namesOf(await broker.restart("power cut"))).toEqual([DMQ, "q"]);
});

test("O17: an edit outranks the settings file, says so, changes no other queue, and can be taken back", async () => {
  const broker = await withQueue({ maxMessages: 1 }, lettered("a"));
  await broker.send("other", message("x"));
  const { done } = await manage(broker, "queue.update", { name: "q", settings: { maxMessages: 2, maxAttempts: 3 } });
  expect(done).toContain("`waybill queue update q --unset maxMessages`");
  expect(await sending(broker, "q", "bc")).toEqual(["accepted", LIMIT_EXCEEDED]);
  expect(await settingOf(broker, "maxAttempts", "other")).toBe("10 default");
  await manage(broker, "queue.update", { name: "q", unset: ["maxMessages"] });
  expect([await settingOf(broker, "maxMessages"), await settingOf(broker, "maxAttempts")]).toEqual([
    "1 settings",
    "3 operator",
  ]);
});

test.each([
  [{ maxMesages: 1 }, /Did you mean maxMessages/],
  [{ ackDeadline: "30" }, /ackDeadline is "30", but must be a duration/],
  [{ maxSize: 1, max_size: 2 }, /given twice/],
  [{ redeliveryDelay: "2s", maxRedeliveryDelay: "1s" }, /shorter than/],
])("the settings %j are refused, and make no queue", async (settings, problem) => {
  const broker = await withQueue();
  expect(await refusalOf(broker, "queue.create", { name: "new", settings })).toMatch(problem);
  expect(await namesOf(broker)).toEqual([DMQ, "q"]);
});

test("edits reach the clients that are already attached", async () => {
  const broker = await withQueue(
    { consumerFlowLimit: 1, maxActiveConsumers: 1, maxMessages: 4, whenFull: "flow-control" },
    lettered("abcd"),
  );
  const [first, backup, sender] = [
    await consumer(broker, "q", 2),
    await consumer(broker, "q", 1),
    await producer(broker, "q"),
  ];
  const after = async (settings) => {
    await manage(broker, "queue.update", { name: "q", settings });
    await broker.run();
    return [first.bodies.join(""), backup.bodies.join(""), sender.credit > 0];
  };
  expect(await after({ consumerFlowLimit: 5 })).toEqual(["ab", "", false]);
  expect(await after({ maxActiveConsumers: 2 })).toEqual(["ab", "c", false]);
  expect(await after({ maxMessages: 9 })).toEqual(["ab", "c", true]);
  await after({ ackDeadline: "1s" });
  await broker.run(2000);
  expect((await manage(broker, "message.list", { queue: "q" })).items.map(({ failures }) => failures)).toEqual([
    1, 0, 1, 0,
  ]);
});

test("O20: a pause outlasts a restart, and an automatic queue is reaped again once it is resumed", async () => {
  let broker = await withQueue();
  await broker.send("auto", message("a"));
  await manage(broker, "queue.pause", { name: "auto" });
  broker = await broker.restart("power cut");
  expect([await sending(broker, "auto", "b"), await broker.drain("auto")]).toEqual([["amqp:precondition-failed"], []]);
  await manage(broker, "queue.resume", { name: "auto", what: ["consumption"] });
  expect(bodiesOf(await broker.drain("auto"))).toEqual(["a"]);
  await broker.run(REAPED_MS);
  expect((await manage(broker, "queue.show", { name: "auto" })).paused).toEqual(["production"]);
  await manage(broker, "queue.resume", { name: "auto" });
  await broker.run(REAPED_MS);
  expect(await namesOf(broker)).toEqual([DMQ, "q"]);
});

test("B196: every queue is paused and resumed at once, but never the broker's own, nor by leaving out the name", async () => {
  const broker = await withQueue({}, lettered("a"));
  await broker.send("auto", message("b"));
  expect(await refusalOf(broker, "queue.pause", {})).toMatch(/^USAGE.*--all/);
  expect(await refusalOf(broker, "queue.pause", { name: "q", all: true })).toMatch(/^USAGE/);
  const { done } = await manage(broker, "queue.pause", { all: true, what: ["consumption"] });
  expect(done).toBe("Paused the consumption of 2 queues.");
  expect([await broker.drain("q"), await broker.drain("auto")]).toEqual([[], []]);
  expect((await manage(broker, "queue.show", { name: DMQ })).paused).toEqual([]);
  await manage(broker, "queue.resume", { all: true });
  expect(bodiesOf([...(await broker.drain("q")), ...(await broker.drain("auto"))])).toEqual(["a", "b"]);
});

test("the dead message queue can be paused and purged, but not edited or deleted", async () => {
  const broker = await withQueue({}, lettered("a"));
  await manage(broker, "queue.pause", { name: DMQ });
  await settle(broker, await consumer(broker, "q"), "a", REJECTED);
  expect([depth(broker, DMQ), await broker.drain(DMQ)]).toEqual([1, []]);
  expect(await refusalOf(broker, "queue.update", { name: DMQ, settings: { maxMessages: 1 } })).toMatch(
    /kept for the broker/,
  );
  expect(await refusalOf(broker, "queue.delete", { name: DMQ })).toMatch(/^REFUSED/);
  expect((await manage(broker, "queue.purge", { name: DMQ })).count).toBe(1);
});

test("pages neither repeat nor miss a queue while others come and go, in any order", async () => {
  const names = Array.from({ length: 30 }, (_, i) => `n${String(i).padStart(2, "0")}`);
  const broker = await withQueue({}, [], { destinations: names.toReversed().map((name) => ({ name })) });
  await broker.send("n20", ...lettered("ab"));
  await broker.run(1000);
  await broker.send("n07", ...lettered("abc"));
  expect(await namesOf(broker, { sort: "messages", limit: 2 })).toEqual(["n07", "n20"]);
  expect(await namesOf(broker, { sort: "age", limit: 2 })).toEqual(["n20", "n07"]);
  const seen = [];
  for (let after, pages = 0; pages === 0 || after; pages++) {
    const page = await manage(broker, "queue.list", { search: "N", limit: 7, after });
    seen.push(...page.items.map(({ name }) => name));
    await manage(broker, "queue.delete", { name: page.items[0].name });
    after = page.next;
  }
  expect(seen).toEqual(names);
  expect(await refusalOf(broker, "queue.list", { after: "junk" })).toMatch(/^USAGE/);
});

test("O8: the figures follow the traffic, and the oldest message's age is right to a tenth", async () => {
  const broker = await withQueue();
  const [sender, sentAt] = [await producer(broker, "q"), []];
  for (const bytes of numbered(300)) {
    sentAt.push(broker.clock.now());
    sender.send(bytes);
    await broker.run(500);
  }
  expect((await manage(broker, "queue.show", { name: "q" })).inPerSecond).toBeCloseTo(2, 0);
  const receiver = await consumer(broker, "q", 300);
  for (const taken of [100, 200, 290]) {
    for (const received of receiver.messages.slice(0, taken)) receiver.settle(received);
    await broker.run();
    const { oldestSince, messagesOut, unsettled } = await manage(broker, "queue.show", { name: "q" });
    expect([messagesOut, unsettled]).toEqual([taken, 300 - taken]);
    expect(Math.abs(oldestSince - sentAt[taken])).toBeLessThan((broker.clock.now() - sentAt[taken]) / 10);
  }
});

test.each(["stop", "power cut"] as const)(
  "O8: a %s does not make old messages look new, nor new ones old",
  async (ending) => {
    let broker = await withQueue({}, [message("a"), message("x", { durable: false })]);
    const sentAt = broker.clock.now();
    await broker.run(70_000);
    broker = await broker.restart(ending);
    await broker.send("q", message("b"));
    broker = await broker.restart(ending);
    const { items } = await manage(broker, "message.list", { queue: "q" });
    expect(items.map(({ arrivedAt }) => Math.abs(Math.round((arrivedAt - sentAt) / 10_000)))).toEqual([0, 7]);
  },
);

test("subscriptions are listed, purged and deleted, and a deleted topic takes its own with it", async () => {
  const broker = await withQueue();
  const subscribe = (address, name) =>
    consumer(broker, source(address, { durable: true }), 0, { containerId: name }, { name });
  const [one, two] = [
    await subscribe("/topic/a.b", "one"),
    await subscribe("/topic/a.b", "two"),
    await subscribe("/topic/a.*", "wild"),
  ];
  await broker.send("/topic/a.b", ...lettered("xy"));
  const listed = async (from = broker, input = {}) =>
    (await manage(from, "subscription.list", input)).items.map(({ name, messages }) => `${name}:${messages}`);
  await manage(broker, "subscription.purge", { id: "two" });
  expect(await listed(broker, { topic: "a.b" })).toEqual(["wild:2", "one:2", "two:0"]);
  const { id } = await manage(broker, "subscription.show", { id: "one" });
  expect((await manage(broker, "message.list", { queue: `/subscription/${id}` })).total).toBe(2);
  expect(await refusalOf(broker, "message.list", { queue: "a.b" })).toMatch(/keeps its messages in subscriptions/);
  await manage(broker, "subscription.delete", { id });
  await manage(broker, "topic.delete", { name: "a.b" });
  await broker.run();
  expect([one.condition, two.condition]).toEqual(["amqp:resource-deleted", "amqp:resource-deleted"]);
  expect([await listed(), await listed(await broker.restart("power cut"))]).toEqual([["wild:2"], ["wild:2"]]);
});

test.each(["consumer", "connection"])("O1: closing a %s frees what it holds, and counts no failure", async (noun) => {
  const broker = await withQueue({ maxAttempts: 1 }, lettered("a"));
  const stuck = await consumer(broker, "q", 1, { user: "clerk", containerId: "billing" });
  const [held] = (await manage(broker, "consumer.list", { queue: "q" })).items;
  expect(held).toMatchObject({ user: "clerk", state: "no-credit", unsettled: 1 });
  expect((await manage(broker, "connection.list", { search: "bill" })).items).toMatchObject([
    { id: held.connection, service: "amqp" },
  ]);
  await manage(broker, `${noun}.close`, { id: noun === "consumer" ? held.id : held.connection });
  await broker.run();
  expect(noun === "consumer" ? stuck.detached : stuck.session.peer.ended).toBeTruthy();
  expect([summary(await broker.drain("q")), depth(broker, DMQ)]).toEqual([["a:1"], 0]);
});

test("a paused service delivers nothing and grants no credit until it is resumed", async () => {
  const broker = await withQueue();
  const receiver = await consumer(broker, "q");
  await manage(broker, "broker.pause");
  await manage(broker, "message.send", { address: "q", body: "a" });
  const sender = await producer(broker, "q");
  expect([receiver.bodies, sender.credit, (await manage(broker, "broker.show")).state]).toEqual([[], 0, "paused"]);
  await manage(broker, "service.resume", { name: "amqp" });
  await broker.run();
  expect([receiver.bodies, sender.credit > 0]).toEqual([["a"], true]);
});

test.each([
  ["commit", ["b"]],
  ["rollback", ["a"]],
])("an operator's %s of a prepared transaction holds through a power cut", async (verb, left) => {
  let broker = await withQueue({}, lettered("a"));
  const receiver = await consumer(broker, "q", 1, { user: "clerk" });
  const sender = receiver.session.sender("q");
  const transaction = await beginTransaction(broker, receiver.session);
  transaction.send(sender, message("b"));
  transaction.accept(receiver, receiver.messages[0]);
  await transaction.prepare("xid-1");
  broker = await broker.restart("power cut");
  expect(await manage(broker, "transaction.show", { id: "xid-1" })).toMatchObject({
    ...{ state: "prepared", user: "clerk" },
    work: [{ queue: "q", sent: 1, acknowledged: 1 }],
  });
  await manage(broker, `transaction.${verb}`, { id: "xid-1" });
  expect(bodiesOf(await (await broker.restart("power cut")).drain("q"))).toEqual(left);
});

test("an open transaction can be rolled back, which fails its commit, but not committed", async () => {
  const broker = await withQueue();
  const sender = await producer(broker, "q");
  const transaction = await beginTransaction(broker, sender.session);
  transaction.send(sender, message("a"));
  await broker.run();
  const [{ id }] = (await manage(broker, "transaction.list")).items;
  expect(await refusalOf(broker, "transaction.commit", { id })).toMatch(/^REFUSED/);
  await manage(broker, "transaction.rollback", { id });
  expect([await transaction.commit(), depth(broker, "q")]).toEqual(["amqp:transaction:rollback", 0]);
});

test("B194: settings change at once, all or none, and those of the start are refused", async () => {
  const broker = await withQueue({}, lettered("a"));
  const set = (settings) => manage(broker, "setting.set", { settings });
  await set({
    "autoCreate.queues": "off",
    "limits.maxMessages": 1,
    "delivery.maxAttempts": 4,
    "limits.maxMessageSize": "1KiB",
  });
  expect([(await producer(broker, "new")).condition, await sending(broker, "q", "b")]).toEqual([
    "amqp:not-found",
    [LIMIT_EXCEEDED],
  ]);
  expect(await settingOf(broker, "maxAttempts")).toBe("4 default");
  for (const bad of [
    { "limits.maxSize": "much" },
    { "services.amqp.port": 1 },
    { "log.file.path": "/x" },
    { "ldap.password": "x" },
  ]) {
    expect(await refusalOf(broker, "setting.set", { settings: { "limits.maxMessages": 9, ...bad } })).toMatch(
      /^SETTING_INVALID/,
    );
  }
  expect(
    (await manage(broker, "setting.list", { search: "limits.maxMessage" })).items.map(({ value }) => value),
  ).toEqual(["1KiB", "1"]);
  await manage(broker, "setting.set", { unset: ["limits.maxMessages"] });
  expect(await sending(broker, "q", "b")).toEqual(["accepted"]);
});

test("O3: compaction gives back the disk of a purged queue at once", async () => {
  const broker = await withQueue({}, new Array(40).fill(message(Buffer.alloc(100_000))));
  await broker.send("kept", message("a"));
  await manage(broker, "queue.purge", { name: "q" });
  expect((await manage(broker, "broker.compact")).freedBytes).toBeGreaterThan(3_900_000);
  expect(bodiesOf(await (await broker.restart("power cut")).drain("kept"))).toEqual(["a"]);
});

test("O20: nothing is destroyed unless confirmed, and the audit log says who did what, without bodies", async () => {
  const broker = await withQueue({}, lettered("ab"));
  expect(await refusalOf(broker, "queue.purge", { name: "q", confirm: false })).toMatch(
    /^CONFIRMATION_NEEDED.*2 messages from the queue "q"/,
  );
  expect(depth(broker, "q")).toBe(2);
  await manage(broker, "queue.purge", { name: "q" });
  await manage(broker, "message.send", { address: "q", body: "private", properties: { card: "private" } });
  await refusalOf(broker, "queue.create", { name: "q" });
  const { items } = await manage(broker, "audit.list");
  expect(items.map(({ user, operation, outcome }) => `${user} ${operation} ${outcome}`).reverse()).toEqual([
    "oncall queue.purge started",
    "oncall queue.purge done",
    "oncall message.send done",
    "oncall queue.create failed",
  ]);
  expect(JSON.stringify([items, broker.logs])).not.toContain("private");
});

test("every operation refuses an input that it does not know", async () => {
  const broker = await withQueue();
  for (const [name] of operationEntries)
    expect(await refusalOf(broker, name, { typo: 1 })).toMatch(/^USAGE: .* has no input "typo"/);
});

test("F49: a secret setting that an operator tries to set stays out of the audit log", async () => {
  const broker = await withQueue();
  await refusalOf(broker, "setting.set", { settings: { "ldap.password": "hunter2" } });
  await manage(broker, "setting.set", { settings: { "log.level": "debug" } });
  const entries = JSON.stringify((await manage(broker, "audit.list")).items);
  expect(entries).toMatch(/log\.level=debug.*ldap\.password/);
  expect(entries).not.toContain("hunter2");
});

test("O20: a confirmed change that is refused at once is in the audit log too", async () => {
  const broker = await withQueue();
  await refusalOf(broker, "queue.delete", { name: "mq.sys.dmq" });
  expect((await manage(broker, "audit.list")).items).toMatchObject([{ operation: "queue.delete", outcome: "failed" }]);
});

test("a size that may also be 0 is listed with its unit", async () => {
  const { items } = await manage(await withQueue(), "setting.list", { search: "rollOverSize" });
  expect(items).toMatchObject([{ value: "16MiB" }]);
});
