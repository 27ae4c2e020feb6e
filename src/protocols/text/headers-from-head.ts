// Describes the head of an AMQP message in text headers. No property can pass for a standard header.

import { decodeValue } from "../../amqp/decode.ts";
import { FULL_CODES, STRING8, SYMBOL8, WIDE } from "../../amqp/format-codes.ts";
import { Reader } from "../../amqp/reader.ts";
import { numberOf, type Value } from "../../amqp/values.ts";
import { readU32 } from "../../base/bytes.ts";
import { type Envelope, enterMap, Property } from "../../message/envelope.ts";
import { JmsKey } from "../../message/jms-annotations.ts";
import { MqProperty } from "../../message/mq/constants.ts";
import { idText } from "../../selector/headers.ts";
import { type HeaderList, matches, type Word } from "./header-list.ts";
import { FALSE, TRUE } from "./header-values.ts";
import { KIND_PREFIXES } from "./jms-address.ts";
import { TYPED_ID_PREFIX } from "./message-ids.ts";
import { Header, JMS_GROUP_ID, JMS_GROUP_SEQUENCE, needsPrefix, PROPERTY_PREFIX } from "./standard-headers.ts";
import { headerText } from "./value-text.ts";

const MQ_GROUP_ID = Buffer.from(MqProperty.groupId);
/** With this before its hexadecimal, a group id means the same bytes when it is sent back. */
const HEX_ID_PREFIX = Buffer.from("ID:");

const reader = new Reader();

/** Adds all but the content type, which depends on the body. The message's id, if it has one, comes first. */
export function addHeaders(headers: HeaderList, message: Envelope, now: number): void {
  let hasExpiry = false;
  if (message.propertiesStart < message.applicationStart) {
    reader.reset(message.bytes, message.propertiesStart, message.applicationStart).descriptor();
    const count = reader.enterList();
    for (let property = 0; property < Math.min(count, Property.replyToGroupId); property++) {
      if (reader.skipNull()) continue;
      hasExpiry ||= property === Property.absoluteExpiryTime;
      addProperty(headers, message, property);
    }
  }
  if (!hasExpiry && message.ttl > 0) headers.add(Header.expires, now + message.ttl);
  headers.add(Header.persistent, message.durable ? TRUE : FALSE);
  headers.add(Header.priority, message.priority);
  headers.add(Header.redelivered, message.deliveryCount > 0 ? TRUE : FALSE);
  if (message.deliveryCount > 0) headers.add(Header.deliveryCount, message.deliveryCount + 1);
  if (message.applicationStart < message.bodyStart) addApplicationProperties(headers, message);
}

/** Steps over the property under the reader. */
function addProperty(headers: HeaderList, message: Envelope, property: number): void {
  if (property === Property.messageId) addId(headers, Header.messageId);
  else if (property === Property.creationTime) addTime(headers, Header.timestamp);
  else if (property === Property.to || property === Property.contentType) reader.skip();
  else if (property === Property.subject) addValue(headers, Header.type);
  else if (property === Property.correlationId) addId(headers, Header.correlationId);
  else if (property === Property.contentEncoding) addValue(headers, Header.contentEncoding);
  else if (property === Property.absoluteExpiryTime) addTime(headers, Header.expires);
  else addRareProperty(headers, message, property, decodeValue(reader));
}

function addRareProperty(headers: HeaderList, message: Envelope, property: number, value: Value): void {
  if (property === Property.userId) {
    headers.add(Header.userId, value instanceof Uint8Array ? Buffer.from(value).toString() : headerText(value));
  } else if (property === Property.replyTo) {
    const name = headerText(value);
    const hasKind = KIND_PREFIXES.some((prefix) => name.startsWith(prefix));
    const prefix = hasKind ? "" : KIND_PREFIXES[numberOf(message.annotation(JmsKey.replyToKind)) ?? -1];
    headers.add(Header.replyTo, `${prefix ?? ""}${name}`);
  } else if (property === Property.groupId) {
    headers.add(Header.groupId, headerText(value));
    headers.add(JMS_GROUP_ID, headerText(value));
  } else {
    headers.add(Header.groupSequence, headerText(value));
    headers.add(JMS_GROUP_SEQUENCE, String((numberOf(value) ?? 0) | 0));
  }
}

export function addContentType(headers: HeaderList, message: Envelope): void {
  reader.reset(message.bytes, message.propertiesStart, message.applicationStart).descriptor();
  reader.enterList();
  for (let property = 0; property < Property.contentType; property++) reader.skip();
  addValue(headers, Header.contentType);
}

function addApplicationProperties(headers: HeaderList, message: Envelope): void {
  const { bytes } = message;
  reader.reset(bytes, message.applicationStart, message.bodyStart).descriptor();
  for (let left = enterMap(reader); left > 0; left -= 2) {
    const name = reader.take(reader.size(reader.byte()));
    const nameEnd = reader.position;
    // JMS cannot tell a null property from one that is not there.
    if (reader.skipNull()) continue;
    if (needsPrefix(bytes, name, nameEnd)) headers.append(PROPERTY_PREFIX);
    headers.append(bytes, name, nameEnd);
    headers.endName();
    if (!isAtText() && matches(bytes, name, nameEnd, MQ_GROUP_ID)) headers.append(HEX_ID_PREFIX);
    appendValue(headers);
  }
}

function addId(headers: HeaderList, name: Word): void {
  const { bytes, position } = reader;
  const text = position + (bytes[position]! & WIDE ? 5 : 2);
  if (isAtText() && !matches(bytes, text, text + TYPED_ID_PREFIX.length, TYPED_ID_PREFIX)) {
    addValue(headers, name);
  } else {
    const id = decodeValue(reader);
    headers.add(name, idText(id, "") ?? headerText(id));
  }
}

function addTime(headers: HeaderList, name: Word): void {
  const { bytes, position } = reader;
  // Beyond 53 bits, or negative, it takes the slow way.
  if (bytes[position] === FULL_CODES.timestamp && readU32(bytes, position + 1) < 2 ** 21) {
    headers.add(name, readU32(bytes, position + 1) * 2 ** 32 + readU32(bytes, position + 5));
    reader.skip();
  } else addValue(headers, name);
}

function addValue(headers: HeaderList, name: Word): void {
  headers.begin(name);
  appendValue(headers);
}

function appendValue(headers: HeaderList): void {
  if (isAtText()) {
    const start = reader.take(reader.size(reader.byte()));
    headers.append(reader.bytes, start, reader.position);
  } else {
    headers.appendText(headerText(decodeValue(reader)));
  }
  headers.endValue();
}

function isAtText(): boolean {
  const code = reader.bytes[reader.position]! & ~WIDE;
  return code === STRING8 || code === SYMBOL8;
}
