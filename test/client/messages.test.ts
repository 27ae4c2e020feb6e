// What a message holds when it arrives.

import { randomBytes } from "node:crypto";
import { inspect } from "node:util";
import { expect, test } from "vitest";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { map, scalar } from "../../src/amqp/values.ts";
import { MessageView } from "../../src/client/message-view.ts";
import { readReport } from "../../src/client/streams/reports.ts";
import { section } from "../simulation/messages.ts";
import { drain, failsWith, scene } from "./scene.ts";

async function roundTrip(message, options = {}) {
  const { connection } = await scene(options);
  const id = await connection.send("q", message);
  const [received] = await drain(connection, "q");
  expect(received.messageId).toBe(id);
  return received;
}

test.each([
  ["text", "héllo 🌍", "héllo 🌍"],
  ["text", { text: "" }, ""],
  ["text", "\uFEFFmarked", "\uFEFFmarked"],
  ["bytes", Buffer.of(0, 255), Buffer.of(0, 255)],
  ["bytes", { bytes: new Uint8Array() }, Buffer.of()],
  ["bytes", { bytes: Buffer.from("{}"), contentType: "application/json" }, Buffer.from("{}")],
  ["json", { json: { a: [1, null, "é"] } }, { a: [1, null, "é"] }],
  ["json", { json: null }, null],
  ["map", { map: { n: 1, big: 2n ** 60n, none: null, left: undefined } }, { n: 1, big: 2n ** 60n, none: null }],
  ["map", { map: {} }, {}],
  ["stream", { stream: [true, 1.5, "x", Buffer.of(1)] }, [true, 1.5, "x", Buffer.of(1)]],
  ["stream", { stream: [] }, []],
  ["none", { subject: "only" }, undefined],
])("a %s body arrives as it was sent (%#)", async (bodyType, message, body) => {
  const received = await roundTrip(message);
  expect({ bodyType: received.bodyType, body: received.body }).toEqual({ bodyType, body });
});

test("bodies on both sides of every buffer's size arrive whole, though their memory is reused at once", async () => {
  const { connection } = await scene();
  const sizes = [1, 255, 256, 57_000, 131_000, 131_072, 300_000, 3_000_000, 7];
  const bodies = sizes.map((size) => randomBytes(size));
  const sends = bodies.map((body) => {
    const reused = Buffer.from(body);
    const sent = connection.send("q", reused);
    reused.fill(0);
    return sent;
  });
  await Promise.all(sends);
  const consumer = await connection.consumer("q");
  const received = [];
  for (const _ of bodies) received.push(await consumer.receive());
  expect(received.map((message, index) => message.bytes().equals(bodies[index]))).toEqual(sizes.map(() => true));
});

test("every field arrives", async () => {
  const fields = {
    messageId: "ID:mine",
    correlationId: "c-1",
    replyTo: { kind: "topic", name: "answers" },
    subject: "order",
    contentType: "text/csv",
    groupId: "g",
    groupSequence: 3,
    unitOfOrder: "u",
    persistent: false,
    priority: 9,
  };
  const before = Date.now();
  const received = await roundTrip({ text: "a,b", timeToLiveMs: 600_000, ...fields }, { setUserId: true });
  expect(received).toMatchObject({ ...fields, to: "q", deliveryCount: 0, redelivered: false });
  expect(received.userId).toBeTruthy();
  expect(received.timestamp).toBeGreaterThanOrEqual(before);
  expect(received.expiresAt).toBe(received.timestamp + 600_000);
  expect(inspect(received)).toContain("a,b");
});

test("a message is persistent and of priority 4 unless it says otherwise", async () => {
  expect(await roundTrip("x")).toMatchObject({ persistent: true, priority: 4, expiresAt: undefined });
});

test("numbers take the narrowest of int, long and double, and typed ones keep their type", async () => {
  const given = { byte: { type: "byte", value: -128 }, float: { type: "float", value: 0.5 } };
  const properties = { int: 7, long: 2 ** 40, big: 2n ** 62n, double: 0.1, minusZero: -0, ["__proto__"]: "data" };
  const received = await roundTrip({ properties: { ...properties, ...given } });
  expect(Object.entries(received.properties)).toEqual(Object.entries({ ...properties, byte: -128, float: 0.5 }));
  expect(received.typedProperties).toMatchObject({
    ...given,
    int: { type: "int", value: 7 },
    long: { type: "long", value: 2n ** 40n },
    double: { type: "double", value: 0.1 },
  });
});

