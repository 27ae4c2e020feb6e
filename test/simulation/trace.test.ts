// O12: the history of one message, by its id.

import { expect, test } from "vitest";
import { scalar } from "../../src/amqp/values.ts";
import { message } from "./messages.ts";
import { manage, refusalOf } from "./operator.ts";
import { beginTransaction, consumer, depth, FAILED, numbered, producer, settle, withQueue } from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";

const named = (id, parts = {}) => message(typeof id === "string" ? id : "x", { ...parts, fields: { messageId: id } });
const trace = (broker: SimulatedBroker, id: string) => manage(broker, "trace", { id });
const steps = async (broker, id) =>
  (await trace(broker, id)).events.map(({ step, queue }) => `${step} ${queue ?? ""}`.trim());

test("a message is followed through failure, death and replay to its end, and its neighbour is not", async () => {
  const broker = await withQueue({ maxAttempts: 2 }, [named("a"), named("b")]);
  const receiver = await consumer(broker, "q", 100, { user: "billing" });
  await settle(broker, receiver, "a", FAILED);
  await settle(broker, receiver, "a", FAILED);
  expect((await trace(broker, "a")).summary).toBe('It is ready in "mq.sys.dmq".');
  await manage(broker, "message.replay", { id: "a" });
  await broker.run(1000);
  await settle(broker, receiver, "a");
  await broker.leave(receiver.session.peer);
  expect(await steps(broker, "a")).toEqual([
    ...["arrived q", "delivered q", "failed q", "delivered q", "failed q", "died q"],
    ...["arrived mq.sys.dmq", "moved mq.sys.dmq", "arrived q", "delivered q", "acknowledged q"],
  ]);
  const { summary, events } = await trace(broker, "a");
  expect(summary).toBe('It has ended. Acknowledged by connection 2 (user "billing" at peer).');
  expect(events.at(-1).time - events.at(-2).time).toBeGreaterThan(900);
  expect(await steps(broker, "b")).toEqual(["arrived q", "delivered q", "returned q"]);
});

test("each end that no consumer sees is told", async () => {
  const broker = await withQueue({ maxMessages: 3 }, [
    named("held"),
    named("expired", { ttl: 500 }),
    named("purged"),
    named("refused"),
  ]);
  await consumer(broker, "q", 1);
  await broker.send("/topic/t", named("unwanted"));
  await broker.send("doomed", named("deleted"));
  await broker.run(2000);
  await manage(broker, "queue.purge", { name: "q" });
  await manage(broker, "queue.delete", { name: "doomed" });
  const summaries = [];
  for (const id of ["held", "expired", "purged", "refused", "unwanted", "deleted", "never"])
    summaries.push((await trace(broker, id)).summary);
  const patterns = [
    /is held in "q"/,
    /expired/,
    /Purged/,
    /maxMessages of 3/,
    /No subscription/,
    /with its queue/,
    /No message/,
  ];
  expect(summaries).toEqual(patterns.map((pattern) => expect.stringMatching(pattern)));
});

test("a transaction's sends are followed to each subscription, or to their rollback", async () => {
  const broker = await withQueue();
  const [first] = [await consumer(broker, "/topic/t"), await consumer(broker, "/topic/t", 0)];
  const sender = await producer(broker, "/topic/t");
  for (const [id, end] of [
    ["kept", "commit"],
    ["undone", "rollBack"],
  ]) {
    const transaction = await beginTransaction(broker, sender.session);
    transaction.send(sender, named(id));
    await broker.run();
    expect((await trace(broker, id)).summary).toContain("has not committed");
    await transaction[end]();
  }
  await settle(broker, first, "kept");
  expect((await trace(broker, "kept")).summary).toMatch(/^It is ready in "\/subscription\/\w+"\.$/);
  expect((await trace(broker, "undone")).summary).toMatch(/rolled back/);
});

test.each([
  ["ID:AMQP_NO_PREFIX:plain", "plain"],
  ["5:1:1-9", "ID:5:1:1-9"],
  ["x".repeat(300), "x".repeat(300)],
  ["0", scalar("ulong", 0n)],
  ["ID:AMQP_ULONG:70000", scalar("ulong", 70_000n)],
  ["00112233-4455-6677-8899-aabbccddeeff", scalar("uuid", Buffer.from("00112233445566778899aabbccddeeff", "hex"))],
  ["ID:AMQP_BINARY:00FF", Buffer.of(0, 255)],
])("the id is found when typed as %.40s", async (typed, id) => {
  const broker = await withQueue({}, [named(id), named("another")]);
  expect(await steps(broker, typed)).toEqual(["arrived q"]);
});

test("the history is bounded, says how far back it reaches, and can be switched off", async () => {
  const ids = Array.from({ length: 100 }, (_, i) => named(`m${i}`));
  const broker = await withQueue({}, ids, { trace: { size: "1KiB" } });
  expect([(await trace(broker, "m67")).summary, await steps(broker, "m68")]).toEqual([
    expect.stringContaining("in the last"),
    ["arrived q"],
  ]);
  expect(await refusalOf(await withQueue({}, ids, { trace: { size: 0 } }), "trace", { id: "m1" })).toMatch(
    /trace\.size/,
  );
});

test("a send that its commit drops is told as dropped", async () => {
  const broker = await withQueue();
  const [sender, doomed] = [await producer(broker, "q"), await producer(broker, "doomed")];
  const twin = { properties: { _AMQ_DUPL_ID: "1" } };
  const [first, second] = [
    await beginTransaction(broker, sender.session),
    await beginTransaction(broker, doomed.session),
  ];
  first.send(sender, named("late", twin));
  second.send(doomed, named("homeless"));
  await broker.run();
  await broker.send("q", named("early", twin));
  await manage(broker, "queue.delete", { name: "doomed" });
  await first.commit();
  await second.commit();
  expect([(await trace(broker, "late")).summary, (await trace(broker, "homeless")).summary]).toEqual([
    expect.stringContaining("duplicate"),
    expect.stringContaining("with its queue"),
  ]);
});

test("a message that comes back after a long purge has passed it is not told as purged", async () => {
  const broker = await withQueue({}, [named("a"), ...numbered(5000, { durable: false })]);
  await consumer(broker, "q", 1);
  const purging = broker.control("q").purge();
  expect(depth(broker, "q")).toBeGreaterThan(1);
  for (const { consumers } of broker.core.router.clients.values()) for (const one of consumers) one.close("mark");
  await broker.clock.finish(purging);
  expect((await trace(broker, "a")).summary).toBe('It is ready in "q".');
});
