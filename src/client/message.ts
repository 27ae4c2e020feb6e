// Messages as a program sees them, to and from their AMQP bytes.

import { decodeValue } from "../amqp/decode.ts";
import { Descriptor } from "../amqp/descriptors.ts";
import { Reader } from "../amqp/reader.ts";
import { isTagged, scalar, type Value } from "../amqp/values.ts";
import { Writer } from "../amqp/writer.ts";
import { header } from "../message/edit.ts";
import { Envelope, Property } from "../message/envelope.ts";

export interface OutgoingMessage {
  readonly body: string | Uint8Array;
  readonly persistent: boolean;
}

export interface IncomingMessage {
  /** A string, bytes, or plain data which may hold bigints. */
  readonly body: unknown;
  readonly persistent: boolean;
  /** How many deliveries came before this one. */
  readonly deliveryCount: number;
  readonly messageId: string | undefined;
  readonly properties: Record<string, unknown>;
}

export function encodeMessage({ body, persistent }: OutgoingMessage, id: string, now: number): Buffer {
  const out = new Writer();
  header.write(out, { durable: persistent });
  const properties = new Array<Value>(Property.creationTime + 1).fill(null);
  properties[Property.messageId] = id;
  properties[Property.creationTime] = scalar("timestamp", BigInt(now));
  out.descriptor(Descriptor.properties);
  out.value(properties);
  out.descriptor(typeof body === "string" ? Descriptor["amqp-value"] : Descriptor.data);
  out.value(body);
  return out.take();
}

/** Throws a ProtocolError if the message is malformed. */
export function decodeMessage(bytes: Buffer): IncomingMessage {
  const envelope = new Envelope().read(bytes, 0, bytes.length);
  const reader = new Reader().reset(bytes);
  const sections = new Map<number, Value[]>();
  while (reader.position < reader.end) {
    const section = reader.descriptor();
    if (!sections.has(section)) sections.set(section, []);
    sections.get(section)!.push(decodeValue(reader));
  }
  const data = sections.get(Descriptor.data)?.filter((part) => part instanceof Uint8Array);
  const value = sections.get(Descriptor["amqp-sequence"])?.flat() ?? sections.get(Descriptor["amqp-value"])?.[0];
  const id = plain(envelope.property(Property.messageId));
  return {
    body: data === undefined ? plain(value ?? null) : Buffer.concat(data),
    persistent: envelope.durable,
    deliveryCount: envelope.deliveryCount,
    messageId: id === null ? undefined : id instanceof Buffer ? id.toString("hex") : String(id),
    properties: (plain(sections.get(Descriptor["application-properties"])?.[0] ?? null) ?? {}) as Record<
      string,
      unknown
    >,
  };
}

function plain(value: Value): unknown {
  if (Array.isArray(value)) return value.map(plain);
  if (!isTagged(value)) return value;
  switch (value.type) {
    case "described":
      return plain(value.value);
    case "array":
      return value.items.map(plain);
    case "map":
      return Object.fromEntries(value.entries.map(([key, entry]) => [String(plain(key)), plain(entry)]));
    case "char":
      return value.value <= 0x10ffff ? String.fromCodePoint(value.value) : value.value;
    case "uuid":
      return Buffer.from(value.value)
        .toString("hex")
        .replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
    default:
      return typeof value.value === "bigint" && Number.isSafeInteger(Number(value.value))
        ? Number(value.value)
        : value.value;
  }
}
