// Local transactions, also when the connection is cut in the middle of one.

import { expect, test } from "vitest";
import { startBroker } from "../../src/broker.ts";
import { drain, failsWith, numerals, PATIENTLY, relayedScene, scene, sendAll, texts } from "./scene.ts";

/** A session that has taken "a" from `in` and sent "A" to `out`. "b" is fetched ahead. */
async function midway<Scene extends Awaited<ReturnType<typeof scene>>>(all: Scene) {
  await sendAll(all.connection, "in", ["a", "b"]);
  const session = await all.connection.transactedSession();
  const consumer = await session.consumer("in");
  await session.send("out", (await consumer.receive()).text().toUpperCase());
  const next = async () => {
    const message = await consumer.receive();
    return [message.text(), message.redelivered];
  };
  return { ...all, session, consumer, next };
}

test("a receive and a send take effect together, at the commit", async () => {
  const { connection, session, depth } = await midway(await scene());
  expect([depth("in"), await drain(connection, "out")]).toEqual([2, []]);
  await session.commit();
  expect([depth("in"), await texts(drain(connection, "out"))]).toEqual([1, ["A"]]);
  await session.commit();
});

test("a rollback drops the sends, and its messages come again before those fetched ahead", async () => {
  const { session, next, depth } = await midway(await scene());
  await session.rollback();
  expect([...(await next()), ...(await next())]).toEqual(["a", true, "b", false]);
  await session.commit();
  expect([depth("in"), depth("out")]).toEqual([0, 0]);
});

test("a close rolls back", async () => {
  const { connection, session } = await midway(await scene());
  await session.close();
  await expect(session.commit()).rejects.toEqual(failsWith("TRANSACTION_ROLLED_BACK"));
  expect([await texts(drain(connection, "in")), await drain(connection, "out")]).toEqual([["a", "b"], []]);
});

test("messages from a loop that has ended are still committed or rolled back", async () => {
  const { connection, depth } = await scene();
  await sendAll(connection, "in", ["a", "b", "c"]);
  const session = await connection.transactedSession();
  const take = async (limit) => {
    for await (const message of session.messages("in", { limit })) void session.send("out", message.text());
  };
  await take(2);
  await session.rollback();
  await take(2);
  await session.commit();
  expect([depth("in"), await texts(drain(connection, "out"))]).toEqual([1, ["a", "b"]]);
});

test.each([
  ["the broker", "mq.no*", "x"],
  ["the client", "out", { priority: 99 }],
])("a send that %s refuses fails the commit, though nobody awaited it", async (_, address, message) => {
  const { session, next, depth } = await midway(await scene());
  void session.send(address, message);
  await expect(session.commit()).rejects.toEqual(failsWith("TRANSACTION_ROLLED_BACK"));
  expect(await next()).toEqual(["a", true]);
  await session.commit();
  expect([depth("in"), depth("out")]).toEqual([1, 0]);
});

test("commits and rollbacks that nobody awaits keep their order", async () => {
  const { connection } = await scene();
  const session = await connection.transactedSession();
  const endings = numerals(30).map((text) => {
    void session.send("q", text);
    return text % 3 === 0 ? session.rollback() : session.commit();
  });
  await Promise.all(endings);
  expect(await texts(drain(connection, "q"))).toEqual(numerals(30).filter((text) => text % 3 !== 0));
});

test("a listener that throws rolls back, until its message is dead", async () => {
  const { connection, depth } = await scene({}, { destinations: [{ name: "in", maxAttempts: 3 }] });
  await sendAll(connection, "in", ["poison", "good"]);
  const session = await connection.transactedSession();
  await session.listen("in", async (message) => {
    await session.send("out", message.text());
    if (message.text() === "poison") throw new Error("cannot");
    await session.commit();
  });
  await expect.poll(() => depth("in"), PATIENTLY).toBe(0);
  expect(await texts(drain(connection, "out"))).toEqual(["good"]);
  expect(await texts(drain(connection, "mq.sys.dmq"))).toEqual(["poison"]);
});

test("B169: work that a reconnection cut is never half committed", async () => {
  const { session, next, depth, reconnect } = await midway(await relayedScene());
  await reconnect();
  await session.send("out", "after the cut");
  await expect(session.commit()).rejects.toEqual(failsWith("TRANSACTION_ROLLED_BACK"));
  expect([depth("out"), await next()]).toEqual([0, ["a", true]]);
  await session.commit();
  expect(depth("in")).toBe(1);
});

