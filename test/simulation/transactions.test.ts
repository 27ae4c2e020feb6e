// Local transactions, as they appear on the wire.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { manage } from "./operator.ts";
import {
  ACCEPTED,
  afterEachCut,
  beginTransaction,
  bodiesOf,
  consumer,
  DMQ,
  LIMIT_EXCEEDED,
  lettered,
  producer,
  REJECTED,
  RELEASED,
  rowsLeft,
  settle,
  summary,
  verdict,
  withQueue,
} from "./scenes.ts";
import { ScriptedCoordinator, within } from "./scripted-coordinator.ts";
import { source } from "./sources.ts";

const UNKNOWN_ID = "amqp:transaction:unknown-id";

/** A transaction that has taken "a" from `q` and sent "b" to `out`. */
async function working(settings = {}, outcomes?: string[]) {
  const broker = await withQueue({}, lettered("a"), settings);
  const receiver = await consumer(broker, "q", 1);
  const { session } = receiver;
  const sender = session.sender("out");
  const transaction = await beginTransaction(broker, session.peer.begin(), outcomes);
  transaction.accept(receiver, receiver.messages[0]);
  const sent = transaction.send(sender, message("b"));
  await broker.run();
  return { broker, session, receiver, sender, transaction, sent };
}

const contents = async (broker) => summary([...(await broker.drain("q")), ...(await broker.drain("out"))]);

test("A57, A58, A60: nothing shows before the commit, and all of it is on disk when that is answered", async () => {
  const { broker, transaction, sent } = await working();
  expect(transaction.coordinator.link.attached.target.capabilities).toEqual(
    expect.arrayContaining(["amqp:local-transactions", "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn"]),
  );
  expect(transaction.id.length).toBeLessThanOrEqual(32);
  expect([sent.answers, await contents(broker)]).toEqual([[within(transaction.id, ACCEPTED)], []]);
  const { answers } = transaction.coordinator.discharge(transaction.id, false);
  await broker.until(() => answers.length > 0);
  expect([answers, await contents(await broker.restart("power cut"))]).toEqual([[ACCEPTED], ["b:0"]]);
});

test.each([
  ["share the write that answers it", true, () => {}],
  ["do not wait for it beside another open transaction", false, (broker, other) => beginTransaction(broker, other)],
  ["do not hold up other frames", false, (_, other) => other.peer.begin()],
])("the answers to a send and a declare that come with a commit %s", async (_, areTogether, disturb) => {
  const { broker, session, sender, transaction } = await working();
  const other = session.peer.begin();
  await broker.run();
  await disturb(broker, other);
  const { coordinator, id } = transaction;
  const all = [transaction.send(sender, message("c")), coordinator.discharge(id, false), coordinator.declare()];
  const answered = () => all.map(({ answers }) => answers.length);
  await broker.until(() => answered().includes(1));
  expect(answered()).toEqual([1, areTogether ? 1 : 0, 1]);
  await broker.run();
  expect([answered(), await contents(broker)]).toEqual([
    [1, 1, 1],
    ["b:0", "c:0"],
  ]);
});

test.each([
  ["a rollback", ({ transaction }) => transaction.rollBack()],
  ["the end of the coordinator link", ({ transaction }) => transaction.coordinator.link.detach()],
  ["the end of its session", ({ transaction }) => transaction.coordinator.link.session.send({ kind: "end" })],
  ["a close", ({ session }) => session.peer.send({ kind: "close" })],
  ["a lost connection", ({ session }) => session.peer.vanish()],
])("A62, A63: %s drops the sends and returns what was taken, marked", async (_, end) => {
  const state = await working();
  await end(state);
  expect(await contents(state.broker)).toEqual(["a:1"]);
  await state.broker.run();
  expect([state.broker.core.store.tables.rowCount, state.broker.core.router.transactions.open.size]).toEqual([0, 0]);
});

test.each(["stop", "kill", "power cut"] as const)("a %s rolls an open transaction back", async (ending) => {
  const broker = await (await working()).broker.restart(ending);
  expect([await contents(broker), rowsLeft(broker)]).toEqual([["a:1"], 0]);
});

test("A61: an acknowledgement outlives its consumer's link", async () => {
  const { broker, receiver, transaction } = await working();
  receiver.detach();
  expect(await contents(broker)).toEqual([]);
  expect([await transaction.commit(), await contents(broker)]).toEqual(["accepted", ["b:0"]]);
});

