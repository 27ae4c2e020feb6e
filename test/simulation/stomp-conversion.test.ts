// What a STOMP message is in AMQP, and the reverse (A91, A92, A96).

import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { map, scalar, symbol } from "../../src/amqp/values.ts";
import { message, section } from "./messages.ts";
import { SimulatedBroker } from "./simulated-broker.ts";
import { StompPeer } from "./stomp-peer.ts";

const destination = "/queue/q";
const TYPE = "x-opt-jms-msg-type";
const escaped = (text: string) =>
  text.replace(/[\\\n\r:]/g, (c) => ({ "\\": "\\\\", "\n": "\\n", "\r": "\\r", ":": "\\c" })[c]!);

async function toAmqp(headers, body: string | Buffer = "") {
  const broker = await SimulatedBroker.start();
  const client = await (await StompPeer.connect(broker)).ask("SEND", { destination, ...headers }, body);
  expect(client.error).toBeUndefined();
  return (await broker.drain("q"))[0];
}

async function toStomp(bytes: Buffer, version = "1.2") {
  const broker = await SimulatedBroker.start();
  await broker.send("q", bytes);
  const client = await StompPeer.connect(broker, { "accept-version": version });
  await client.ask("SUBSCRIBE", { id: "s", destination });
  await broker.until(() => client.messages.length > 0);
  expect([client.messages.length, client.parser.unparsed.length]).toEqual([1, 0]);
  return client.messages[0];
}

test("standard headers become the fields that JMS reads, and the rest string properties", async () => {
  const expires = Date.UTC(2031, 0);
  const sent = await toAmqp({
    ...{ priority: 7, expires, type: "order", "correlation-id": "ID\\cAMQP_ULONG\\c42", "reply-to": "/topic/answers" },
    ...{ JMSXGroupID: "g", JMSXGroupSeq: 3, count: 5, timestamp: "noon", "property.type": "mine", "property.x": "x" },
  });
  expect(sent).toMatchObject({
    durable: true,
    priority: 7,
    annotations: { "x-opt-jms-dest": scalar("byte", 0), "x-opt-jms-reply-to": scalar("byte", 1) },
    fields: {
      ...{
        messageId: expect.stringMatching(/^ID:\w+-1$/),
        to: "q",
        subject: "order",
        replyTo: "answers",
        groupId: "g",
      },
      correlationId: scalar("ulong", 42n),
      absoluteExpiryTime: scalar("timestamp", BigInt(expires)),
      groupSequence: scalar("uint", 3),
    },
  });
  expect(sent.properties).toEqual({ count: "5", timestamp: "noon", type: "mine", "property.x": "x" });
});

test.each([
  ["no length", {}, "é", "é", 5],
  ["a length", {}, Buffer.from("é"), Buffer.from("é"), undefined],
  ["a textual type", { "content-type": "application/ld+json; charset=UTF-8" }, Buffer.from("é"), "é", 5],
  ["amq-msg-type:text", { "amq-msg-type": "text" }, Buffer.from("é"), "é", 5],
  ["amq-msg-type:bytes", { "amq-msg-type": "bytes" }, "é", Buffer.from("é"), 3],
  ["another charset", { "content-type": "text/plain;charset=latin1" }, Buffer.of(0xe9), Buffer.of(0xe9), undefined],
  ["text that is not UTF-8", { "content-type": "text/plain" }, Buffer.of(0xe9), Buffer.of(0xe9), 3],
  ["compressed text", { "content-type": "text/plain", "content-encoding": "gzip" }, Buffer.of(1), Buffer.of(1), 3],
])("a body with %s gets its JMS type and keeps its bytes", async (_, headers, body, expected, type) => {
  const sent = await toAmqp(headers, body);
  expect([sent.body, sent.annotations[TYPE]?.value]).toEqual([expected, type]);
});

const longText = "é€x".repeat(120_000);
const asText = { "content-type": "text/plain" };

test("a large body is text or bytes as a small one is", async () => {
  const bytes = Buffer.alloc(700_000, 0xe9);
  const [text, other] = [await toAmqp(asText, Buffer.from(longText)), await toAmqp(asText, bytes)];
  expect([text.body === longText, text.annotations[TYPE].value]).toEqual([true, 5]);
  expect([bytes.equals(other.body), other.annotations[TYPE].value]).toEqual([true, 3]);
});

test.each([[[0xe9, 0x20]], [[0xc3]]])(
  "a large text that ends in %j is refused, for JMS could not read it",
  async (end) => {
    const broker = await SimulatedBroker.start();
    const body = Buffer.concat([Buffer.from(longText), Buffer.from(end)]);
    const client = await (await StompPeer.connect(broker)).ask("SEND", { destination, ...asText }, body);
    expect([client.error?.code, client.receipts, await broker.drain("q")]).toEqual(["MESSAGE_INVALID", [], []]);
  },
);

test.each([2, 500])("the first of repeated headers counts, among %i (A96)", async (count) => {
  const broker = await SimulatedBroker.start();
  const client = await StompPeer.connect(broker);
  const lines = (value) => Array.from({ length: count - 1 }, (_, i) => `h${i}:${value}\n`).join("");
  client.sendBytes(`SEND\ndestination:${destination}\n${lines("first")}${lines("second")}\n\0`);
  await client.ask("DISCONNECT");
  expect(Object.values((await broker.drain("q"))[0].properties)).toEqual(Array(count - 1).fill("first"));
});

