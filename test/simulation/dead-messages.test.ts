// The move to the dead message queue, and what is written on a dead message.

import { expect, test } from "vitest";
import { numberOf, scalar } from "../../src/amqp/values.ts";
import { message } from "./messages.ts";
import {
  afterEachCut,
  bodiesOf,
  consumer,
  DMQ,
  deaths,
  FAILED,
  lettered,
  numbered,
  REJECTED,
  settle,
  withQueue,
} from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";

async function rejectAll(broker: SimulatedBroker, address = "q"): Promise<void> {
  const receiver = await consumer(broker, address);
  for (const received of receiver.messages) receiver.settle(received, REJECTED);
  await broker.leave(receiver.session.peer);
}

test("a dead message says why, when and where it died, and after how many failures", async () => {
  const broker = await withQueue({ maxAttempts: 2 }, lettered("a"));
  const receiver = await consumer(broker, "q");
  await settle(broker, receiver, "a", FAILED);
  const diedAt = broker.clock.now();
  await settle(broker, receiver, "a", FAILED);
  const [{ properties }] = await broker.drain(DMQ);
  expect(properties).toEqual({
    JMS_SUN_DMQ_UNDELIVERED_REASON: "UNDELIVERABLE",
    JMS_SUN_DMQ_UNDELIVERED_TIMESTAMP: expect.objectContaining({ type: "long" }),
    JMS_SUN_DMQ_UNDELIVERED_COMMENT: expect.stringMatching(/\w+ \w+/),
    JMS_SUN_DMQ_DELIVERY_COUNT: scalar("int", 2),
    JMS_SUN_DMQ_BODY_TRUNCATED: false,
    JMS_SUN_DMQ_PRODUCING_BROKER: "simulated",
    JMS_SUN_DMQ_DEAD_BROKER: "simulated",
    JMS_WAYBILL_DMQ_DESTINATION: "/queue/q",
  });
  expect(numberOf(properties.JMS_SUN_DMQ_UNDELIVERED_TIMESTAMP)).toBeCloseTo(diedAt, -1);
});

test("a message dies in one subscription and lives on in another", async () => {
  const broker = await withQueue();
  const [rejecting, other] = [await consumer(broker, "/topic/t"), await consumer(broker, "/topic/t", 0)];
  await broker.send("/topic/t", message("a"));
  await broker.run();
  await settle(broker, rejecting, "a", REJECTED);
  other.grant(1);
  expect(await broker.drain(DMQ)).toMatchObject([{ properties: { JMS_WAYBILL_DMQ_DESTINATION: "/topic/t" } }]);
  expect(other.messages).toMatchObject([{ body: "a", deliveryCount: 0 }]);
});

test.each([5, 600_000])("F26: wherever the power is cut, a dying message of %i bytes is in one place", async (size) => {
  const broker = await withQueue({}, [message("x".repeat(size))]);
  const receiver = await consumer(broker, "q");
  const places = new Set();
  for await (const again of afterEachCut(broker, () => receiver.settle(receiver.messages[0], REJECTED))) {
    const sizesIn = async (address) => bodiesOf(await again.drain(address)).map(({ length }) => length);
    places.add(JSON.stringify([await sizesIn("q"), await sizesIn(DMQ)]));
  }
  expect(places).toEqual(new Set([`[[${size}],[]]`, `[[],[${size}]]`]));
});

test("F26: no limit and no pattern's settings make the dead message queue drop or refuse", async () => {
  const destinations = [{ name: ">", maxMessages: 3, whenFull: "remove-oldest", overrideTimeToLive: "5s" }];
  const broker = await withQueue({}, numbered(20), { destinations });
  await broker.run(60_000);
  expect(await broker.drain(DMQ)).toHaveLength(17);
});

