// Rewrites an Open MQ message as the AMQP one that Qpid JMS would have sent, so that every client can read it.

import { inflateSync } from "node:zlib";
import { Descriptor } from "../../../amqp/descriptors.ts";
import { BINARY8, FALSE, FULL_CODES, LIST8, NULL, STRING8, TRUE, UBYTE } from "../../../amqp/format-codes.ts";
import { symbol } from "../../../amqp/values.ts";
import type { Writer } from "../../../amqp/writer.ts";
import { systemCode, WaybillError } from "../../../base/errors.ts";
import { bodyTooLarge } from "../../../message/assembler.ts";
import { Property } from "../../../message/envelope.ts";
import { JmsKey } from "../../../message/jms-annotations.ts";
import { writeBytes, writeCode, writeDeliveryTime, writeSize, writeTime } from "../../text/head-from-headers.ts";
import { type JmsAddress, NO_KIND, toJmsAddress } from "../../text/jms-address.ts";
import { parseId } from "../../text/message-ids.ts";
import { At, Flag, Item, PacketType } from "../wire/constants.ts";
import { ObjectReader } from "../wire/object-reader.ts";
import type { Packet } from "../wire/packet.ts";
import type { Properties } from "../wire/properties.ts";
import { JmsProperty, PACKET_TYPES, SERIALIZED_OBJECT } from "./jms-types.ts";
import { MessageIdText } from "./message-id.ts";
import { fromOpenMqName, kindOfClass } from "./names.ts";

const OBJECT_CONTENT_TYPE = symbol(SERIALIZED_OBJECT);

export interface AmqpEncoderOptions {
  readonly maxBodyBytes: number;
  /** Where the messages go, if not where each says. */
  readonly to?: JmsAddress;
  /** A `JMSXUserID` that names this user becomes the `user-id`. Any other stays an ordinary property. */
  readonly user?: string;
  readonly fromOpenMqName?: (name: string) => string;
}

/** Whether its body is the same bytes in AMQP. */
export function hasFlatBody(packet: Packet): boolean {
  const { type } = packet;
  const isFlat =
    type === PacketType.textMessage || type === PacketType.bytesMessage || type === PacketType.objectMessage;
  return isFlat && !packet.has(Flag.compressed);
}

/** Its methods throw a WaybillError if the message is malformed or too large. */
export class AmqpEncoder {
  readonly #options: AmqpEncoderOptions;
  readonly #ids = new MessageIdText();

  constructor(options: AmqpEncoderOptions) {
    this.#options = options;
  }

  write(out: Writer, packet: Packet): void {
    const { type } = packet;
    if (hasFlatBody(packet)) {
      this.writeUpToData(out, packet);
      out.append(packet.bytes, packet.bodyStart, packet.end);
      return;
    }
    this.#writeHead(out, packet);
    if (type === PacketType.message) return;
    const { maxBodyBytes } = this.#options;
    const body = packet.has(Flag.compressed) && packet.bodyBytes > 0 ? inflate(packet.body, maxBodyBytes) : packet.body;
    if (type === PacketType.mapMessage) {
      out.descriptor(Descriptor["amqp-value"]);
      new ObjectReader(body, out, maxBodyBytes).copyMap();
    } else if (type === PacketType.streamMessage) {
      out.descriptor(Descriptor["amqp-sequence"]);
      new ObjectReader(body, out, maxBodyBytes).copyStream();
    } else {
      writeDataStart(out, type, body.length);
      out.append(body);
    }
  }

  /** For a message with a flat body, which is all that remains to be written. */
  writeUpToData(out: Writer, packet: Packet): void {
    if (packet.bodyBytes > this.#options.maxBodyBytes) throw bodyTooLarge(this.#options.maxBodyBytes);
    this.#writeHead(out, packet);
    writeDataStart(out, packet.type, packet.bodyBytes);
  }

  #writeHead(out: Writer, packet: Packet): void {
    const to = this.#options.to ?? this.#address(packet, Item.destination, Item.destinationClass);
    const replyTo = this.#address(packet, Item.replyTo, Item.replyToClass);
    const properties = packet.hasProperties ? packet.properties() : undefined;
    out.descriptor(Descriptor.header);
    out.byte(LIST8);
    out.u32((4 << 24) | (2 << 16) | ((packet.has(Flag.persistent) ? TRUE : FALSE) << 8) | UBYTE);
    out.byte(packet.priority);

    out.descriptor(Descriptor["message-annotations"]);
    const start = out.beginCompound("map");
    const dueAt = packet.number(Item.deliveryTime);
    if (dueAt !== 0) writeDeliveryTime(out, dueAt);
    const entries =
      Number(dueAt !== 0) +
      writeCode(out, JmsKey.destinationKind, to?.kind ?? NO_KIND) +
      writeCode(out, JmsKey.replyToKind, replyTo?.kind ?? NO_KIND) +
      writeCode(out, JmsKey.type, PACKET_TYPES.indexOf(packet.type));
    out.endCompound(start, 2 * entries);

    this.#writeFields(out, packet, to, replyTo, properties);
    if (properties !== undefined) writeApplicationProperties(out, properties);
  }

