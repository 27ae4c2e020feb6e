// Writes the head of an AMQP message, which is every section before the body, from text headers.

import { Descriptor } from "../../amqp/descriptors.ts";
import {
  BINARY8,
  FALSE,
  FULL_CODES,
  LIST8,
  NULL,
  STRING8,
  SYMBOL8,
  TRUE,
  UBYTE,
  WIDE,
} from "../../amqp/format-codes.ts";
import type { Writer } from "../../amqp/writer.ts";
import { JmsKey } from "../../message/jms-annotations.ts";
import { ABSENT, type HeaderList } from "./header-list.ts";
import { badValue, booleanAt, digitsAt, wholeNumberAt } from "./header-values.ts";
import { type JmsAddress, NO_KIND } from "./jms-address.ts";
import { type MessageIds, parseId, TYPED_ID_PREFIX } from "./message-ids.ts";
import { Header, isPrefixed, PROPERTY_PREFIX, type SortedHeaders } from "./standard-headers.ts";

const LONGEST_UINT = 2 ** 32 - 1;
const PROPERTIES_BEFORE_GROUP = 10;

export interface Posting {
  readonly headers: HeaderList;
  readonly sorted: SortedHeaders;
  readonly to: JmsAddress;
  readonly replyTo: JmsAddress | undefined;
  readonly ids: MessageIds;
  readonly now: number;
}

/**
 * Returns where the JMS type was written, if one was given, so that it can still be changed.
 * Throws a WaybillError if a header has a value that it may not have.
 */
export function writeHead(out: Writer, posting: Posting, jmsType: number): number {
  const { headers, sorted } = posting;
  const priority = sorted.indexOf(Header.priority);
  out.descriptor(Descriptor.header);
  out.byte(LIST8);
  out.byte(priority === ABSENT ? 2 : 4);
  out.byte(priority === ABSENT ? 1 : 2);
  out.byte(booleanAt(headers, sorted.indexOf(Header.persistent), true) ? TRUE : FALSE);
  if (priority !== ABSENT) {
    out.byte(UBYTE);
    out.byte(wholeNumberAt(headers, priority, 255));
  }
  const typeAt = writeAnnotations(out, posting, jmsType);
  writeProperties(out, posting);
  if (sorted.propertyCount > 0) writeApplicationProperties(out, headers, sorted);
  return typeAt;
}

/** The constructor and size of a string, a symbol or binary. */
export function writeSize(out: Writer, narrowCode: number, size: number): void {
  out.byte(size < 256 ? narrowCode : narrowCode | WIDE);
  if (size < 256) out.byte(size);
  else out.u32(size);
}

function writeAnnotations(out: Writer, { headers, sorted, to, replyTo, now }: Posting, jmsType: number): number {
  const dueAt = sorted.indexOf(Header.dueAt);
  const delay = sorted.indexOf(Header.delay);
  out.descriptor(Descriptor["message-annotations"]);
  const start = out.beginCompound("map");
  let entries =
    writeCode(out, JmsKey.destinationKind, to.kind) + writeCode(out, JmsKey.replyToKind, replyTo?.kind ?? NO_KIND);
  if (dueAt !== ABSENT || delay !== ABSENT) {
    writeDeliveryTime(out, dueAt === ABSENT ? now + wholeNumberAt(headers, delay) : wholeNumberAt(headers, dueAt));
    entries++;
  }
  entries += writeCode(out, JmsKey.type, jmsType);
  out.endCompound(start, 2 * entries);
  return out.length - 1;
}

export function writeDeliveryTime(out: Writer, dueAt: number): void {
  writeBytes(out, SYMBOL8, JmsKey.deliveryTime, 0, JmsKey.deliveryTime.length);
  writeTime(out, FULL_CODES.long, dueAt);
}

/** Returns how many entries it wrote. */
export function writeCode(out: Writer, key: Buffer, code: number): number {
  if (code < 0) return 0;
  writeBytes(out, SYMBOL8, key, 0, key.length);
  out.byte(FULL_CODES.byte);
  out.byte(code);
  return 1;
}

