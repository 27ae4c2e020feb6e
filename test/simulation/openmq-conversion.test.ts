// What an Open MQ message is in AMQP and STOMP, and the reverse, where no JMS client could show it.

import { deflateSync, inflateSync } from "node:zlib";
import { expect, test } from "vitest";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { map, scalar, symbol } from "../../src/amqp/values.ts";
import { Flag, Item, PacketType } from "../../src/protocols/openmq/wire/constants.ts";
import { JavaOutput } from "../../src/protocols/openmq/wire/java-output.ts";
import { ObjectWriter } from "../../src/protocols/openmq/wire/object-writer.ts";
import { int, long } from "../../src/protocols/openmq/wire/properties.ts";
import { message, section } from "./messages.ts";
import { OpenMqPeer, queue } from "./openmq-peer.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { StompPeer } from "./stomp-peer.ts";

const Q = queue("q");
const value = (content) => section(Descriptor["amqp-value"], content);
const data = (text) => section(Descriptor.data, Buffer.from(text));

function serialized(write: (objects: ObjectWriter) => unknown): Buffer {
  const out = new JavaOutput();
  write(new ObjectWriter(out));
  return out.take();
}

async function scene(settings = {}) {
  const broker = await SimulatedBroker.start({ settings });
  const client = await OpenMqPeer.connect(broker);
  return { broker, client, producer: await client.producer(Q) };
}

async function toOpenMq(bytes: Buffer) {
  const { broker, client } = await scene();
  await broker.send("q", bytes);
  await client.consumer(Q);
  return client.messages[0];
}

test.each([
  ["no body", section(Descriptor.header, [true]), "message", ""],
  ["several data sections", Buffer.concat([data("a"), data("b")]), "bytesMessage", "ab"],
  ["text before a footer", Buffer.concat([value("é"), section(Descriptor.footer, map([]))]), "textMessage", "é"],
  [
    "data typed as JSON",
    message(Buffer.from("{}"), { fields: { contentType: symbol("application/json") } }),
    "textMessage",
    "{}",
  ],
  ["a lone number", value(scalar("uint", 7)), "objectMessage", serialized((objects) => objects.value(long(7)))],
  [
    "a list in a map",
    value(map([["k", [true]]])),
    "mapMessage",
    serialized((objects) => objects.map([["k", "[true]"]])),
  ],
  ["a list", value([scalar("ushort", 7)]), "streamMessage", serialized((objects) => objects.value(int(7)))],
  [
    "a list that is malformed inside",
    Buffer.from("005377c00201ff", "hex"),
    "bytesMessage",
    Buffer.from("005377c00201ff", "hex"),
  ],
])("an AMQP message with %s has a form", async (_, bytes, type, body) => {
  const received = await toOpenMq(bytes);
  expect([received.type, received.body]).toEqual([PacketType[type], Buffer.from(body)]);
});

test("AMQP's other types become the nearest that JMS has", async () => {
  const text = "x".repeat(70_000);
  const properties = {
    small: scalar("ubyte", 255),
    huge: scalar("ulong", 2n ** 63n),
    bytes: Buffer.from([1, 171]),
    none: null,
    text,
  };
  const fields = { messageId: scalar("ulong", 42n), correlationId: "é".repeat(20_000), to: "/queue/orders-eu" };
  const received = await toOpenMq(message("", { priority: 200, properties, fields }));
  expect(Object.fromEntries(received.properties())).toEqual({
    ...{ small: scalar("short", 255), huge: "9223372036854775808", bytes: "01ab" },
    text: serialized((objects) => objects.value(text)),
  });
  expect([Item.messageId, Item.correlationId, Item.destination].map((item) => received.text(item))).toEqual([
    "AMQP_ULONG:42",
    "é".repeat(16_383),
    "orders$2d$eu",
  ]);
  expect(received.priority).toBe(9);
});