test("reading a body as what it is not names what it is", async () => {
  const map = await roundTrip({ map: {} });
  expect(() => map.text()).toThrow(failsWith("BODY_TYPE_MISMATCH", /"map"/));
  const bytes = await roundTrip(Buffer.of(0xff));
  expect(() => bytes.text()).toThrow(failsWith("BODY_TYPE_MISMATCH", /UTF-8/));
  expect(() => bytes.stream()).toThrow(failsWith("BODY_TYPE_MISMATCH"));
  const broken = await roundTrip({ text: "{", contentType: "application/json" });
  expect(() => broken.json()).toThrow(failsWith("MESSAGE_INVALID", /not JSON/));
  expect(broken.text()).toBe("{");
});

test("a malformed body, which only another broker would pass on, is MESSAGE_INVALID however it is come upon", () => {
  const head = section(Descriptor["application-properties"], map([["JMS_IBM_Feedback", scalar("int", 259)]]));
  const message = new MessageView(Buffer.concat([head, Buffer.of(0xc1, 1, 0)]));
  for (const read of [() => message.body, () => message.groupStatus, () => readReport(message)])
    expect(read).toThrow(failsWith("MESSAGE_INVALID", /cannot be read/));
});

test("JSON that was saved with a byte-order mark is read, as text or as bytes", async () => {
  const saved = '\uFEFF{"a":1}\r\n';
  for (const message of [saved, Buffer.from(saved)]) expect((await roundTrip(message)).json()).toEqual({ a: 1 });
});

test("a message that cannot be sent is refused with its cause, and harms no other", async () => {
  const { connection } = await scene();
  const circle = {};
  circle.self = circle;
  const refusals = [
    [{ id: 7 }, /no field "id".*json/],
    [{ text: "a", json: 1 }, /both text and json/],
    [{ json: undefined }, /json is undefined/],
    [{ json: circle }, /cannot be written/],
    [{ priority: 10 }, /priority.*0 to 9/],
    [{ properties: { when: new Date() } }, /"when"/],
    [{ properties: { n: { type: "byte", value: 128 } } }, /"n"/],
    [{ map: { n: 2n ** 63n } }, /"n"/],
    [{ stream: [undefined] }, /"0"/],
    [undefined, /plain object/],
  ];
  const first = connection.send("q", "before");
  for (const [message, text] of refusals) {
    await expect(connection.send("q", message)).rejects.toEqual(failsWith("MESSAGE_INVALID", text));
  }
  await Promise.all([first, connection.send("q", "after")]);
  expect((await drain(connection, "q")).map(({ body }) => body)).toEqual(["before", "after"]);
});

test("D107, B189: overrides outrank the message, which outranks its producer, which outranks the defaults", async () => {
  const defaults = { persistent: false, priority: 1, timeToLiveMs: 600_000, unitOfOrder: "default" };
  const { connection, open } = await scene({ defaults });
  const producer = await connection.producer("q", { priority: 2 });
  const overriding = await open({ defaults, overrides: { priority: 7, timeToLiveMs: 0 } });
  await connection.send("q", "plain");
  await producer.send("from a producer");
  await producer.send({ priority: 3, persistent: true });
  await overriding.send("q", { priority: 3, timeToLiveMs: 1 });
  const seen = (await drain(connection, "q")).map((m) => [m.priority, m.persistent, m.unitOfOrder, m.expiresAt > 0]);
  expect(seen).toEqual([
    [1, false, "default", true],
    [2, false, "default", true],
    [3, true, "default", true],
    [7, false, "default", false],
  ]);
});

test.each([
  [false, 4],
  [true, 7],
])("B189: with overrideTemporary %s, a message to a temporary queue has priority %i", async (applies, priority) => {
  const { connection } = await scene({ overrides: { priority: 7 }, overrideTemporary: applies });
  const queue = await connection.temporaryQueue();
  await connection.send(queue, "x");
  expect(await drain(connection, queue)).toMatchObject([{ priority }]);
});

test("a delayed message is stored, and hidden until it is due", async () => {
  const { connection, depth } = await scene({ defaults: { delayMs: 3_600_000 } });
  await connection.send("q", "in an hour");
  await connection.send("q", { text: "soon", delayMs: 20 });
  expect(depth("q")).toBe(2);
  const consumer = await connection.consumer("q");
  expect((await consumer.receive()).text()).toBe("soon");
  expect(await consumer.receive({ timeoutMs: 0 })).toBeUndefined();
});
