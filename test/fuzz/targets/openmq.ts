// Open MQ: all that a client can say, and the packets and serialized Java in it by themselves.

import assert from "node:assert";
import { deflateSync } from "node:zlib";
import { Writer } from "../../../src/amqp/writer.ts";
import { MIB } from "../../../src/base/bytes.ts";
import { WaybillError } from "../../../src/base/errors.ts";
import { readSections } from "../../../src/client/message-view.ts";
import { Envelope } from "../../../src/message/envelope.ts";
import { readGraph } from "../../../src/protocols/openmq/admin/graph-reader.ts";
import { Instance, Table, writeGraph } from "../../../src/protocols/openmq/admin/graph-writer.ts";
import { CONSUMER_INFO, DURABLE_INFO } from "../../../src/protocols/openmq/admin/messages.ts";
import { AmqpEncoder } from "../../../src/protocols/openmq/conversion/to-amqp.ts";
import { At, Flag, Item, isMessage, PacketType } from "../../../src/protocols/openmq/wire/constants.ts";
import { JavaOutput } from "../../../src/protocols/openmq/wire/java-output.ts";
import { ObjectWriter } from "../../../src/protocols/openmq/wire/object-writer.ts";
import { Packet } from "../../../src/protocols/openmq/wire/packet.ts";
import { PacketReader } from "../../../src/protocols/openmq/wire/packet-reader.ts";
import { PacketWriter } from "../../../src/protocols/openmq/wire/packet-writer.ts";
import { int, long } from "../../../src/protocols/openmq/wire/properties.ts";
import { xidBytes } from "../../../src/protocols/openmq/wire/xid.ts";
import { pattern } from "../../simulation/mq.ts";
import { entriesOf, OpenMqPeer, queue, topic } from "../../simulation/openmq-peer.ts";
import { Random } from "../../simulation/random.ts";
import { anyScalar } from "../amqp-shapes.ts";
import { attempt, hashOf, lend, piecesOf, type Target } from "../harness.ts";
import { anyNumber, changedBytes, changedText } from "../mutate.ts";
import { IN_PIECES } from "../samples.ts";
import { checkMessage, conversation } from "../stage.ts";
import { MESSAGE_WORDS } from "../words.ts";

const TEMPORARY = "temporary_destination://queue/127.0.0.1/1/1";
const NUMBER_TYPES = ["byte", "short", "int", "long", "float", "double"];
const WORDS = [
  ...MESSAGE_WORDS,
  ...`AckMode AckType ClientID ConnectionID ConsumerID DeadReason DestType Destination DurableName JMSShare Namespace NoLocal
    ProducerID RBufferSize Reconnectable RedeliverAll Selector SessionID SetRedelivered Share SharedSubscriptionName Size
    TransactionID Validate XAFlags`
    .split(/\s+/)
    .map((name) => `JMQ${name}`),
  ...[TEMPORARY, "a$2d$b", "$d800$", "com.sun.messaging.BasicTopic", "com.sun.messaging.BasicQueue"],
];

function changedValue(old, random: Random) {
  if (typeof old === "string" && random.chance(0.8)) return changedText(old, WORDS, random);
  if (old?.type === "long" && random.chance(0.5)) return long(old.value + BigInt(random.between(-2, 2)));
  if (old?.type !== undefined && random.chance(0.7)) return anyScalar(random, old.type);
  return random.pick([true, false, changedText("", WORDS, random), anyScalar(random, random.pick(NUMBER_TYPES))]);
}

