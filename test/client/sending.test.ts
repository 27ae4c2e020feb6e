// Confirms, refusals and back-pressure.

import { getEventListeners } from "node:events";
import { expect, test } from "vitest";
import { drain, failsWith, numerals, PATIENTLY, relayedScene, scene, sendAll, texts } from "./scene.ts";

test("overlapping sends keep their order, beyond the broker's credit and the numbers that it remembers", async () => {
  const { connection } = await scene();
  await sendAll(connection, "q", numerals(25_000));
  expect(await texts(drain(connection, "q"))).toEqual(numerals(25_000));
});

test("a refusal reaches its own send with the broker's code, and the link goes on", async () => {
  const { connection } = await scene({}, { destinations: [{ name: "q", maxMessages: 1, whenFull: "reject-newest" }] });
  const [first, second] = await Promise.allSettled([connection.send("q", "a"), connection.send("q", "b")]);
  expect([first.status, second.reason]).toEqual(["fulfilled", failsWith("LIMIT_EXCEEDED")]);
  await drain(connection, "q");
  await connection.send("q", "c");
  expect(await texts(drain(connection, "q"))).toEqual(["c"]);
});

test("a message that is too large fails alone", async () => {
  const { connection } = await scene({}, { destinations: [{ name: "q", maxMessageSize: 1000 }] });
  const outcomes = await Promise.allSettled(["a", "x".repeat(500_000), "b"].map((text) => connection.send("q", text)));
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual([undefined, "LIMIT_EXCEEDED", undefined]);
  expect(await texts(drain(connection, "q"))).toEqual(["a", "b"]);
});

test("so does one over the broker's own limit, by little or by much", async () => {
  const { connection } = await scene({}, { limits: { maxMessageSize: 1024 } });
  const bodies = ["a", "x".repeat(2000), "b", "x".repeat(3_000_000), "c"];
  const outcomes = await Promise.allSettled(bodies.map((text) => connection.send("q", text)));
  const tooLarge = "MESSAGE_TOO_LARGE";
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual([undefined, tooLarge, undefined, tooLarge, undefined]);
  expect(await texts(drain(connection, "q"))).toEqual(["a", "b", "c"]);
});

test("a bad address fails its own calls, and not the connection", async () => {
  const { connection } = await scene({}, { autoCreate: { queues: false }, destinations: [{ name: "q" }] });
  await expect(connection.send("missing", "x")).rejects.toEqual(failsWith("NOT_FOUND"));
  await expect(connection.send("missing", "x")).rejects.not.toEqual(failsWith("NOT_FOUND", /may have arrived/));
  await expect(connection.producer("a*b")).rejects.toEqual(failsWith("ADDRESS_INVALID"));
  await expect(connection.send("", "x")).rejects.toEqual(failsWith("ADDRESS_INVALID"));
  await expect(connection.send("x".repeat(200_000), "x")).rejects.toEqual(failsWith("LIMIT_EXCEEDED"));
  await connection.send("q", "still there");
});

test("ready() holds a sender back while the broker takes nothing, and past the limit a send fails", async () => {
  const { connection, relay, depth } = await relayedScene({ maxUnconfirmedBytes: 100_000 });
  const producer = await connection.producer("q");
  void relay.lose("client");
  const sends = [producer.send(Buffer.alloc(60_000))];
  let isReady = false;
  const ready = producer.ready().then(() => (isReady = true));
  sends.push(producer.send(Buffer.alloc(60_000)));
  await expect(producer.send("more")).rejects.toEqual(failsWith("LIMIT_EXCEEDED", /ready\(\)/));
  expect(isReady).toBe(false);
  relay.cut();
  await Promise.all([ready, ...sends]);
  expect(depth("q")).toBe(2);
});

test("a send that cannot leave is withdrawn by its signal or its time-out", async () => {
  const { connection, direct, relay } = await relayedScene({ sendTimeoutMs: 50 });
  relay.isOpen = false;
  relay.cut();
  await expect.poll(() => connection.isConnected, { timeout: 30_000 }).toBe(false);
  const controller = new AbortController();
  const withdrawn = connection.send("q", "aborted", { signal: controller.signal });
  controller.abort();
  await expect(withdrawn).rejects.toEqual(failsWith("ABORTED"));
  await expect(connection.send("q", "late")).rejects.toEqual(failsWith("TIMEOUT", /cannot be reached/));
  relay.isOpen = true;
  await connection.producer("q");
  await connection.close();
  expect(await drain(direct, "q")).toEqual([]);
});

test("any number of sends share one listener on a signal, and leave none", async () => {
  const { connection } = await scene();
  const { signal } = new AbortController();
  const sends = numerals(100).map((text) => connection.send("q", text, { signal }));
  expect(getEventListeners(signal, "abort")).toHaveLength(1);
  await Promise.all(sends);
  expect(getEventListeners(signal, "abort")).toHaveLength(0);
});

test("close waits for sends that nobody awaited, and later calls fail with CLOSED", async () => {
  const { connection, depth } = await scene();
  const producer = await connection.producer("q");
  for (const text of numerals(3000)) void (text % 2 ? producer.send(text) : connection.send("q", text));
  await connection.close();
  expect(depth("q")).toBe(3000);
  expect(await connection.closed).toBeUndefined();
  for (const call of [connection.send("q", "x"), producer.send("x"), connection.consumer("q"), connection.session()]) {
    await expect(call).rejects.toEqual(failsWith("CLOSED"));
  }
});

test("sends to ever new destinations keep few links open", async () => {
  const { connection, broker } = await scene();
  for (const name of numerals(400)) await connection.send(name, "x");
  const producers = numerals(400).map((name) => broker.destination(name).counts().producers);
  expect(producers.filter(Boolean).length).toBeLessThanOrEqual(101);
});

test("a close does not wait for a broker that is away if what is unsent was withdrawn or rolled back", async () => {
  const { connection, relay } = await relayedScene({ closeTimeoutMs: 0, sendTimeoutMs: 0 });
  const session = await connection.transactedSession();
  relay.isOpen = false;
  relay.cut();
  await expect.poll(() => connection.isConnected, PATIENTLY).toBe(false);
  void session.send("other", "rolled back");
  await session.rollback();
  await expect(connection.send("q", "", { signal: AbortSignal.timeout(1) })).rejects.toEqual(failsWith("ABORTED"));
  await connection.close();
});