test("a reconnection between transactions costs nothing", async () => {
  const { session, depth, reconnect } = await midway(await relayedScene());
  await session.commit();
  await reconnect();
  await session.send("out", "B");
  await session.commit();
  expect(depth("out")).toBe(2);
});

test("a commit whose answer was lost succeeds, once the broker has been asked", async () => {
  const { session, next, depth, losing } = await midway(await relayedScene());
  await losing("broker", () => session.commit());
  expect([depth("in"), depth("out"), (await next())[0]]).toEqual([1, 1, "b"]);
});

test("a commit that never arrived is known to be rolled back", async () => {
  const { session, next, depth, losing } = await midway(await relayedScene());
  await expect(losing("client", () => session.commit())).rejects.toEqual(failsWith("TRANSACTION_ROLLED_BACK"));
  expect([depth("out"), await next()]).toEqual([0, ["a", true]]);
});

test.each([
  [false, "TRANSACTION_IN_DOUBT"],
  [true, undefined],
])(
  "a commit that was delivered but stored no message is not called rolled back after a crash (persistent: %s)",
  async (persistent, code) => {
    const { broker, connection, direct, relay } = await relayedScene();
    const subscriber = await direct.consumer("/topic/t");
    const session = await connection.transactedSession();
    await session.send("/topic/t", { text: "x", persistent });
    void relay.lose("broker");
    const outcome = session.commit().catch((error) => error.code);
    expect((await subscriber.receive()).text()).toBe("x");
    await broker.crash();
    await broker.restart();
    relay.cut();
    expect(await outcome).toBe(code);
  },
);

test("a non-persistent send that was delivered before a crash is sent again marked", async () => {
  const { broker, connection, direct, relay } = await relayedScene();
  const consumer = await direct.consumer("q");
  const producer = await connection.producer("q", { persistent: false });
  const next = () => consumer.receive().then((message) => [message.text(), message.redelivered]);
  await producer.send("first");
  await next();
  void relay.lose("broker");
  const sent = producer.send("x");
  expect(await next()).toEqual(["x", false]);
  await broker.crash();
  await broker.restart();
  relay.cut();
  await sent;
  await producer.send("y");
  expect([await next(), await next()]).toEqual([
    ["x", true],
    ["y", false],
  ]);
});

test("a commit is in doubt if the broker that answers next is another", async () => {
  const settings = { services: { amqp: { allowAnonymous: true } } };
  const all = await relayedScene({}, settings);
  await using other = await startBroker({ settings });
  await using connection = await all.open({}, `amqp://127.0.0.1:${all.relay.port}`);
  const { session, losing, relay, depth } = await midway({ ...all, connection });
  await all.connection.close();
  relay.target = other.ports.amqp;
  await expect(losing("broker", () => session.commit())).rejects.toEqual(failsWith("TRANSACTION_IN_DOUBT"));
  expect(depth("out")).toBe(1);
});

/** Only the attach of a coordinator, and its answer, hold this. */
const COORDINATOR = "amqp:local-transactions";

test("a session's first commit is settled even if its reconnection is cut too", async () => {
  const { session, relay, losing } = await midway(await relayedScene());
  relay.cutAt("broker", COORDINATOR);
  await expect(losing("client", () => session.commit())).rejects.toEqual(failsWith("TRANSACTION_ROLLED_BACK"));
  expect(relay.arrivals).toBe(3);
});

test("another broker cannot pass for the first by having been asked before", async () => {
  const settings = { services: { amqp: { allowAnonymous: true } } };
  const all = await relayedScene({}, settings);
  await using other = await startBroker({ settings });
  await using connection = await all.open({}, `amqp://127.0.0.1:${all.relay.port}`);
  const { session, losing, relay } = await midway({ ...all, connection });
  await all.connection.close();
  relay.target = other.ports.amqp;
  relay.cutAt("broker", COORDINATOR);
  await expect(losing("broker", () => session.commit())).rejects.toEqual(failsWith("TRANSACTION_IN_DOUBT"));
  expect(relay.arrivals).toBe(4);
});

test("the time that a session is idle does not count against its next transaction", async () => {
  const { broker, session, depth } = await midway(await scene());
  await session.commit();
  await session.producer("out");
  await broker.clock.advance("1d");
  await session.send("out", "later");
  await session.commit();
  expect(depth("out")).toBe(2);
});