  /** Takes the properties that become fields out of the map. */
  #writeFields(
    out: Writer,
    packet: Packet,
    to: JmsAddress | undefined,
    replyTo: JmsAddress | undefined,
    properties: Properties | undefined,
  ): void {
    const { user } = this.#options;
    const { expiration } = packet;
    const correlationId = packet.text(Item.correlationId);
    const namesUser = user !== undefined && properties?.text(JmsProperty.userId) === user;
    out.descriptor(Descriptor.properties);
    const start = out.beginCompound("list");
    // A received message that is sent again still has the id item that it came with, so that is not used.
    out.value(this.#ids.of(packet.bytes, packet.start + At.systemId));
    out.value(namesUser && properties!.delete(JmsProperty.userId) ? Buffer.from(user) : null);
    writeAddress(out, to);
    out.value(packet.text(Item.jmsType) ?? null);
    writeAddress(out, replyTo);
    out.value(correlationId === undefined ? null : parseId(correlationId));
    out.value(packet.type === PacketType.objectMessage ? OBJECT_CONTENT_TYPE : null);
    out.byte(NULL);
    if (expiration === 0) out.byte(NULL);
    else writeTime(out, FULL_CODES.timestamp, expiration);
    writeTime(out, FULL_CODES.timestamp, packet.timestamp);
    out.endCompound(start, Property.groupId + (properties === undefined ? 0 : writeGroup(out, properties)));
  }

  #address(packet: Packet, nameItem: number, classItem: number): JmsAddress | undefined {
    const name = packet.text(nameItem);
    if (name === undefined) return undefined;
    const kind = kindOfClass(packet.text(classItem)) ?? (packet.has(Flag.queue) ? "queue" : "topic");
    return toJmsAddress((this.#options.fromOpenMqName ?? fromOpenMqName)(name), kind);
  }
}

function writeAddress(out: Writer, address: JmsAddress | undefined): void {
  if (address === undefined) out.byte(NULL);
  else writeBytes(out, STRING8, address.name, 0, address.name.length);
}

/** Returns how many fields it wrote. */
function writeGroup(out: Writer, properties: Properties): number {
  const id = properties.text(JmsProperty.groupId);
  const sequence = properties.number(JmsProperty.groupSequence);
  const hasSequence = sequence !== undefined && sequence === (sequence | 0);
  if (id !== undefined) properties.delete(JmsProperty.groupId);
  else if (!hasSequence) return 0;
  out.value(id ?? null);
  if (!hasSequence) return 1;
  properties.delete(JmsProperty.groupSequence);
  out.uint(sequence >>> 0);
  return 2;
}

function writeApplicationProperties(out: Writer, properties: Properties): void {
  properties.delete(JmsProperty.deliveryCount);
  if (properties.size === 0) return;
  out.descriptor(Descriptor["application-properties"]);
  const start = out.beginCompound("map");
  for (const [name, value] of properties) {
    out.value(name);
    out.value(value);
  }
  out.endCompound(start, 2 * properties.size);
}

/** Open MQ does not tell empty text from none, and its client shows both as null. */
function writeDataStart(out: Writer, type: number, size: number): void {
  const isText = type === PacketType.textMessage;
  out.descriptor(isText ? Descriptor["amqp-value"] : Descriptor.data);
  if (isText && size === 0) out.byte(NULL);
  else writeSize(out, isText ? STRING8 : BINARY8, size);
}

function inflate(body: Buffer, maxBodyBytes: number): Buffer {
  try {
    return inflateSync(body, { maxOutputLength: maxBodyBytes });
  } catch (cause) {
    if (systemCode(cause) === "ERR_BUFFER_TOO_LARGE") throw bodyTooLarge(maxBodyBytes);
    const message = "The message is marked as compressed, but its body is not a zlib stream. Check the client.";
    throw new WaybillError("MESSAGE_INVALID", message, { cause });
  }
}
