// Links whose sender can ask which of its sends and commits took effect.

import { expect, test } from "vitest";
import { numberOf, scalar } from "../../src/amqp/values.ts";
import { message } from "./messages.ts";
import { manage } from "./operator.ts";
import { afterEachCut, beginTransaction, bodiesOf, lettered, verdict, withQueue } from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";

const numbering = (next: number, name = "me") => ({
  properties: new Map().set("waybill:sender", name).set("waybill:next", scalar("ulong", BigInt(next))),
});

async function attach(broker: SimulatedBroker, next: number, open = {}) {
  const sender = broker.session(open).sender("q", numbering(next));
  await broker.run();
  return sender;
}

function historyOf({ attached: { properties } }) {
  return properties && [numberOf(properties.get("waybill:last")), ...properties.get("waybill:gaps").map(numberOf)];
}

test("a new link learns which sends were refused, even after a restart", async () => {
  let broker = await withQueue({ maxMessageSize: 10 });
  const sender = await attach(broker, 1);
  expect(historyOf(sender)).toBeUndefined();
  const tooLarge = message("x".repeat(100));
  for (const bytes of [message("a"), tooLarge, Buffer.of(1, 2, 3), message("b"), tooLarge]) sender.send(bytes);
  await broker.run();
  broker = await broker.restart("power cut");
  const second = await attach(broker, 6);
  expect(historyOf(second)).toEqual([4, 2, 3]);
  second.send(message("c"));
  await broker.run();
  expect(historyOf(await attach(broker, 7))).toEqual([6, 2, 3, 5, 5]);
});

test("hundreds of gaps outlast a restart", async () => {
  const broker = await withQueue({ maxMessageSize: 10 });
  const sender = await attach(broker, 1);
  for (let number = 1; number <= 500; number++) sender.send(message(number % 5 < 2 ? "a" : "x".repeat(100)));
  await broker.run();
  const gaps = Array.from({ length: 100 }, (_, i) => [5 * i + 2, 5 * i + 4]).flat();
  expect(historyOf(await attach(await broker.restart("power cut"), 501))).toEqual([500, ...gaps]);
});

test("wherever the power is cut, the last number is that of the last message in the queue", async () => {
  const broker = await withQueue();
  const sender = await attach(broker, 1);
  const act = async () => {
    for (const bytes of lettered("abcd")) {
      sender.send(bytes);
      await broker.run(1);
    }
  };
  const seen = new Set();
  for await (const survivor of afterEachCut(broker, act, 4)) {
    const count = (await survivor.drain("q")).length;
    expect(historyOf(await attach(survivor, 5))).toEqual([count]);
    seen.add(count);
  }
  expect(seen.size).toBeGreaterThan(1);
});

test("what an older link sends after a newer one has asked is dropped", async () => {
  const broker = await withQueue();
  const older = await attach(broker, 1);
  expect(historyOf(await attach(broker, 2))).toEqual([0]);
  older.send(message("late"));
  await broker.run();
  expect([older.condition, await broker.drain("q")]).toEqual(["amqp:resource-locked", []]);
});

test("each user has names of their own, and numbers may not go back", async () => {
  const broker = await withQueue();
  const first = await attach(broker, 5);
  first.send(message("a"));
  await broker.run();
  expect(historyOf(await attach(broker, 1, { user: "other" }))).toBeUndefined();
  expect(first.detached).toBeUndefined();
  expect((await attach(broker, 5)).condition).toBe("amqp:invalid-field");
  expect((await attach(broker, 0)).condition).toBe("amqp:invalid-field");
  expect(historyOf(await attach(broker, 6))).toEqual([5, 1, 4]);
});

test("a name is forgotten when its client leaves, or a day after it was lost, but not by a stop", async () => {
  let broker = await withQueue();
  await broker.leave((await attach(broker, 1)).session.peer);
  expect(historyOf(await attach(broker, 1))).toBeUndefined();
  broker = await broker.restart("stop");
  const sender = await attach(broker, 1);
  expect(historyOf(sender)).toEqual([0]);
  sender.session.peer.vanish();
  await broker.run(24 * 3600_000 + 2000);
  expect(historyOf(await attach(broker, 1))).toBeUndefined();
});

test.each([
  ["answers", (sender) => sender.detach(), undefined],
  ["leaves", (sender, broker) => broker.leave(sender.session.peer), undefined],
  ["is cut off", (sender) => sender.session.peer.vanish(), [0]],
])("a deleted destination's sender that %s is remembered only if it may not know", async (_, act, history) => {
  const broker = await withQueue();
  const sender = await attach(broker, 1);
  await manage(broker, "queue.delete", { name: "q" });
  await broker.run();
  expect(sender.condition).toBe("amqp:resource-deleted");
  await act(sender, broker);
  await broker.run();
  expect(historyOf(await attach(broker, 1))).toEqual(history);
});

test("wherever the power is cut, a commit's number took effect exactly if its work did", async () => {
  const broker = await withQueue();
  const session = broker.session();
  const sender = session.sender("q");
  const transaction = await beginTransaction(broker, session, undefined, numbering(1));
  transaction.send(sender, message("a"));
  const seen = new Set();
  for await (const survivor of afterEachCut(broker, transaction.commit, 4)) {
    const count = (await survivor.drain("q")).length;
    const { coordinator } = await beginTransaction(survivor, survivor.session(), undefined, numbering(2));
    expect(historyOf(coordinator.link)).toEqual([count]);
    seen.add(count);
  }
  expect(seen).toEqual(new Set([0, 1]));
});

test("asking about a commit that has not arrived rolls its transaction back", async () => {
  const broker = await withQueue();
  const session = broker.session();
  const sender = session.sender("q");
  const transaction = await beginTransaction(broker, session, undefined, numbering(1));
  const delivery = transaction.send(sender, message("a"));
  const { coordinator } = await beginTransaction(broker, broker.session(), undefined, numbering(2));
  await transaction.commit();
  expect([verdict(delivery.answers[0]), historyOf(coordinator.link)]).toEqual(["accepted", [0]]);
  expect(bodiesOf(await broker.drain("q"))).toEqual([]);
});

test("a link that is refused for its old number leaves the present link alone", async () => {
  const broker = await withQueue({});
  const present = await attach(broker, 1);
  present.send(message("a"));
  await broker.run();
  const stale = await attach(broker, 1);
  expect([stale.detached.error.description, present.detached]).toEqual([
    expect.stringContaining("reached 1"),
    undefined,
  ]);
});