function reshape(bytes: Buffer, random: Random): Buffer {
  const packet = new Packet().read(bytes, 0, bytes.length);
  const isText = (item: number) => item < Item.transactionId;
  const items = new Map(
    Object.values(Item).map((item) => [item, isText(item) ? packet.text(item) : packet.number(item)]),
  );
  const properties = packet.properties();
  let { type, flags, body } = packet;
  const [item, name] = [random.pick([...items.keys()]), random.pick([...properties.keys()]) ?? "n"];
  random.pick([
    () => (type = random.pick(Object.values(PacketType))),
    () => (flags ^= random.pick(Object.values(Flag))),
    () => (body = changedBytes(body, WORDS, random)),
    () => items.set(item, isText(item) ? changedText(items.get(item) ?? "", WORDS, random) : anyNumber(random)),
    () => properties.set(name, changedValue(properties.get(name), random)),
    () => properties.set(changedText(name, WORDS, random), changedValue(undefined, random)),
    () => properties.delete(name),
  ])();
  const out = new PacketWriter();
  out.begin(type, flags, packet.correlation, packet.priority);
  bytes.copy(out.bytes, At.expiration, At.expiration, At.propertiesOffset);
  for (const [key, value] of items)
    if (value) out[isText(key) ? "textItem" : key === Item.deliveryCount ? "intItem" : "longItem"](key, value);
  out.properties(properties);
  out.end(body.length);
  out.append(body);
  return out.take();
}

function repair(packet: Buffer): Buffer {
  if (packet.length >= At.expiration) packet.writeUInt32BE(packet.length, At.size);
  return packet;
}

function serialized(write: (writer: ObjectWriter) => void): Buffer {
  const out = new JavaOutput();
  write(new ObjectWriter(out));
  return out.take();
}

const typed = Object.fromEntries(NUMBER_TYPES.map((type, i) => [type, anyScalar(new Random(i), type)]));
const values = { ...typed, n: "é\0😀", yes: true, none: null, bytes: Buffer.of(1), char: { type: "char", value: 65 } };
const mapBody = serialized((writer) => writer.map(Object.entries(values)));
const LONG_STRING = Buffer.from("7c0000000000000004f09f9880", "hex");
const BACK_REFERENCE = Buffer.from("71007e0002", "hex");
const streamBody = Buffer.concat([
  serialized((writer) => Object.values(values).map(writer.value, writer)),
  BACK_REFERENCE,
  LONG_STRING,
]);
const items = { correlationId: "ID:1", replyTo: "replies", replyToClass: "Queue", jmsType: "order", destination: "q" };
const MESSAGES = [
  ["text", { items, properties: { ...typed, n: "a", JMSXGroupID: "g", JMSXGroupSeq: int(1), JMSXUserID: "guest" } }],
  [mapBody, { type: "mapMessage" }],
  [streamBody, { type: "streamMessage" }],
  [Buffer.from(`aced000574000161${"71007e0000".repeat(8)}`, "hex"), { type: "streamMessage" }],
  [deflateSync(mapBody), { type: "mapMessage", flags: Flag.compressed }],
  [mapBody, { type: "objectMessage", properties: { long: "x".repeat(100) } }],
  [pattern(9), { type: "bytesMessage", items, properties: { JMS_IBM_MQMD_Report: int(256) } }],
  ["", { type: "message", items: { deliveryTime: Date.UTC(2030, 0) + 1000 } }],
];

function loggedIn(play: (peer: OpenMqPeer) => Promise<unknown>, hello = {}) {
  return async (broker) => play(await OpenMqPeer.connect(broker, "guest", hello));
}

