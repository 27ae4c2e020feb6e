// The four states of memory and disk.

import { expect, test } from "vitest";
import { message } from "./messages.ts";
import { bodiesOf, consumer, DMQ, LIMIT_EXCEEDED, lettered, numbered, producer, verdict, withQueue } from "./scenes.ts";
import type { SimulatedBroker } from "./simulated-broker.ts";

const MARGIN_BYTES = 64 * 2 ** 20;
/** The broker looks about once a second. */
const SAMPLING_MS = 1500;

async function press(broker: SimulatedBroker, { memory = 0, margins = 10 }): Promise<string> {
  broker.memoryShare = memory;
  broker.disk.measure = async () => ({ freeBytes: margins * MARGIN_BYTES, totalBytes: 2 ** 40 });
  await broker.run(SAMPLING_MS);
  return broker.core.store.pressure.state;
}

test.each([
  [{ memory: 0.79, margins: 4.1 }, "green", 2000],
  [{ memory: 0.81 }, "yellow", 500],
  [{ margins: 3.9 }, "yellow", 500],
  [{ memory: 0.91, margins: 3.9 }, "orange", 50],
  [{ memory: 0.81, margins: 2.9 }, "orange", 50],
  [{ memory: 0.99 }, "red", 0],
  [{ margins: 1.9 }, "red", 0],
])("%j is %s, with %i credit for a producer, and consumers carry on", async (shortage, state, credit) => {
  const broker = await withQueue({}, lettered("a"));
  expect([await press(broker, shortage), (await producer(broker, "q")).credit]).toEqual([state, credit]);
  expect(bodiesOf(await broker.drain("q"))).toEqual(["a"]);
});

test("producers are held back for 5 seconds of red, then refused with the cause, then served again", async () => {
  const broker = await withQueue();
  await press(broker, { memory: 0.99 });
  const waiting = await producer(broker, "q");
  await broker.run(3000);
  expect([waiting.credit, waiting.detached]).toEqual([0, undefined]);
  await broker.run(3500);
  const { answers } = waiting.send(message("told"));
  expect((await producer(broker, "q")).condition).toBe(LIMIT_EXCEEDED);
  expect(answers).toMatchObject([
    { error: { condition: LIMIT_EXCEEDED, description: expect.stringMatching(/memory/) } },
  ]);
  await press(broker, {});
  expect((await broker.send("q", message("again"))).map(verdict)).toEqual(["accepted"]);
});

test("under one margin of disk, a send is refused at once", async () => {
  const broker = await withQueue();
  const sender = await producer(broker, "q");
  await press(broker, { margins: 0.9 });
  const { answers } = sender.send(message("m"));
  await broker.run();
  expect(verdict(answers[0])).toBe(LIMIT_EXCEEDED);
});

test.each([{ memory: 0.99 }, { margins: 1.5 }])("F39: of two alarms, %j alone keeps senders waiting", async (left) => {
  const broker = await withQueue();
  await press(broker, { memory: 0.99, margins: 1.5 });
  const sender = await producer(broker, "q");
  expect([await press(broker, left), sender.credit]).toEqual(["red", 0]);
  expect([await press(broker, {}), sender.credit]).toEqual(["green", 2000]);
});

test("F39: messages that expire under a disk alarm are all kept, and the disk does not fill", async () => {
  const broker = await withQueue({ keepExpired: true }, [], { store: { segmentSize: "256KiB" } });
  const sent = numbered(400, { ttl: 5000, properties: { padding: "x".repeat(20_000) } });
  await broker.send("q", ...sent);
  const before = broker.disk.usedBytes(/log$/);
  let peak = 0;
  broker.disk.onChange = () => {
    peak = Math.max(peak, broker.disk.usedBytes(/log$/));
  };
  await press(broker, { margins: 0.05 });
  await broker.run(15_000);
  expect((await consumer(broker, "q")).bodies).toEqual([]);
  await broker.run(5000);
  expect(peak - before).toBeLessThan(0.05 * MARGIN_BYTES);
  expect(broker.control("q").counts().messages).toBe(400);
  await press(broker, {});
  await broker.run(5000);
  expect(await broker.drain(DMQ)).toHaveLength(400);
});