test("A61, A62: an unsettled acknowledgement is settled at a commit, and stays with its consumer at a rollback", async () => {
  const broker = await withQueue({}, lettered("ab"));
  const receiver = await consumer(broker, "q", 2);
  const [a, b] = receiver.messages;
  const [kept, undone] = [
    await beginTransaction(broker, receiver.session),
    await beginTransaction(broker, receiver.session),
  ];
  kept.accept(receiver, a, false);
  undone.accept(receiver, b, false);
  await kept.commit();
  await undone.rollBack();
  expect([verdict(a.answers.at(-1)), await broker.drain("q")]).toEqual(["accepted", []]);
  await settle(broker, receiver, "b", RELEASED);
  expect(bodiesOf(await broker.drain("q"))).toEqual(["b"]);
});

test("F27: the first of five returns to its place after a rollback, ahead of the released prefetch", async () => {
  const broker = await withQueue({}, lettered("abcde"));
  const receiver = await consumer(broker, "q", 3);
  const transaction = await beginTransaction(broker, receiver.session);
  transaction.accept(receiver, receiver.messages[0]);
  await transaction.rollBack();
  for (const body of "cb") await settle(broker, receiver, body, RELEASED);
  expect(summary(await broker.drain("q"))).toEqual(["a:1", "b:0", "c:0", "d:0", "e:0"]);
});

test("A59: an empty transaction costs no write and never times out", async () => {
  const broker = await withQueue({}, [], { transactions: { timeout: "1s" } });
  const { session } = await producer(broker, "q");
  await broker.run(3000);
  let changes = 0;
  broker.disk.onChange = () => changes++;
  const transaction = await beginTransaction(broker, session);
  await broker.run(5000);
  expect([await transaction.commit(), changes]).toEqual(["accepted", 0]);
});

test("A60: one refused send fails the commit, even if that was sent before the refusal came", async () => {
  const { broker, sender, transaction } = await working({ destinations: [{ name: "out", maxMessages: 1 }] });
  const { answers } = transaction.send(sender, message("too many"));
  expect([await transaction.commit(), verdict(answers[0])]).toEqual([LIMIT_EXCEEDED, LIMIT_EXCEEDED]);
  expect(await contents(broker)).toEqual(["a:1"]);
});

test("A60: a send that is refused before it reaches a destination fails the commit too", async () => {
  const { broker, sender, transaction } = await working();
  transaction.send(sender, Buffer.from("junk"));
  expect([await transaction.commit(), await contents(broker)]).toEqual(["amqp:decode-error", ["a:1"]]);
});

test("A63: a coordinator that takes no rejections has its link closed with the error", async () => {
  const { broker, transaction } = await working({ transactions: { timeout: "1s" } }, ["amqp:accepted:list"]);
  await broker.run(3000);
  await transaction.commit();
  expect(transaction.coordinator.link.condition).toBe("amqp:transaction:timeout");
});

test.each([
  ["another client", "amqp:transaction:rollback"],
  ["QpidJMS", "amqp:precondition-failed"],
])("A64: %s learns of a rollback by %s", async (product, condition) => {
  const broker = await withQueue();
  const sender = await producer(broker, "q", { properties: new Map([["product", product]]) });
  const transaction = await beginTransaction(broker, sender.session);
  transaction.send(sender, message("a"));
  await broker.run();
  await manage(broker, "transaction.rollback", { id: (await manage(broker, "transaction.list")).items[0].id });
  expect(await transaction.commit()).toBe(condition);
});

test("A67: a global id is refused", async () => {
  const broker = await withQueue();
  const coordinator = new ScriptedCoordinator(broker.session());
  await broker.run();
  const { answers } = coordinator.declare(Buffer.from("xid"));
  await broker.run();
  expect(verdict(answers[0])).toBe("amqp:not-implemented");
});

test.each([5, 400_000])("F31: wherever the power is cut, a commit with %i bytes is whole or absent", async (size) => {
  const { broker, session, transaction } = await working();
  const names = ["one", "two", "three"];
  const subscribe = (on, name, credit) =>
    consumer(on, source("/topic/t", { durable: true }), credit, { containerId: name }, { name });
  for (const name of names) await subscribe(broker, name, 0);
  const publisher = session.sender("/topic/t");
  await broker.run();
  const results = new Set();
  const commit = () => transaction.send(publisher, message("c".repeat(size))) && transaction.commit();
  for await (const again of afterEachCut(broker, commit)) {
    const found = [...(await again.drain("q")), ...(await again.drain("out"))];
    for (const name of names) found.push(...(await subscribe(again, name, 9)).messages);
    results.add(found.map(({ body }) => body[0]).join(""));
  }
  expect(results).toEqual(new Set(["a", "bccc"]));
});

