import { once } from "node:events";
import { connect as connectSocket } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { testDirectory } from "../test/support/test-directory.ts";
import { type BrokerOptions, startBroker } from "./broker.ts";
import { connect } from "./client/index.ts";

const HOUR = 3_600_000;

async function start(options?: BrokerOptions) {
  const broker = await startBroker(options);
  const client = await connect(broker.url, { reconnectDelayMs: 5, onError: () => {} });
  onTestFinished(async () => {
    await broker.restart();
    await client.close();
    await broker.stop();
  });
  const waiting = async (queue = "q") => {
    const texts = [];
    for await (const message of client.browse(queue)) texts.push(message.text());
    return texts;
  };
  return { broker, client, waiting };
}

describe("the clock", () => {
  test("a delayed message stays hidden until the clock reaches its time", async () => {
    const { broker, client } = await start();
    await client.send("q", { text: "later", delayMs: HOUR });
    const consumer = await client.consumer("q");
    await broker.clock.advance("50min");
    expect(await consumer.receive({ timeoutMs: 0 })).toBeUndefined();
    await broker.clock.advance("10min");
    expect((await consumer.receive({ timeoutMs: 0 }))?.text()).toBe("later");
    expect(broker.clock.now() - Date.now()).toBeGreaterThan(HOUR - 1000);
  });

  test("expired messages are gone once an advance resolves, however many they are", async () => {
    const { broker, client } = await start();
    await Promise.all(Array.from({ length: 20_000 }, () => client.send("q", { text: "old", timeToLiveMs: HOUR })));
    await client.send("q", { text: "young", timeToLiveMs: 2 * HOUR });
    await broker.clock.advance(HOUR);
    expect(broker.destination("q").counts().messages).toBe(1);
  });

  test("a message sent after an advance gets the life and the delay that its sender meant", async () => {
    const { broker, client, waiting } = await start();
    await broker.clock.advance("3650d");
    await client.send("q", { text: "fresh", timeToLiveMs: HOUR });
    await client.send("delayed", { text: "later", delayMs: HOUR });
    const consumer = await client.consumer("delayed");
    expect([await waiting(), await consumer.receive({ timeoutMs: 0 })]).toEqual([["fresh"], undefined]);
    await broker.clock.advance(HOUR);
    expect([await waiting(), (await consumer.receive({ timeoutMs: 0 }))?.text()]).toEqual([[], "later"]);
  });

  test("one long advance keeps the order of events: a message is delivered before it would expire", async () => {
    const { broker, client } = await start();
    const consumer = await client.consumer("q");
    await client.send("q", { text: "brief", delayMs: 600_000, timeToLiveMs: 660_000 });
    await broker.clock.advance("30d");
    expect((await consumer.receive({ timeoutMs: 0 }))?.text()).toBe("brief");
  });

  test("a retry waits for the clock", async () => {
    const settings = { destinations: [{ name: "q", redeliveryDelay: "1h" }] };
    const { broker, client } = await start({ settings });
    await client.send("q", "again");
    const consumer = await client.consumer("q");
    (await consumer.receive())!.fail();
    expect(await consumer.receive({ timeoutMs: 0 })).toBeUndefined();
    await broker.clock.advance("1h");
    expect(await consumer.receive({ timeoutMs: 0 })).toMatchObject({ deliveryCount: 1 });
  });

  test("each broker has a clock of its own", async () => {
    const [one, two] = [await start(), await start()];
    for (const { client } of [one, two]) await client.send("q", { text: "x", timeToLiveMs: HOUR });
    await one.broker.clock.advance("2h");
    expect([await one.waiting(), await two.waiting()]).toEqual([[], ["x"]]);
  });

  test.each([-1, Number.NaN, Number.POSITIVE_INFINITY, "10", "soon"])("%s is refused", async (by) => {
    await using broker = await startBroker();
    await expect(broker.clock.advance(by)).rejects.toMatchObject({ code: "USAGE" });
  });

  test("a crash ends an advance", async () => {
    await using broker = await startBroker();
    const advanced = broker.clock.advance("1000d");
    await new Promise(setImmediate);
    await Promise.all([broker.crash(), advanced]);
    expect(() => broker.destination("q")).toThrow("not running");
  });
});

describe.each([
  ["in memory", () => undefined],
  ["on a directory", testDirectory],
])("a broker %s", (_, directory) => {
  test("keeps what is persistent through a crash, and its clients find it again", async () => {
    const { broker, client, waiting } = await start({ data: directory() });
    await client.send("q", "kept");
    await client.send("q", { text: "lost", persistent: false });
    const queue = broker.destination("q");
    await broker.crash();
    expect(await broker.stopped).toBeUndefined();
    const sentMeanwhile = client.send("q", "sent meanwhile");
    await broker.restart();
    await sentMeanwhile;
    expect(await waiting()).toEqual(["kept", "sent meanwhile"]);
    expect(queue.counts().messages).toBe(2);
  });

  test("marks a held message after a crash, and ends open transactions", async () => {
    const { broker, client, waiting } = await start({ data: directory() });
    await client.send("q", "held");
    const session = await client.transactedSession();
    await (await session.consumer("q", { limit: 1 })).receive();
    await session.send("other", "uncommitted");
    await broker.crash();
    await broker.restart();
    expect(await (await client.consumer("q")).receive()).toMatchObject({ body: "held", redelivered: true });
    expect(await waiting("other")).toEqual([]);
  });

  test("lets time pass while it is down", async () => {
    const { broker, client, waiting } = await start({ data: directory() });
    await client.send("q", { text: "brief", timeToLiveMs: HOUR });
    await client.send("q", "lasting");
    await broker.stop();
    await broker.clock.advance("2h");
    await broker.restart();
    expect(await waiting()).toEqual(["lasting"]);
  });
});

test("a crash says nothing to its clients", async () => {
  await using broker = await startBroker();
  const socket = connectSocket(broker.ports.amqp, broker.host).on("error", () => {});
  socket.write(Buffer.from("AMQP\x03\x01\x00\x00", "latin1"));
  await once(socket, "data");
  const heard = socket.bytesRead;
  await Promise.all([broker.crash(), new Promise((resolve) => socket.on("close", resolve))]);
  expect(socket.bytesRead).toBe(heard);
});

test("requests that overlap take turns", async () => {
  const broker = await startBroker();
  await Promise.all([broker.restart(), broker.crash(), broker.restart(), broker.restart()]);
  await (await connect(broker.url)).close();
  await Promise.all([broker.restart(), broker.stop()]);
  await expect(connect(broker.url)).rejects.toThrow();
});
