// Writes stored messages as the packets that deliver them to one Open MQ consumer.

import { deflateSync } from "node:zlib";
import { decodeValue } from "../../../amqp/decode.ts";
import { Reader } from "../../../amqp/reader.ts";
import { numberOf, textOf } from "../../../amqp/values.ts";
import { copyBytes, MIB, writeU32 } from "../../../base/bytes.ts";
import { METRICS_PREFIX } from "../../../base/name-pattern.ts";
import { type Envelope, enterMap, Property } from "../../../message/envelope.ts";
import { JmsKey } from "../../../message/jms-annotations.ts";
import { MqProperty } from "../../../message/mq/constants.ts";
import { idText } from "../../../selector/headers.ts";
import type { DestinationKind } from "../../../session/session.ts";
import { statedReplyTo } from "../../../session/session-producer.ts";
import { toJmsAddress } from "../../text/jms-address.ts";
import { headerText } from "../../text/value-text.ts";
import { At, Flag, Item, SYSTEM_ID_BYTES } from "../wire/constants.ts";
import { JavaOutput, writeLong } from "../wire/java-output.ts";
import type { PacketWriter } from "../wire/packet-writer.ts";
import { int, type PropertyValue } from "../wire/properties.ts";
import { flatBodyOf, writeBody } from "./body-from-amqp.ts";
import { toPropertyValue } from "./java-values.ts";
import { JmsProperty } from "./jms-types.ts";
import { writeSystemId } from "./message-id.ts";
import { classOf, type Named } from "./names.ts";

const HIGHEST_PRIORITY = 9;
/** Compressing holds up other clients, so a larger body goes as it is. */
const LARGEST_COMPRESSED_BYTES = MIB;

export interface PacketEncoderOptions {
  readonly consumerId: number;
  /** What is consumed, for messages that do not say where they were sent. */
  readonly source: Named;
  toOpenMqName(destination: Named): string;
  /** Whether the consumer holds a message with this SysMessageID, which senders choose and may repeat. */
  holds(systemId: string): boolean;
  now(): number;
}

interface Destination {
  readonly address: string | undefined;
  readonly statedKind: DestinationKind | undefined;
  readonly flag: number;
  readonly name: Buffer;
  readonly className: Buffer;
}

type PropertyMap = Map<string, PropertyValue | undefined>;

const reader = new Reader();
const systemId = Buffer.alloc(SYSTEM_ID_BYTES);
const converted = new JavaOutput();

export class PacketEncoder {
  /** Of the latest message, as the key that `systemIdAt` gives. */
  systemId = "";
  consumerId: number;
  readonly #options: PacketEncoderOptions;
  #idsMadeUp = 0;
  #lastDestination: Destination | undefined;

  constructor(options: PacketEncoderOptions) {
    this.#options = options;
    this.consumerId = options.consumerId;
  }

