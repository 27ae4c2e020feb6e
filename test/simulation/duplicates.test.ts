// Resends that are recognised by their id.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import {
  ACCEPTED,
  afterEachCut,
  beginTransaction,
  bodiesOf,
  consumer,
  producer,
  verdict,
  withQueue,
} from "./scenes.ts";

const withId = (body: string, id = "id") => message(body, { properties: { _AMQ_DUPL_ID: id } });

test("A88: a duplicate is confirmed, dropped and counted, also after the first was consumed and a crash", async () => {
  const first = await withQueue({}, [withId("first"), withId("second"), withId("other", "other")]);
  expect(bodiesOf(await first.drain("q"))).toEqual(["first", "other"]);
  const broker = await first.restart("power cut");
  expect([await broker.send("q", withId("third")), await broker.drain("q")]).toEqual([[ACCEPTED], []]);
  expect([first, broker].map(({ core }) => core.router.discards.get("duplicate"))).toEqual([1, 1]);
});

test("A87: RabbitMQ's header gives an id too", async () => {
  const sent = [..."aab"].map((id, i) => message(`${i}`, { properties: { "x-deduplication-header": id } }));
  expect(bodiesOf(await (await withQueue({}, sent)).drain("q"))).toEqual(["0", "2"]);
});

test("an id belongs to one user and one destination", async () => {
  const broker = await withQueue({}, [withId("admin's")]);
  const subscriber = await consumer(broker, "/topic/q");
  (await producer(broker, "q", { user: "clerk" })).send(withId("clerk's"));
  await broker.send("other", withId("elsewhere"));
  await broker.send("/topic/q", withId("published"), withId("published again"));
  const found = [...(await broker.drain("q")), ...(await broker.drain("other")), ...subscriber.messages];
  expect(bodiesOf(found)).toEqual(["admin's", "clerk's", "elsewhere", "published"]);
});

test.each([
  [true, ["a"]],
  [false, ["a", "b"]],
])("A88: detectDuplicatesById %s", async (detectDuplicatesById, expected) => {
  const sent = ["a", "b"].map((body) => message(body, { fields: { messageId: "ID:1" } }));
  expect(bodiesOf(await (await withQueue({ detectDuplicatesById }, sent)).drain("q"))).toEqual(expected);
});

test.each([5, 400_000])("F23: wherever the power is cut, a resend of %i bytes leaves one copy", async (size) => {
  const broker = await withQueue();
  const sender = await producer(broker, "q");
  const survivors = new Set();
  for await (const again of afterEachCut(broker, () => sender.send(withId("a".repeat(size))))) {
    expect(await again.send("q", withId("b".repeat(size)))).toEqual([ACCEPTED]);
    survivors.add((await again.drain("q")).map(({ body }) => body[0]).join(""));
  }
  expect(survivors).toEqual(new Set(["a", "b"]));
});

test("F23: a duplicate is not confirmed before its original is stored", async () => {
  const broker = await withQueue();
  const [one, other] = [await producer(broker, "q"), await producer(broker, "q")];
  one.send(withId("original"));
  const { answers } = other.send(withId("resend"));
  await broker.run(0);
  expect(answers).toEqual([]);
  await broker.until(() => answers.length > 0);
  expect(bodiesOf(await (await broker.restart("power cut")).drain("q"))).toEqual(["original"]);
});

test("a send that was refused does not use up its id", async () => {
  const broker = await withQueue({ maxMessages: 1 }, [message("filler"), withId("refused")]);
  await broker.drain("q");
  await broker.send("q", withId("retried"));
  expect(bodiesOf(await broker.drain("q"))).toEqual(["retried"]);
});

test("A88: a duplicate in a transaction is dropped, and the rest commits", async () => {
  const broker = await withQueue({}, [withId("first")]);
  const sender = await producer(broker, "q");
  const transaction = await beginTransaction(broker, sender.session);
  for (const bytes of [withId("again"), withId("new", "new"), withId("new again", "new")])
    transaction.send(sender, bytes);
  expect([await transaction.commit(), bodiesOf(await broker.drain("q"))]).toEqual(["accepted", ["first", "new"]]);
});

test.each(["commit", "rollBack"] as const)("an id in an open transaction leaves one copy after its %s", async (end) => {
  const broker = await withQueue();
  const sender = await producer(broker, "q");
  const transaction = await beginTransaction(broker, sender.session);
  transaction.send(sender, withId("inside"));
  await broker.run();
  expect(verdict((await broker.send("q", withId("outside")))[0])).toBe("accepted");
  await transaction[end]();
  expect(await broker.drain("q")).toHaveLength(1);
});

test("an id is forgotten after the window, and its storage is freed", async () => {
  const broker = await withQueue({}, [withId("a")], { duplicates: { window: "10s" } });
  await broker.run(9000);
  await broker.send("q", withId("b"));
  await broker.run(5000);
  await broker.send("q", withId("c"));
  expect(bodiesOf(await broker.drain("q"))).toEqual(["a", "c"]);
  await broker.run(20_000);
  expect(broker.core.store.tables.rowCount).toBe(0);
});

test("the oldest id is forgotten once maxIds newer ones have come", async () => {
  const sent = [..."abcdba"].map((id) => withId(id, id));
  const broker = await withQueue({}, sent, { duplicates: { maxIds: 3 } });
  expect(bodiesOf(await broker.drain("q")).join("")).toBe("abcda");
});
