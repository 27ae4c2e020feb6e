import fc from "fast-check";
import { expect, test } from "vitest";
import { scalar } from "../../../amqp/values.ts";
import { WaybillError } from "../../../base/errors.ts";
import { At, Item, PacketType } from "./constants.ts";
import { decodeText } from "./java-input.ts";
import { LARGE_PACKET_BYTES, MAX_PACKET_HEAD_BYTES, PacketReader } from "./packet-reader.ts";
import { PacketWriter } from "./packet-writer.ts";

const anyText = fc.string({
  unit: fc.oneof(fc.string({ unit: "binary", minLength: 1, maxLength: 1 }), fc.constantFrom("\0", "\ud800", "\ufffd")),
});
const typed = (type, values) => values.map((value) => scalar(type, value));
const propertyValue = fc.oneof(
  fc.boolean(),
  anyText,
  typed("byte", fc.integer({ min: -128, max: 127 })),
  typed("short", fc.integer({ min: -32_768, max: 32_767 })),
  typed("int", fc.integer()),
  typed("long", fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n })),
  typed("float", fc.float()),
  typed("double", fc.double()),
);
const anyPacket = fc.record(
  {
    type: fc.nat(0xffff),
    flags: fc.nat(0xffff),
    correlation: fc.maxSafeInteger(),
    replyTo: fc.option(fc.string({ unit: "binary" }), { nil: undefined }),
    producerId: fc.maxSafeNat(),
    properties: fc.uniqueArray(fc.tuple(anyText.filter(Boolean), propertyValue), { selector: ([name]) => name }),
    body: fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  },
  { noNullPrototype: true },
);

function encode({
  type = 2,
  flags = 0,
  correlation = 0,
  replyTo,
  producerId = 0,
  properties = [],
  body = Buffer.alloc(0),
}) {
  const out = new PacketWriter();
  out.begin(type, flags, correlation);
  out.textItem(Item.replyTo, replyTo);
  if (producerId !== 0) out.longItem(Item.producerId, producerId);
  out.properties(properties);
  out.end(body.length);
  out.append(body);
  return out.take();
}

function readAll(bytes: Buffer, cuts: number[] = [], maxPacketBytes = 1 << 20) {
  const packets = [];
  const onPacket = (packet) =>
    packets.push({
      ...{ type: packet.type, flags: packet.flags, correlation: packet.correlation },
      ...{ replyTo: packet.text(Item.replyTo), producerId: packet.number(Item.producerId) },
      ...{ properties: [...packet.properties()], body: Buffer.from(packet.body) },
    });
  const reader = new PacketReader({ onPacket }, maxPacketBytes);
  for (let at = 0, i = 0; at < bytes.length; i++) {
    const borrowed = Buffer.from(bytes.subarray(at, at + (cuts[i % cuts.length] ?? bytes.length)));
    at += borrowed.length;
    reader.receive(borrowed);
    borrowed.fill(0xee);
  }
  return packets;
}

const anyCuts = fc.array(fc.integer({ min: 1, max: 200 }));

test("packets are read as they were written, however the stream is cut", () => {
  fc.assert(
    fc.property(fc.array(anyPacket, { maxLength: 4 }), anyCuts, (packets, cuts) => {
      expect(readAll(Buffer.concat(packets.map(encode)), cuts)).toEqual(packets);
    }),
  );
});

test("damaged bytes are read or refused, in the same way however they are cut", () => {
  const outcome = (bytes, cuts) => {
    try {
      return readAll(bytes, cuts);
    } catch (error) {
      expect(error).toBeInstanceOf(WaybillError);
      return error.message;
    }
  };
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(anyPacket, damage, anyCuts, (packet, changes, cuts) => {
      const bytes = Buffer.concat([encode(packet), encode(packet)]);
      for (const [at, value] of changes) bytes[at % bytes.length] = value;
      expect(outcome(bytes, cuts)).toEqual(outcome(bytes, []));
    }),
    { numRuns: 500 },
  );
});

test("text is in Java's modified UTF-8, and standard UTF-8 is read too", () => {
  const modified = Buffer.from("61c080eda0bdedba9a", "hex");
  expect(encode({ properties: [["n", "a\0🚚"]] }).subarray(-modified.length)).toEqual(modified);
  const mixed = Buffer.concat([modified, Buffer.from("🚚"), Buffer.from([0x80, 0xff, 0xe2])]);
  expect(decodeText(mixed, 0, mixed.length)).toBe("a\0🚚🚚\ufffd\ufffd\ufffd");
});

test.each([
  ["another protocol", 0, 0x47455420, /not Open MQ packets/],
  ["an obsolete version", At.version, (200 << 16) | PacketType.hello, /version 200/],
  ["a size below its header's", At.size, 71, /do not fit/],
  ["properties inside its header", At.propertiesOffset, 8, /do not fit/],
  ["properties beyond its end", At.propertiesSize, 2 ** 32 - 1, /do not fit/],
  ["a size over the limit", At.size, 2 ** 32 - 1, /limit is 1048576/],
])("a packet with %s is refused on its header alone", (_, at, value, reason) => {
  const bytes = encode({});
  bytes.writeUInt32BE(value, at);
  expect(() => readAll(bytes)).toThrow(reason);
});

test("headers and properties have a limit of their own", () => {
  const bytes = encode({});
  bytes.writeUInt32BE(2 ** 30, At.size);
  bytes.writeUInt32BE(MAX_PACKET_HEAD_BYTES, At.propertiesSize);
  expect(() => readAll(bytes, [], 2 ** 30)).toThrow(`limit is ${MAX_PACKET_HEAD_BYTES}`);
});

test("a count of properties that the bytes cannot hold is refused", () => {
  const bytes = encode({ properties: [["n", true]] });
  bytes.writeUInt32BE(2 ** 32 - 1, 76);
  expect(() => readAll(bytes)).toThrow(/longer than the space/);
});

test("a large body goes on in pieces as it arrives, and a hold stops them without losing any", () => {
  const body = Buffer.alloc(3 * LARGE_PACKET_BYTES, "abcdefg");
  const events = [];
  const pieces = [];
  const reader = new PacketReader(
    {
      onPacket: ({ type }) => events.push(type),
      takesInPieces: ({ bodyBytes }) => events.push(bodyBytes) > 0,
      onBody(bytes, start, end, isLast) {
        pieces.push(Buffer.from(bytes.subarray(start, end)));
        events.push(isLast);
        reader.isHeld = pieces.length === 1;
      },
    },
    1000,
  );
  reader.receive(Buffer.concat([encode({ body }), encode({ type: PacketType.ping })]));
  expect(events).toEqual([body.length, false]);
  reader.isHeld = false;
  reader.receive(Buffer.alloc(0));
  expect(events).toEqual([body.length, false, false, true, PacketType.ping]);
  expect(Buffer.concat(pieces).equals(body)).toBe(true);
});