test("F26: a message that is rejected in the dead message queue is dropped and counted", async () => {
  const broker = await withQueue({}, lettered("a"));
  await rejectAll(broker);
  await rejectAll(broker, DMQ);
  expect([await broker.drain(DMQ), broker.core.router.discards.get("rejected-dead-message")]).toEqual([[], 1]);
});

const flagged = (flag: string) =>
  [undefined, true, false].map((value) =>
    message(`${value}`, { properties: value === undefined ? {} : { [flag]: value } }),
  );

test.each([
  [true, ["undefined", "true"], 1],
  [false, ["true"], 2],
])("keepDead %s is the default that JMS_SUN_PRESERVE_UNDELIVERED overrides", async (keepDead, kept, dropped) => {
  const broker = await withQueue({ keepDead }, flagged("JMS_SUN_PRESERVE_UNDELIVERED"));
  await rejectAll(broker);
  expect(bodiesOf(await broker.drain(DMQ))).toEqual(kept);
  expect(broker.core.router.discards.get("dead-message-not-kept")).toBe(dropped);
});

test.each([
  ["True", true],
  ["FALSE", false],
])("JMS_SUN_PRESERVE_UNDELIVERED may be the text %s", async (text, isKept) => {
  const sent = message("a", { properties: { JMS_SUN_PRESERVE_UNDELIVERED: text } });
  const broker = await withQueue({ keepDead: !isKept }, [sent]);
  await rejectAll(broker);
  expect(bodiesOf(await broker.drain(DMQ))).toEqual(isKept ? ["a"] : []);
});

test.each([true, false])("JMS_SUN_PRESERVE_UNDELIVERED %s also decides for an expired message", async (preserve) => {
  const sent = message("a", { ttl: 100, properties: { JMS_SUN_PRESERVE_UNDELIVERED: preserve } });
  const broker = await withQueue({ keepExpired: !preserve }, [sent]);
  await broker.run(2000);
  expect(deaths(await broker.drain(DMQ))).toEqual(preserve ? ["a:EXPIRED"] : []);
});

test.each([true, false])(
  "truncateBody %s is the default that JMS_SUN_TRUNCATE_MSG_BODY overrides",
  async (truncateBody) => {
    const broker = await withQueue({}, flagged("JMS_SUN_TRUNCATE_MSG_BODY"), { deadMessages: { truncateBody } });
    await rejectAll(broker);
    const dead = await broker.drain(DMQ);
    expect(dead.map(({ properties }) => properties.JMS_SUN_DMQ_BODY_TRUNCATED)).toEqual([truncateBody, true, false]);
    expect(dead.map(({ body }) => !body)).toEqual([truncateBody, true, false]);
  },
);

test.each([
  [true, 2],
  [false, 1],
])("log %s is the default that JMS_SUN_LOG_DEAD_MESSAGES overrides", async (log, lines) => {
  const broker = await withQueue({}, flagged("JMS_SUN_LOG_DEAD_MESSAGES"), { deadMessages: { log } });
  await rejectAll(broker);
  await broker.run();
  expect(broker.logs.filter(({ text }) => text.includes("UNDELIVERABLE"))).toHaveLength(lines);
});

test.each([5, 600_000])(
  "a message of %i bytes that is rejected as its subscriber leaves is kept, through a restart",
  async (size) => {
    const broker = await withQueue({}, [], { store: { cacheSize: "8MiB" } });
    const receiver = await consumer(broker, "/topic/t");
    await broker.send("/topic/t", message("x".repeat(size)));
    await broker.run();
    // Pushes the body out of the cache, so that the move must wait for a read.
    if (size > 5) await broker.send("q", ...new Array(50).fill(message(Buffer.alloc(200_000), { durable: false })));
    receiver.settle(receiver.messages[0], REJECTED);
    receiver.detach();
    await broker.run(500);
    expect(broker.control(DMQ).counts().messages).toBe(1);
    expect(bodiesOf(await (await broker.restart("stop")).drain(DMQ)).map(({ length }) => length)).toEqual([size]);
  },
);