function writeProperties(out: Writer, posting: Posting): void {
  const { headers, sorted, to, replyTo, now } = posting;
  out.descriptor(Descriptor.properties);
  const start = out.beginCompound("list");
  writeMessageId(out, posting);
  writeValue(out, BINARY8, headers, sorted.indexOf(Header.userId));
  writeBytes(out, STRING8, to.name, 0, to.name.length);
  writeValue(out, STRING8, headers, sorted.indexOf(Header.type));
  if (replyTo === undefined) out.byte(NULL);
  else writeBytes(out, STRING8, replyTo.name, 0, replyTo.name.length);
  writeId(out, headers, sorted.indexOf(Header.correlationId));
  writeSymbol(out, headers, sorted.indexOf(Header.contentType));
  writeSymbol(out, headers, sorted.indexOf(Header.contentEncoding));
  const expiresAt = expiryOf(posting);
  if (expiresAt === 0) out.byte(NULL);
  else writeTime(out, FULL_CODES.timestamp, expiresAt);
  const timestamp = sorted.indexOf(Header.timestamp);
  const createdAt = timestamp === ABSENT ? now : digitsAt(headers, timestamp);
  // Applications have their own uses for so plain a name.
  if (Number.isNaN(createdAt)) sorted.demote(Header.timestamp);
  writeTime(out, FULL_CODES.timestamp, Number.isNaN(createdAt) ? now : createdAt);

  const group = sorted.indexOf(Header.groupId);
  const sequence = sorted.indexOf(Header.groupSequence);
  const hasGroup = group !== ABSENT || sequence !== ABSENT;
  if (hasGroup) writeValue(out, STRING8, headers, group);
  // ActiveMQ's users close a group with -1, which JMS carries as these same bits.
  if (sequence !== ABSENT)
    out.uint(headers.value(sequence) === "-1" ? LONGEST_UINT : wholeNumberAt(headers, sequence, LONGEST_UINT));
  out.endCompound(start, PROPERTIES_BEFORE_GROUP + Number(hasGroup) + Number(sequence !== ABSENT));
}

function expiryOf({ headers, sorted, now }: Posting): number {
  const absolute = sorted.indexOf(Header.expires);
  const relative = sorted.indexOf(Header.expiration);
  const expiresAt = absolute === ABSENT ? 0 : wholeNumberAt(headers, absolute);
  return expiresAt !== 0 || relative === ABSENT ? expiresAt : now + wholeNumberAt(headers, relative);
}

function writeMessageId(out: Writer, { headers, sorted, ids }: Posting): void {
  const own = sorted.indexOf(Header.ownMessageId);
  const given = own === ABSENT ? sorted.indexOf(Header.messageId) : own;
  if (given !== ABSENT) {
    writeId(out, headers, given);
    return;
  }
  writeSize(out, STRING8, 0);
  const start = out.length;
  ids.appendNext(out);
  out.bytes[start - 1] = out.length - start;
}

function writeApplicationProperties(out: Writer, headers: HeaderList, sorted: SortedHeaders): void {
  const { bytes } = headers;
  out.descriptor(Descriptor["application-properties"]);
  const start = out.beginCompound("map");
  for (let i = 0; i < sorted.propertyCount; i++) {
    const index = sorted.properties[i]!;
    const name = headers.nameStart(index);
    const nameEnd = headers.valueStart(index);
    writeBytes(out, STRING8, bytes, isPrefixed(bytes, name, nameEnd) ? name + PROPERTY_PREFIX.length : name, nameEnd);
    writeValue(out, STRING8, headers, index);
  }
  out.endCompound(start, 2 * sorted.propertyCount);
}

function writeId(out: Writer, headers: HeaderList, index: number): void {
  if (index !== ABSENT && headers.valueStartsWith(index, TYPED_ID_PREFIX)) out.value(parseId(headers.value(index)));
  else writeValue(out, STRING8, headers, index);
}

function writeSymbol(out: Writer, headers: HeaderList, index: number): void {
  if (index !== ABSENT) {
    for (let i = headers.valueStart(index), end = headers.valueEnd(index); i < end; i++) {
      if (headers.bytes[i]! > 0x7f) throw badValue(headers, index, "ASCII");
    }
  }
  writeValue(out, SYMBOL8, headers, index);
}

function writeValue(out: Writer, narrowCode: number, headers: HeaderList, index: number): void {
  if (index === ABSENT) out.byte(NULL);
  else writeBytes(out, narrowCode, headers.bytes, headers.valueStart(index), headers.valueEnd(index));
}

export function writeBytes(out: Writer, narrowCode: number, bytes: Buffer, start: number, end: number): void {
  writeSize(out, narrowCode, end - start);
  out.append(bytes, start, end);
}

export function writeTime(out: Writer, code: number, milliseconds: number): void {
  out.byte(code);
  out.u32(Math.floor(milliseconds / 2 ** 32));
  out.u32(milliseconds >>> 0);
}
