// Growing delays, poison messages and the acknowledgement deadline.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import {
  ACCEPTED,
  beginTransaction,
  bodiesOf,
  consumer,
  DMQ,
  deaths,
  FAILED,
  lettered,
  numbered,
  RELEASED,
  settle,
  summary,
  withQueue,
} from "./scenes.ts";
import type { ScriptedLink } from "./scripted-peer.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";

/** Gives the latest delivery an outcome, and returns the simulated time until the next. */
async function waitAfter(broker: SimulatedBroker, receiver: ScriptedLink, state: object): Promise<number> {
  const [since, count] = [broker.clock.elapsed(), receiver.messages.length];
  receiver.settle(receiver.messages.at(-1), state);
  await broker.until(() => receiver.messages.length > count);
  return broker.clock.elapsed() - since;
}

test("the redelivery delay grows by its multiplier up to its maximum", async () => {
  const entry = { redeliveryDelay: "1s", redeliveryMultiplier: 3, maxRedeliveryDelay: "20s" };
  const broker = await withQueue(entry, lettered("a"));
  const receiver = await consumer(broker, "q");
  const seconds = [];
  for (let i = 0; i < 5; i++) seconds.push(Math.round((await waitAfter(broker, receiver, FAILED)) / 1000));
  expect(seconds).toEqual([1, 3, 9, 20, 20]);
});

test("a message that waits for redelivery is passed over, also after a restart, and a release does not wait", async () => {
  const first = await withQueue({ redeliveryDelay: "10s" }, lettered("abc"));
  const receiver = await consumer(first, "q", 2);
  await settle(first, receiver, "a", FAILED);
  await settle(first, receiver, "b", RELEASED);
  const broker = await first.restart("stop");
  expect(summary(await broker.drain("q"))).toEqual(["b:0", "c:0"]);
  await broker.run(11_000);
  expect(summary(await broker.drain("q"))).toEqual(["a:1"]);
});

test("A56: a consumer that only releases is slowed down to once a second, until it settles something", async () => {
  const broker = await withQueue({}, lettered("a"));
  const receiver = await consumer(broker, "q", 1000);
  const waits = [];
  for (let i = 0; i < 60; i++) waits.push(await waitAfter(broker, receiver, RELEASED));
  expect([waits[0], waits.at(-1)]).toEqual([expect.closeTo(0, -1), expect.closeTo(1000, -2)]);
  expect(receiver.messages.at(-1).deliveryCount).toBe(0);
  await settle(broker, receiver, "a");
  await broker.run(1000);
  await broker.send("q", message("b"));
  await broker.run();
  expect(await waitAfter(broker, receiver, RELEASED)).toBeLessThan(5);
});

test.each(["stop", "kill", "power cut"] as const)("a %s with a message out is not a failure", async (ending) => {
  let broker = await withQueue({ maxAttempts: 2 }, lettered("a"));
  for (let i = 0; i < 4; i++) {
    expect((await consumer(broker, "q")).bodies).toEqual(["a"]);
    broker = await broker.restart(ending);
  }
  const receiver = await consumer(broker, "q");
  await settle(broker, receiver, "a", FAILED);
  expect(receiver.messages.map(({ deliveryCount }) => deliveryCount > 0)).toEqual([true, true]);
});

test.each([
  [0, "crashes"],
  [7, "crashes"],
  [0, "rolls back"],
  [7, "rolls back"],
])("F25: when message %i of 100 %s each consumer, it dies alone", async (poison, effect) => {
  const broker = await withQueue({ maxAttempts: 3 }, numbered(100));
  const done = [];
  for (let round = 0; round < 200 && done.length < 99; round++) {
    const receiver = await consumer(broker, "q", 50);
    const { peer } = receiver.session;
    const isPoisoned = receiver.bodies.includes(`${poison}`);
    if (effect === "crashes" && isPoisoned) {
      peer.vanish();
      continue;
    }
    const transaction = await beginTransaction(broker, receiver.session);
    const batch = [...receiver.messages];
    receiver.grant(0);
    for (const received of batch) transaction.accept(receiver, received);
    await (isPoisoned ? transaction.rollBack() : transaction.commit());
    if (!isPoisoned) done.push(...bodiesOf(batch));
    await broker.leave(peer);
  }
  expect(deaths(await broker.drain(DMQ))).toEqual([`${poison}:UNDELIVERABLE`]);
  expect(done.map(Number)).toEqual([...new Array(100).keys()].filter((i) => i !== poison));
});

