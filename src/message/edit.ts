// Writes a message again with a changed head. Whatever is not changed is copied byte for byte.

import { composite, field } from "../amqp/composite.ts";
import { decodeValue } from "../amqp/decode.ts";
import { Descriptor } from "../amqp/descriptors.ts";
import { NULL } from "../amqp/format-codes.ts";
import { Reader } from "../amqp/reader.ts";
import { symbol, textOf, type Value } from "../amqp/values.ts";
import type { Writer } from "../amqp/writer.ts";
import { DEFAULT_PRIORITY, type Envelope, enterMap, PROPERTY_COUNT, Property } from "./envelope.ts";

export const header = composite("header", {
  durable: field.boolean,
  priority: field.ubyte,
  ttl: field.uint,
  firstAcquirer: field.boolean,
  deliveryCount: field.uint,
});

export interface Edits {
  /** Added to the message annotations, in place of any with the same keys. Undefined removes a key. */
  readonly annotations?: ReadonlyMap<string, Value | undefined> | undefined;
  readonly applicationProperties?: ReadonlyMap<string, Value | undefined> | undefined;
  readonly groupId?: string | undefined;
  /** Fields of the properties section, by their place. Null removes one. */
  readonly fields?: ReadonlyMap<number, Value> | undefined;
  /** For the next hop alone. Those that the message came with are never kept. */
  readonly deliveryAnnotations?: ReadonlyMap<string, Value> | undefined;
  readonly deliveryCount?: number | undefined;
  /** Replaces the ttl alone. */
  readonly ttlLeft?: number | undefined;
  readonly durable?: boolean | undefined;
  readonly priority?: number | undefined;
  /** Replaces both the ttl and the expiry time, on which clients act by themselves; 0 is never. */
  readonly ttl?: number | undefined;
  readonly withoutBody?: boolean;
}

const LONGEST_TTL = 2 ** 32 - 1;

const reader = new Reader();

/** The message as a consumer gets it: with the broker's count and what is left of its ttl. */
export function writeForDelivery(out: Writer, message: Envelope, deliveryCount: number, ttlLeft: number): void {
  writeHeader(out, message, message.ttl > 0 ? ttlLeft : undefined, deliveryCount);
  out.append(message.bytes, message.annotationsStart, message.end);
}

export function writeEdited(out: Writer, message: Envelope, edits: Edits): void {
  const { bytes, annotationsStart, propertiesStart, applicationStart, bodyStart } = message;
  const { durable = message.durable, priority = message.priority, ttl = message.ttl } = edits;
  writeHeader(out, { durable, priority }, ttl > 0 ? (edits.ttlLeft ?? ttl) : undefined, edits.deliveryCount ?? 0);
  if (edits.deliveryAnnotations !== undefined) {
    reader.reset(bytes, annotationsStart, annotationsStart);
    writeMap(out, Descriptor["delivery-annotations"], edits.deliveryAnnotations, symbol);
  }
  reader.reset(bytes, annotationsStart, propertiesStart);
  writeMap(out, Descriptor["message-annotations"], edits.annotations, symbol);
  const dropsExpiry = edits.ttl !== undefined && message.has(Property.absoluteExpiryTime);
  if (dropsExpiry || (edits.groupId ?? edits.fields) !== undefined) writeFields(out, message, dropsExpiry, edits);
  else out.append(bytes, propertiesStart, applicationStart);
  reader.reset(bytes, applicationStart, bodyStart);
  writeMap(out, Descriptor["application-properties"], edits.applicationProperties, String);
  if (!edits.withoutBody) out.append(bytes, bodyStart, message.end);
}

export function writeHeader(
  out: Writer,
  { durable, priority }: Pick<Envelope, "durable" | "priority">,
  ttl: number | undefined,
  count: number,
): void {
  header.write(out, {
    durable,
    priority: priority === DEFAULT_PRIORITY ? undefined : priority,
    ttl: ttl === undefined ? undefined : Math.max(1, Math.min(LONGEST_TTL, ttl)),
    deliveryCount: count === 0 ? undefined : count,
  });
}

/** Copies the section under the reader, which may be empty, with entries added. */
function writeMap(out: Writer, section: number, added: Edits["annotations"], keyOf: (name: string) => Value): void {
  if (added === undefined) {
    out.append(reader.bytes, reader.position, reader.end);
    return;
  }
  out.descriptor(section);
  const start = out.beginCompound("map");
  let count = 0;
  if (reader.position < reader.end) {
    reader.descriptor();
    for (let left = enterMap(reader); left > 0; left -= 2) {
      const entry = reader.position;
      const key = textOf(decodeValue(reader));
      reader.skip();
      if (key !== undefined && added.has(key)) continue;
      out.append(reader.bytes, entry, reader.position);
      count += 2;
    }
  }
  for (const [key, value] of added) {
    if (value === undefined) continue;
    out.value(keyOf(key));
    out.value(value);
    count += 2;
  }
  out.endCompound(start, count);
}

function writeFields(out: Writer, message: Envelope, dropsExpiry: boolean, { groupId, fields }: Edits): void {
  out.descriptor(Descriptor.properties);
  const start = out.beginCompound("list");
  for (let property = 0; property < PROPERTY_COUNT; property++) {
    if (property === Property.absoluteExpiryTime && dropsExpiry) out.byte(NULL);
    else if (property === Property.groupId && groupId !== undefined) out.value(groupId);
    else if (fields?.has(property)) out.value(fields.get(property)!);
    else message.copyProperty(property, out);
  }
  out.endCompound(start, PROPERTY_COUNT);
}