test.each([
  ["a message that is not persistent", "/queue/live", false],
  ["a subscriber that is not durable", "/topic/live", true],
])("F31: %s does not reveal a commit that a crash can still undo", async (_, address, durable) => {
  const { broker, session, transaction } = await working();
  const [watcher, sender] = [await consumer(broker, address), session.sender(address)];
  await broker.run();
  transaction.send(sender, message("announcement", { durable }));
  transaction.coordinator.discharge(transaction.id, false);
  await broker.until(() => watcher.messages.length > 0);
  const results = new Set();
  for (let cut = 0; cut < 10; cut++) results.add(`${await contents(await broker.restart("power cut"))}`);
  expect(results).toEqual(new Set(["b:0"]));
});

test("F33: work or a commit for a transaction that has ended is refused, and never joins the next", async () => {
  const { broker, session, sender, transaction } = await working();
  await transaction.rollBack();
  const next = await beginTransaction(broker, session);
  next.send(sender, message("next"));
  const late = transaction.send(sender, message("late"));
  expect([await transaction.commit(), verdict(late.answers[0]) ?? sender.condition]).toEqual([UNKNOWN_ID, UNKNOWN_ID]);
  expect(await contents(broker)).toEqual(["a:1"]);
  expect([await next.commit(), await contents(broker)]).toEqual(["accepted", ["next:0"]]);
});

test("F33: a late acknowledgement does not consume its message", async () => {
  const broker = await withQueue({}, lettered("a"));
  const receiver = await consumer(broker, "q", 1);
  const transaction = await beginTransaction(broker, receiver.session);
  await transaction.rollBack();
  transaction.accept(receiver, receiver.messages[0]);
  await broker.run();
  expect(bodiesOf(await broker.drain("q"))).toEqual(["a"]);
});

test("A57: a transaction's id means nothing on another connection", async () => {
  const { broker, transaction } = await working();
  const stranger = new ScriptedCoordinator(broker.session());
  await broker.run();
  const { answers } = stranger.discharge(transaction.id, false);
  await broker.run();
  expect([verdict(answers[0]), await contents(broker)]).toEqual([UNKNOWN_ID, []]);
});

test.each([
  [{ timeout: "3s" }, "amqp:transaction:timeout"],
  [{ maxMessages: 5 }, LIMIT_EXCEEDED],
  [{ maxSize: "5KiB" }, LIMIT_EXCEEDED],
])("F34: %j ends a transaction that is never committed", async (transactions, condition) => {
  const { broker, sender, transaction } = await working({ transactions });
  const { open } = broker.core.router.transactions;
  expect(open.size).toBe(1);
  for (let i = 0; i < 10; i++) {
    transaction.send(sender, message("x".repeat(1000)));
    await broker.run(500);
  }
  expect([open.size, broker.control("out").counts().messages, await contents(broker)]).toEqual([0, 0, ["a:1"]]);
  expect([await transaction.commit(), await contents(broker)]).toEqual([condition, []]);
});

test("A60: a send on a link that the broker has just closed fails the commit", async () => {
  const { broker, sender, transaction } = await working({ limits: { maxMessageSize: "1KiB" } });
  sender.send(message("x".repeat(2000)));
  transaction.send(sender, message("dropped"));
  expect([await transaction.commit(), await contents(broker)]).toEqual(["amqp:precondition-failed", ["a:1"]]);
});

test("A66: credit that is granted within a transaction closes its link", async () => {
  const broker = await withQueue({}, lettered("a"));
  const receiver = await consumer(broker, "q", 0);
  const { id } = await beginTransaction(broker, receiver.session);
  receiver.grant(1, { properties: new Map([["txn-id", id]]) });
  await broker.run();
  expect([receiver.condition, receiver.bodies]).toEqual(["amqp:not-implemented", []]);
});

test.each([
  ["thousands of messages", 6000, 1],
  ["messages that are only on disk", 120, 100_000],
])("F31: wherever the power is cut, a commit that rejects %s is whole or absent", async (_, count, size) => {
  const sent = new Array(count).fill(message(Buffer.alloc(size)));
  const broker = await (await withQueue({}, sent, { store: { cacheSize: "8MiB" } })).restart("stop");
  const receiver = await consumer(broker, "q", count);
  await broker.until(() => receiver.messages.length === count);
  const sender = receiver.session.sender("out");
  const transaction = await beginTransaction(broker, receiver.session);
  transaction.send(sender, message("b"));
  for (const received of receiver.messages) receiver.settle(received, within(transaction.id, REJECTED));
  await broker.run();
  const results = new Set();
  for await (const again of afterEachCut(broker, transaction.commit, 2)) {
    await again.run(500);
    const [waiting, dead] = ["q", DMQ].map((name) => again.control(name).counts().messages);
    results.add(`${waiting} waiting, ${dead} dead, ${(await again.drain("out")).length} sent`);
  }
  results.delete(`${count} waiting, 0 dead, 0 sent`);
  expect(results).toEqual(new Set([`0 waiting, ${count} dead, 1 sent`]));
});