test("delay, expiry and duplicate ids work by their headers", async () => {
  const broker = await SimulatedBroker.start();
  const client = await StompPeer.connect(broker);
  await client.ask("SEND", { destination, expiration: 1 }, "expired");
  await client.ask("SEND", { destination, AMQ_SCHEDULED_DELAY: 5000 }, "late");
  for (const text of ["once", "twice"]) await client.ask("SEND", { destination, _AMQ_DUPL_ID: "d" }, text);
  expect((await client.ask("SUBSCRIBE", { id: 0, destination })).texts).toEqual(["once"]);
  await broker.run(6000);
  expect(client.texts).toEqual(["once", "late"]);
});

test("every field and type of property has a text form", async () => {
  const uuid = scalar("uuid", Buffer.from("00112233445566778899aabbccddeeff", "hex"));
  const { headers } = await toStomp(
    message("hi", {
      annotations: { "x-opt-jms-reply-to": scalar("byte", 0) },
      fields: {
        messageId: uuid,
        replyTo: "back",
        subject: "kind",
        groupId: "g",
        creationTime: scalar("timestamp", 1700000000123n),
      },
      properties: {
        long: scalar("long", 2n ** 62n),
        float: scalar("float", 0.1),
        yes: true,
        id: Buffer.of(1, 0xab),
        none: null,
      },
    }),
    "1.0",
  );
  expect(headers).toEqual({
    ...{ subscription: "s", destination, persistent: "true", priority: "4", redelivered: "false" },
    ...{ "content-length": "2", "content-type": "text/plain;charset=utf-8" },
    "message-id": "ID:AMQP_UUID:00112233-4455-6677-8899-aabbccddeeff",
    ...{ "reply-to": "/queue/back", type: "kind", "group-id": "g", JMSXGroupID: "g", timestamp: "1700000000123" },
    ...{ long: "4611686018427387904", float: "0.1", yes: "true", id: "01ab" },
  });
});

const value = (content) => section(Descriptor["amqp-value"], content);
const data = (content) => section(Descriptor.data, content);
const large = randomBytes(700_000);
const largeList = value([large, large]);
const malformed = Buffer.of(0, 0x53, 0x77, 0xc0, 2, 5, 0x40);

test.each([
  [
    "a map",
    value(
      map([
        ["n", scalar("long", 2n ** 62n)],
        [symbol("b"), Buffer.of(1)],
      ]),
    ),
    '{"n":4611686018427387904,"b":"AQ=="}',
    "map",
  ],
  [
    "a stream",
    section(Descriptor["amqp-sequence"], ["a", null, scalar("double", Number.NaN)]),
    '["a",null,"NaN"]',
    "stream",
  ],
  ["a number", value(scalar("int", 7)), "7", "object"],
  ["null", value(null), "", undefined],
  ["no body", section(Descriptor.header, []), "", undefined],
  ["text with a footer", Buffer.concat([value("a\0b"), section(Descriptor.footer, map([]))]), "a\0b", undefined],
  ["large, in several sections", Buffer.concat([data(large), data(large)]), Buffer.concat([large, large]), undefined],
  ["too large for JSON", largeList, largeList, "amqp"],
  ["malformed", malformed, malformed, "amqp"],
])("a body that is %s is delivered", async (_, bytes, expected, type) => {
  const { body, headers } = await toStomp(bytes);
  expect([body.equals(Buffer.from(expected)), headers["jms-body-type"]]).toEqual([true, type]);
});

test.each(["1.0", "1.1", "1.2"])("no text in a message can add a header or a frame in STOMP %s", async (version) => {
  const text = "x\r\nack:1\n\n\0MESSAGE\n";
  const properties = { [text]: text, "content-length": "0", " subscription": "other", "": "", "destination:x": "y" };
  const { lines } = await toStomp(
    message("hi", { fields: { subject: text, contentType: symbol(text) }, properties }),
    version,
  );
  const names = lines.map((line) => line.split(":")[0].trim());
  expect([names.length, new Set(names).size, names.includes("ack"), /[\r\0]/.test(lines.join())]).toEqual([
    14,
    14,
    false,
    false,
  ]);
});

test("any headers and body pass from one STOMP 1.2 client to another unchanged", async () => {
  const broker = await SimulatedBroker.start();
  const client = await (await StompPeer.connect(broker)).ask("SUBSCRIBE", { id: 0, destination });
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom("\\", "\n", "\r", ":", " "), fc.string({ unit: "grapheme", maxLength: 1 })),
    size: "medium",
  });
  const name = fc.oneof(
    text.map((middle) => `<${middle}>`),
    fc.constantFrom("__proto__", "type", "correlation-id", "property.ack"),
  );
  await fc.assert(
    fc.asyncProperty(
      fc.uniqueArray(fc.tuple(name, text), { selector: ([key]) => key }),
      fc.uint8Array(),
      async (pairs, bytes) => {
        const written = pairs.map((pair) => pair.map(escaped));
        await client.ask("SEND", { destination, ...Object.fromEntries(written) }, Buffer.from(bytes));
        const { lines, body } = client.messages.at(-1)!;
        expect(lines).toEqual(expect.arrayContaining(written.map((pair) => pair.join(":"))));
        expect(body).toEqual(Buffer.from(bytes));
      },
    ),
  );
});