  /**
   * `messageEnd` lies beyond the bytes if there are more pieces, which then belong to the packet as they are.
   * Returns false, having written nothing, if it needs them all first.
   */
  write(out: PacketWriter, message: Envelope, messageEnd: number): boolean {
    const flat = flatBodyOf(message, messageEnd);
    if (flat === undefined && message.end < messageEnd) return false;
    const type = flat?.type ?? writeBody(converted, message, this.#options.source.name.startsWith(METRICS_PREFIX));
    let bytes = flat === undefined ? converted.bytes : message.bytes;
    let start = flat?.start ?? 0;
    let end = flat === undefined ? converted.length : message.end;
    const toCome = messageEnd - message.end;
    const properties = propertiesOf(message);
    const compresses =
      properties?.has(JmsProperty.compressedSize) &&
      toCome === 0 &&
      end > start &&
      end - start <= LARGEST_COMPRESSED_BYTES;
    if (compresses) {
      properties!.set(JmsProperty.uncompressedSize, int(end - start));
      bytes = deflateSync(bytes.subarray(start, end), { level: 1 });
      [start, end] = [0, bytes.length];
      properties!.set(JmsProperty.compressedSize, int(end));
    }
    this.#writeHead(out, message, type, compresses ? Flag.compressed : 0);
    out.properties(properties);
    out.end(end - start + toCome);
    out.append(bytes, start, end);
    if (flat === undefined) converted.release();
    return true;
  }

  #writeHead(out: PacketWriter, message: Envelope, type: number, bodyFlag: number): void {
    const { deliveryCount } = message;
    const destination = this.#destinationOf(message);
    const flags = (message.durable ? Flag.persistent : 0) | (deliveryCount > 0 ? Flag.redelivered : 0);
    out.begin(type, flags | destination.flag | bodyFlag, this.consumerId, Math.min(message.priority, HIGHEST_PRIORITY));
    if (message.ttl > 0 || message.has(Property.absoluteExpiryTime))
      writeLong(out.bytes, out.start + At.expiration, message.expiresAt(this.#options.now()));
    this.#writeId(out, message);
    out.textItem(Item.destination, destination.name);
    out.textItem(Item.destinationClass, destination.className);
    if (message.has(Property.correlationId))
      out.textItem(Item.correlationId, idOf(message, Property.correlationId, ""));
    if (message.has(Property.subject)) out.textItem(Item.jmsType, headerText(message.property(Property.subject)));
    if (message.has(Property.replyTo)) {
      const replyTo = named(...statedReplyTo(message), "queue");
      out.textItem(Item.replyTo, this.#options.toOpenMqName(replyTo));
      out.textItem(Item.replyToClass, classOf(replyTo));
    }
    if (message.mayBeDelayed) out.longItem(Item.deliveryTime, numberOf(message.annotation(JmsKey.deliveryTime)) ?? 0);
    out.intItem(Item.deliveryCount, deliveryCount + 1);
  }

  /** A message from Open MQ gets its own SysMessageID back. Any other gets a new one, and keeps its id in an item. */
  #writeId(out: PacketWriter, message: Envelope): void {
    const id = message.has(Property.messageId) ? idOf(message, Property.messageId, "ID:AMQP_NO_PREFIX:") : undefined;
    const timestamp = numberOf(message.property(Property.creationTime)) ?? 0;
    const isOwn = id !== undefined && writeSystemId(id, timestamp, systemId, 0) && this.#adoptId();
    if (!isOwn) {
      writeLong(systemId.fill(0), writeLong(systemId, 0, timestamp), this.consumerId);
      do writeU32(systemId, SYSTEM_ID_BYTES - 4, ++this.#idsMadeUp);
      while (!this.#adoptId());
      out.textItem(Item.messageId, id?.replace(/^ID:/, ""));
    }
    copyBytes(systemId, 0, SYSTEM_ID_BYTES, out.bytes, out.start + At.systemId);
  }

  #adoptId(): boolean {
    this.systemId = systemIdAt(systemId, 0);
    return !this.#options.holds(this.systemId);
  }

  #destinationOf(message: Envelope): Destination {
    const { source } = this.#options;
    const address = textOf(message.property(Property.to));
    const code = numberOf(message.annotation(JmsKey.destinationKind));
    const statedKind = code === undefined ? undefined : kindOfCode(code);
    const last = this.#lastDestination;
    if (last !== undefined && last.address === address && last.statedKind === statedKind) return last;
    const to = address === undefined ? source : named(address, statedKind, source.kind);
    const name = Buffer.from(this.#options.toOpenMqName(to));
    const flag = to.kind === "queue" ? Flag.queue : 0;
    this.#lastDestination = { address, statedKind, flag, name, className: Buffer.from(classOf(to)) };
    return this.#lastDestination;
  }
}

export function systemIdAt(bytes: Buffer, at: number): string {
  return bytes.toString("latin1", at, at + SYSTEM_ID_BYTES);
}

function kindOfCode(code: number): DestinationKind {
  return code % 2 === 1 ? "topic" : "queue";
}

function named(address: string, stated: DestinationKind | undefined, otherwise: DestinationKind): Named {
  const { name, kind } = toJmsAddress(address, stated ?? otherwise);
  return { name: name.toString(), kind: kindOfCode(kind) };
}

function idOf(message: Envelope, property: number, plainPrefix: string): string {
  const id = message.property(property);
  return idText(id, plainPrefix) ?? headerText(id);
}

function propertiesOf(message: Envelope): PropertyMap | undefined {
  const { bytes, applicationStart, bodyStart } = message;
  const hasFields =
    message.has(Property.groupId) || message.has(Property.groupSequence) || message.has(Property.userId);
  if (applicationStart === bodyStart && !hasFields) return undefined;
  const properties: PropertyMap = new Map();
  if (applicationStart < bodyStart) {
    reader.reset(bytes, applicationStart, bodyStart).descriptor();
    for (let left = enterMap(reader); left > 0; left -= 2) {
      const name = textOf(decodeValue(reader))!;
      const value = decodeValue(reader);
      // With this before its hexadecimal, a group id means the same bytes when it is sent back.
      const isBinaryGroup = value instanceof Uint8Array && name === MqProperty.groupId;
      properties.set(name, isBinaryGroup ? `ID:${headerText(value)}` : toPropertyValue(value));
    }
  }
  if (message.has(Property.groupId))
    properties.set(JmsProperty.groupId, headerText(message.property(Property.groupId)));
  const sequence = numberOf(message.property(Property.groupSequence));
  if (sequence !== undefined) properties.set(JmsProperty.groupSequence, int(sequence | 0));
  const user = message.property(Property.userId);
  if (user !== null)
    properties.set(JmsProperty.userId, user instanceof Uint8Array ? Buffer.from(user).toString() : headerText(user));
  return properties;
}