const SCENES = [
  loggedIn(async (peer) => {
    const [producer, consumer] = [await peer.producer(queue("q")), await peer.consumer(queue("q"))];
    for (const [body, more] of MESSAGES.slice(0, 4)) await producer.send(body, more);
    await peer.acknowledge(peer.messages.slice(0, 1));
    await peer.acknowledge(peer.messages.slice(1, 2), { JMQAckType: int(2), JMQDeadReason: int(0) });
    await peer.ask("redeliver", { JMQSetRedelivered: true }, entriesOf(peer.messages.slice(2)));
    peer.tell("resumeFlow", { JMQConsumerID: consumer.JMQConsumerID, JMQSize: int(5) });
    for (const type of ["stop", "start", "deleteConsumer", "destroySession"])
      await peer.ask(type, { ...consumer, status: undefined });
    await peer.ask("deleteProducer", { JMQProducerID: producer.reply.get("JMQProducerID") });
    await peer.ask("goodbye");
  }),
  loggedIn(
    async (peer) => {
      await peer.ask("setClientId", { JMQClientID: "c" });
      await peer.consumer(topic("t"), { JMQDurableName: "d", JMQSelector: "n IS NULL", JMQSize: int(2) });
      const producer = await peer.producer(topic("t"));
      for (const [body, more] of MESSAGES) await producer.send(body, more);
      await peer.ask("deleteConsumer", { JMQDurableName: "d" });
    },
    { JMQReconnectable: true, JMQRBufferSize: int(2) },
  ),
  ...[undefined, xidBytes("1:aa:01")].map((xid) =>
    loggedIn(async (peer) => {
      const producer = await peer.producer(queue("q"));
      await peer.consumer(queue("q"));
      await producer.send("in");
      for (const ending of ["rollbackTransaction", "commitTransaction"]) {
        const transactionId = (await peer.ask("startTransaction", {}, xid)).number("JMQTransactionID");
        await peer.acknowledge(peer.messages.slice(-1), {}, { transactionId });
        await producer.send("out", { items: { transactionId } });
        for (const type of [...(xid ? ["endTransaction", "prepareTransaction", "recoverTransaction"] : []), ending])
          await peer.ask(type, { JMQTransactionID: long(transactionId), JMQXAFlags: int(0x100_0000) }, xid);
      }
    }),
  ),
  loggedIn(async (peer) => {
    const temporary = { JMQDestination: TEMPORARY, JMQDestType: int(0x11) };
    await peer.ask("createDestination", temporary);
    await (await peer.producer(queue("q"))).send("ask", { items: { ...items, replyTo: TEMPORARY } });
    await peer.ask("verifyDestination", queue("q"));
    const browsed = await peer.ask("browse", { ...queue("q"), JMQSelector: "1 = 1" });
    await peer.ask("deliver", { JMQConsumerID: browsed.get("JMQConsumerID") }, browsed.body);
    for (const type of ["destroyDestination", "generateUid", "getLicense", "ping"]) await peer.ask(type, temporary);
  }),
  loggedIn(async (peer) => (await peer.producer(topic("t"))).send(pattern(IN_PIECES), { type: "bytesMessage" })),
];

/** Each packet as AMQP, or why it was refused. */
function convert(pieces: Iterable<Buffer>): unknown[] {
  const results: unknown[] = [];
  const encoder = new AmqpEncoder({ maxBodyBytes: MIB });
  const onPacket = (packet: Packet) => {
    const out = new Writer();
    const write = () => (isMessage(packet.type) ? encoder.write(out, packet) : packet.properties());
    const result = attempt(write, "PROTOCOL_VIOLATION", "MESSAGE_INVALID", "MESSAGE_TOO_LARGE");
    const bytes = out.take();
    results.push(result instanceof WaybillError ? result.message : bytes);
    if (result instanceof WaybillError) return;
    assert.equal(bytes.length > 0, isMessage(packet.type), "A message was accepted, and became nothing.");
    checkMessage(bytes);
    readSections(bytes, new Envelope().read(bytes, 0, bytes.length).bodyStart);
  };
  const reader = new PacketReader({ onPacket }, MIB);
  const readAll = () => {
    for (const piece of pieces) lend(piece, reader.receive.bind(reader));
  };
  return [results, attempt(readAll, "PROTOCOL_VIOLATION", "NOT_SUPPORTED", "LIMIT_EXCEEDED")?.message];
}

const connection = { ...conversation("jms", SCENES), reshape, repair, words: WORDS };
const durable = new Instance(DURABLE_INFO, { name: "d", consumer: new Instance(CONSUMER_INFO, { type: 2 }) });

export const openMq: Target = {
  files: /^src\/protocols\/openmq\/(wire\/|conversion\/|admin\/graph-reader|[a-z-]+\.ts)/,
  harnesses: {
    connection,
    packets: {
      ...connection,
      seeds: async () => (await connection.seeds())[1].map((packet) => [packet]),
      run(input) {
        const bytes = Buffer.concat(input);
        assert.deepStrictEqual(convert(piecesOf(bytes, new Random(hashOf(input)))), convert([bytes]));
      },
    },
    "admin request": {
      seeds: () => [mapBody, writeGraph([new Table({ ...typed, n: "a" }), durable, durable])].map((body) => [body]),
      run: (input) => void attempt(() => readGraph(Buffer.concat(input)), "PROTOCOL_VIOLATION"),
      words: [..."pqrstuvwxyz{|}~"],
    },
  },
};
