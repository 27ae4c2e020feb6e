// Connecting, and connecting again.

import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { chooseMechanism } from "../../src/amqp/sasl-client.ts";
import { startBroker } from "../../src/broker.ts";
import { connect } from "../../src/client/index.ts";
import { freePorts } from "../support/peers/peer.ts";
import { drain, failsWith, numerals, PATIENTLY, relayedScene, scene, sendAll, texts } from "./scene.ts";

const nowhere = async () => `amqp://user:hunter2@127.0.0.1:${await freePorts(1)}`;

describe("connect", () => {
  test("takes the first address that answers", async () => {
    const { broker } = await scene();
    await using connection = await connect([await nowhere(), broker.url]);
    expect(connection.isConnected).toBe(true);
  });

  test("B177: takes any of them first if the order is random", async () => {
    const scenes = [await scene(), await scene()];
    const urls = scenes.map(({ broker }) => broker.url);
    const reached = async () => {
      await using connection = await connect(urls, { order: "random" });
      await connection.send("q", "a");
      return scenes.every(({ broker }) => broker.destination("q").counts().messages > 1);
    };
    for (const { connection } of scenes) await connection.send("q", "a");
    await expect.poll(reached, PATIENTLY).toBe(true);
  });

  test("names each address that failed, without its password", async () => {
    const urls = [await nowhere(), await nowhere()];
    const error = await connect(urls).catch((error) => error);
    expect(error).toEqual(failsWith("CONNECTION_FAILED", /ECONNREFUSED/));
    for (const url of urls) expect(error.message).toContain(url.split("@")[1]);
    expect(error.message).not.toContain("hunter2");
  });

  test("does not retry a refused login", async () => {
    const { url, relay } = await relayedScene();
    await expect(connect(url, { password: "wrong", connectAttempts: 5 })).rejects.toEqual(failsWith("LOGIN_REFUSED"));
    expect(relay.arrivals).toBe(2);
  });

  test("gives up on a silent broker at its time-out or signal", async () => {
    const { url, relay } = await relayedScene({ closeTimeoutMs: 1 });
    void relay.lose("broker");
    await expect(connect(url, { connectTimeoutMs: 20 })).rejects.toEqual(failsWith("CONNECTION_FAILED", /20 ms/));
    await expect(connect(url, { signal: AbortSignal.timeout(20) })).rejects.toEqual(failsWith("ABORTED"));
  });

  test.each([
    ["localhost:5672", {}, /must start with amqp/],
    ["amqp://user:hunter2/x@host", {}, /percent-encode/],
    ["amqp://user:hunter2%@host", {}, /escape/],
    ["amqp://127.0.0.1", { pasword: "hunter2" }, /no field "pasword"/],
    ["amqp://127.0.0.1", { defaults: { priority: 10 } }, /priority/],
    ["amqps://127.0.0.1", { ca: "ca.pem" }, /PEM text/],
  ])("refuses %s with %j, and repeats no secret", async (url, options, message) => {
    const error = await connect(url, options).catch((error) => error);
    expect(error).toEqual(failsWith("USAGE", message));
    expect(error.message).not.toContain("hunter2");
  });

  test("sends only a proof of the password where others could read it", () => {
    const credentials = { user: "u", password: "hunter2", mayRevealPassword: false };
    expect(() => chooseMechanism(credentials, ["PLAIN"])).toThrow(/allowPlainTextPassword/);
    expect(chooseMechanism(credentials, ["PLAIN", "SCRAM-SHA-256"]).name).toBe("SCRAM-SHA-256");
  });
});