test("F25: on its last attempt, nothing follows a message until it is settled", async () => {
  const broker = await withQueue({ maxAttempts: 2 }, lettered("abc"));
  (await consumer(broker, "q", 2)).session.peer.vanish();
  const receiver = await consumer(broker, "q");
  expect(receiver.bodies).toEqual(["a"]);
  await settle(broker, receiver, "a");
  expect(receiver.bodies).toEqual(["a", "b"]);
  await settle(broker, receiver, "b");
  expect(receiver.bodies).toEqual(["a", "b", "c"]);
});

test("a consumer that settles nothing by the deadline loses all it holds, and is passed over until it settles", async () => {
  const broker = await withQueue({ ackDeadline: "10s" }, lettered("ab"));
  const stuck = await consumer(broker, "q");
  const healthy = await consumer(broker, "q");
  await broker.run(9800);
  expect(healthy.bodies).toEqual([]);
  await broker.run(5200);
  expect(summary(healthy.messages)).toEqual(["a:1", "b:1"]);
  for (const received of healthy.messages) healthy.settle(received);
  await broker.send("q", ...lettered("cd"));
  await settle(broker, stuck, "a");
  await broker.send("q", ...lettered("ef"));
  await broker.run();
  expect([stuck.bodies.slice(2).length, healthy.bodies.slice(2, 4)]).toEqual([1, ["c", "d"]]);
});

test("a consumer that is working loses only its overdue message", async () => {
  const broker = await withQueue({ ackDeadline: "10s" }, numbered(20));
  const busy = await consumer(broker, "q", 20);
  const other = await consumer(broker, "q");
  for (let i = 1; i <= 15; i++) {
    busy.settle(busy.messages[i]);
    await broker.run(1000);
  }
  expect(summary(other.messages)).toEqual(["0:1"]);
});

test("the deadline runs from when a message becomes the oldest, so a long prefetch does no harm", async () => {
  const broker = await withQueue({ ackDeadline: "2s" }, numbered(20));
  const receiver = await consumer(broker, "q");
  for (let i = 0; i < 20; i++) {
    await broker.run(1500);
    receiver.settle(receiver.messages[i]);
  }
  expect([receiver.messages.length, await broker.drain("q")]).toEqual([20, []]);
});

test("a stuck consumer with no competitor is served again, until the message has used its attempts", async () => {
  const broker = await withQueue({ ackDeadline: "1s", maxAttempts: 3 }, lettered("a"));
  const receiver = await consumer(broker, "q");
  await broker.run(10_000);
  expect(summary(receiver.messages)).toEqual(["a:0", "a:1", "a:2"]);
  expect(deaths(await broker.drain(DMQ))).toEqual(["a:UNDELIVERABLE"]);
});

test.each([false, true])("a late outcome has no effect, and fails a commit (transacted: %s)", async (transacted) => {
  const broker = await withQueue({ ackDeadline: "1s" }, lettered("a"));
  const late = await consumer(broker, "q", 1);
  await broker.run(2000);
  if (transacted) {
    const transaction = await beginTransaction(broker, late.session);
    transaction.accept(late, late.messages[0]);
    expect(await transaction.commit()).toMatch(/^amqp:/);
  } else await settle(broker, late, "a", ACCEPTED);
  expect(summary(await broker.drain("q"))).toEqual(["a:1"]);
});

test.each(["a transaction", "another link"])(
  "F25: a poison message held by %s dies without its neighbour",
  async (holder) => {
    const broker = await withQueue({ maxAttempts: 3 }, lettered("pn"));
    for (let round = 0; round < 10 && broker.control(DMQ).counts().messages === 0; round++) {
      const receiver = await consumer(broker, "q", holder === "a transaction" ? 2 : 1);
      const { session, messages } = receiver;
      if (holder === "a transaction") (await beginTransaction(broker, session)).accept(receiver, messages[0]);
      else session.receiver("q", 1);
      await broker.run();
      session.peer.vanish();
      await broker.run();
    }
    expect([deaths(await broker.drain(DMQ)), bodiesOf(await broker.drain("q"))]).toEqual([["p:UNDELIVERABLE"], ["n"]]);
  },
);