test("a sender cannot choose the class that a receiver makes, nor its flags", async () => {
  const { client, producer } = await scene();
  await client.consumer(Q);
  const items = { destinationClass: "evil.Queue", replyTo: "r", replyToClass: "evil.Topic", messageId: "stale" };
  await producer.send("x", { items, flags: Flag.redelivered | Flag.lastOfBatch | Flag.connectionPaused });
  const [received] = client.messages;
  expect([Item.destinationClass, Item.replyToClass, Item.messageId].map((item) => received.text(item))).toEqual([
    "com.sun.messaging.BasicQueue",
    "com.sun.messaging.BasicTopic",
    undefined,
  ]);
  expect(received.flags).toBe(Flag.queue | Flag.persistent);
});

test("only the sender's own name becomes the user-id", async () => {
  const { broker, producer } = await scene();
  for (const JMSXUserID of ["admin", "other"])
    await producer.send("x", { properties: { JMSXUserID, JMSXDeliveryCount: int(3) } });
  expect((await broker.drain("q")).map(({ fields, properties }) => [fields.userId, properties])).toEqual([
    [Buffer.from("admin"), {}],
    [null, { JMSXUserID: "other" }],
  ]);
});

test("a compressed body is plain for other protocols, and compressed again for Open MQ", async () => {
  const { broker, client, producer } = await scene();
  const text = "again ".repeat(1000);
  const properties = { JMS_SUN_COMPRESSED_SIZE: int(1), JMS_SUN_UNCOMPRESSED_SIZE: int(1) };
  const send = () => producer.send(deflateSync(text), { flags: Flag.compressed, properties });
  await send();
  expect(await broker.drain("q")).toMatchObject([{ body: text }]);
  await client.consumer(Q);
  await send();
  const [received] = client.messages;
  expect([received.has(Flag.compressed), `${inflateSync(received.body)}`]).toEqual([true, text]);
  expect(received.properties().number("JMS_SUN_UNCOMPRESSED_SIZE")).toBe(text.length);
});

test.each([
  ["inflates beyond the limit", deflateSync(Buffer.alloc(1_000_000)), { flags: Flag.compressed }, /over the limit/],
  ["is not compressed as it says", "plain", { flags: Flag.compressed }, /not a zlib stream/],
  ["is not the map that it says", "plain", { type: "mapMessage" }, /not serialized Java/],
])("a body that %s is refused, and the producer goes on", async (_, body, more, reason) => {
  const { broker, producer } = await scene({ limits: { maxMessageSize: 10_000 } });
  expect((await producer.send(body, more)).text("JMQReason")).toMatch(reason);
  await producer.send("next");
  expect(await broker.drain("q")).toMatchObject([{ body: "next" }]);
});

test("each kind of body reaches STOMP with its properties, and STOMP's text and bytes come back", async () => {
  const { broker, client, producer } = await scene();
  const stomp = await (await StompPeer.connect(broker)).ask("SUBSCRIBE", { id: "s", destination: "/queue/q" });
  await producer.send("é", { properties: { n: long(5) }, items: { correlationId: "c" } });
  await producer.send("raw", { type: "bytesMessage" });
  await producer.send("opaque", { type: "objectMessage" });
  await producer.send(
    serialized((objects) => objects.map([["n", int(1)]])),
    { type: "mapMessage" },
  );
  await producer.send(
    serialized((objects) => objects.value(true)),
    { type: "streamMessage" },
  );
  expect(stomp.texts).toEqual(["é", "raw", "opaque", '{"n":1}', "[true]"]);
  expect(stomp.messages[0].headers).toMatchObject({ n: "5", "correlation-id": "c" });
  expect(stomp.messages[2].headers["content-type"]).toBe("application/x-java-serialized-object");

  await client.consumer(queue("back"));
  for (const type of ["text/plain", "image/png"])
    await stomp.ask("SEND", { destination: "/queue/back", "content-type": type, n: 5 }, "é");
  expect(client.messages.map((one) => [one.type, `${one.body}`, one.properties().get("n")])).toEqual([
    [PacketType.textMessage, "é", "5"],
    [PacketType.bytesMessage, "é", "5"],
  ]);
});