describe("after a lost connection", () => {
  test.each(["client", "broker"] as const)("each send counts once if what the %s said was lost", async (from) => {
    const { connection, direct, losing } = await relayedScene();
    await connection.send("q", "first");
    await losing(from, () => sendAll(connection, "q", numerals(5000)));
    expect(await texts(drain(direct, "q"))).toEqual(["first", ...numerals(5000)]);
  });

  test("a subscriber too gets each send once", async () => {
    const { connection, direct, losing } = await relayedScene();
    const consumer = await direct.consumer("/topic/t");
    const producer = await connection.producer("/topic/t");
    await losing("broker", () => producer.send({ text: "a", persistent: false }));
    await producer.send("b");
    expect(await texts([await consumer.receive(), await consumer.receive()])).toEqual(["a", "b"]);
  });

  test("a send whose refusal was lost is not taken for confirmed", async () => {
    const destinations = [{ name: "q", maxMessageSize: 1000 }];
    const { connection, direct, losing } = await relayedScene({}, { destinations });
    const producer = await connection.producer("q");
    const send = () => Promise.allSettled(["a", "x".repeat(2000), "b"].map((text) => producer.send(text)));
    const outcomes = await losing("broker", send);
    expect(outcomes.map(({ reason }) => reason?.code)).toEqual([undefined, "LIMIT_EXCEEDED", undefined]);
    expect(await texts(drain(direct, "q"))).toEqual(["a", "b"]);
  });

  test("a large message that was cut midway arrives whole, once", async () => {
    const { connection, direct, losing } = await relayedScene();
    const producer = await connection.producer("q");
    const body = randomBytes(8_000_000);
    const sent = producer.send(body);
    await new Promise(setImmediate);
    await losing("client", () => sent);
    expect((await drain(direct, "q")).map((message) => message.bytes().equals(body))).toEqual([true]);
  });

  test.each([undefined, "client"] as const)(
    "B169: unacknowledged messages come again, flagged, even before the broker notices (%s)",
    async (only) => {
      const { connection, reconnect } = await relayedScene();
      await sendAll(connection, "q", ["a", "b"]);
      const consumer = await (await connection.session({ acknowledge: "individual" })).consumer("q");
      const stale = await consumer.receive();
      await reconnect(only);
      expect(stale.acknowledge()).toBe(false);
      expect(await consumer.receive()).toMatchObject({ body: "a", redelivered: true });
      expect(await consumer.receive()).toMatchObject({ body: "b" });
    },
  );

  test("listeners, subscriptions and temporary queues are restored, and the program is told", async () => {
    const events = [];
    const { connection, direct, errors, relay, reconnect } = await relayedScene({
      clientId: "desk",
      onDisconnect: ({ code }) => events.push(code),
      onReconnect: (url) => events.push(url),
    });
    const temporary = await connection.temporaryQueue();
    const heard = [];
    const listener = (message) => heard.push(message.text());
    await connection.listen("q", listener);
    await connection.listen("/topic/t", listener, { subscription: "s" });
    await connection.listen(temporary, listener);
    await reconnect("client");
    await connection.send(temporary, "temporary");
    await direct.send("q", "queue");
    await direct.send("/topic/t", "topic");
    await expect.poll(() => heard.sort(), PATIENTLY).toEqual(["queue", "temporary", "topic"]);
    expect(events).toEqual(["CONNECTION_LOST", `amqp://127.0.0.1:${relay.port}`]);
    expect(errors).toEqual([failsWith("CONNECTION_LOST", /temporary queue/)]);
  });

  test.each(["a restart", "a crash"])("to %s, a busy producer and listener carry on", async (event) => {
    const { broker, connection, errors } = await scene();
    const heard = new Set();
    await connection.listen("q", (message) => heard.add(message.text()));
    const sent = sendAll(connection, "q", numerals(8000));
    await connection.send("other", "");
    if (event === "a crash") await broker.crash();
    await broker.restart();
    await sent;
    await expect.poll(() => heard.size, PATIENTLY).toBe(8000);
    expect([[...heard], errors]).toEqual([numerals(8000), []]);
  });

  test("the next address is used, and what was unconfirmed goes there", async () => {
    const { open, url, relay, connection: unused } = await relayedScene();
    await unused.close();
    const other = await scene();
    await using connection = await open({}, [url, other.broker.url]);
    const producer = await connection.producer("q");
    const lost = relay.lose("client");
    const sent = producer.send("moved");
    await lost;
    relay.isOpen = false;
    relay.cut();
    await sent;
    expect(await texts(drain(other.connection, "q"))).toEqual(["moved"]);
  });

  test("a browser fails, rather than start again", async () => {
    const { connection, reconnect } = await relayedScene();
    await sendAll(connection, "q", ["a", "b"]);
    const browser = connection.browse("q")[Symbol.asyncIterator]();
    await browser.next();
    await reconnect();
    await expect(browser.next()).rejects.toEqual(failsWith("CONNECTION_LOST"));
  });

  test("silence counts as a loss", async () => {
    let onDisconnect;
    const disconnected = new Promise((resolve) => (onDisconnect = resolve));
    const { relay } = await relayedScene({ idleTimeoutMs: 500, onDisconnect, closeTimeoutMs: 1 });
    void relay.lose("broker");
    expect(await disconnected).toEqual(failsWith("CONNECTION_LOST", /Nothing arrived/));
  });

  test.each([0, 5])("with %i attempts, which back off, every waiting call fails in the end", async (attempts) => {
    const { connection, relay, errors } = await relayedScene({ reconnectAttempts: attempts, reconnectDelayMs: 10 });
    const consumer = await connection.consumer("q");
    const waiting = Promise.allSettled([consumer.receive(), connection.send("other", "")]);
    const start = performance.now();
    relay.isOpen = false;
    relay.cut();
    const lost = failsWith("CONNECTION_LOST");
    expect([await connection.closed, ...(await waiting).map(({ reason }) => reason)]).toEqual([lost, lost, lost]);
    expect([relay.arrivals, errors]).toEqual([1 + attempts, [lost]]);
    if (attempts > 0) expect(performance.now() - start).toBeGreaterThan(70);
  });

  test("a close ends the reconnecting", async () => {
    const { connection, relay } = await relayedScene({ reconnectDelayMs: 3_600_000, maxReconnectDelayMs: 3_600_000 });
    const waiting = (await connection.consumer("q")).receive();
    relay.isOpen = false;
    relay.cut();
    await expect.poll(() => connection.isConnected, PATIENTLY).toBe(false);
    await connection.close();
    expect([await waiting, await connection.closed]).toEqual([undefined, undefined]);
  });
});

test("relocate gives a reconnection its address and login, and a throw only fails that pass", async () => {
  const { broker, open } = await scene();
  await using next = await startBroker();
  let calls = 0;
  const connection = await open({
    relocate() {
      if (++calls === 1) throw new Error("not yet");
      return { urls: next.url };
    },
  });
  await broker.crash();
  await connection.send("q", "a");
  expect([calls, next.destination("q").counts().messages]).toEqual([2, 1]);
});
