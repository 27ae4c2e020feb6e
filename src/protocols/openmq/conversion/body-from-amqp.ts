// Rewrites an AMQP body for Open MQ's client. Every body has such a form, whatever it holds.

import { malformed, ProtocolError } from "../../../amqp/conditions.ts";
import { decodeValue } from "../../../amqp/decode.ts";
import { Descriptor } from "../../../amqp/descriptors.ts";
import { BINARY8, LIST8, NULL, STRING8, TYPE_OF_CODE, WIDE } from "../../../amqp/format-codes.ts";
import { Reader } from "../../../amqp/reader.ts";
import { isTagged, numberOf, textOf, type Value } from "../../../amqp/values.ts";
import { MIB } from "../../../base/bytes.ts";
import { dataIn } from "../../../message/body-data.ts";
import { type Envelope, enterMap, Property } from "../../../message/envelope.ts";
import { jmsTypeOf } from "../../../message/jms-fields.ts";
import { isUtf8TextType } from "../../text/text-sender.ts";
import { headerText } from "../../text/value-text.ts";
import { PacketType } from "../wire/constants.ts";
import type { JavaOutput } from "../wire/java-output.ts";
import { type JavaValue, ObjectWriter } from "../wire/object-writer.ts";
import { MOST_VALUES } from "../wire/serialization.ts";
import { toJavaValue } from "./java-values.ts";
import { PACKET_TYPES, SERIALIZED_OBJECT } from "./jms-types.ts";

/** A decoded value takes many times the memory of its encoding, so a larger one inside another stays encoded. */
const LARGEST_NESTED_BYTES = MIB;

export interface FlatBody {
  readonly type: number;
  readonly start: number;
}

const reader = new Reader();
let itemsRead = 0;

/** Finds a body that is one run of bytes, the same in both protocols. `messageEnd` may lie beyond the first piece. */
export function flatBodyOf(message: Envelope, messageEnd: number): FlatBody | undefined {
  const { bytes, bodyStart, end } = message;
  if (bodyStart === end || reader.reset(bytes, bodyStart, end).descriptor() === Descriptor.footer) return undefined;
  const code = reader.byte();
  const isString = (code & ~WIDE) === STRING8;
  if (!isString && (code & ~WIDE) !== BINARY8) return undefined;
  const size = reader.size(code);
  const start = reader.position;
  if (start + size !== messageEnd) return undefined;
  const stated = statedTypeOf(message);
  if (isString && stated === PacketType.objectMessage) return undefined;
  return { type: isString ? PacketType.textMessage : typeOfData(message, stated), start };
}

/** For a whole message. Returns the type of packet. Only the broker's metrics have tables inside a map. */
export function writeBody(out: JavaOutput, message: Envelope, keepsTables: boolean): number {
  itemsRead = 0;
  try {
    return writeSections(out, message, keepsTables);
  } catch (error) {
    // The broker has had no reason to look inside the values before.
    if (!(error instanceof ProtocolError)) throw error;
    out.length = 0;
    out.append(message.bytes, message.bodyStart, message.end);
    return PacketType.bytesMessage;
  }
}

function writeSections(out: JavaOutput, message: Envelope, keepsTables: boolean): number {
  const { bytes, bodyStart, end } = message;
  const stated = statedTypeOf(message);
  const section = bodyStart < end ? reader.reset(bytes, bodyStart, end).descriptor() : Descriptor.footer;
  const code = section === Descriptor.footer ? NULL : bytes[reader.position]!;
  const type = TYPE_OF_CODE[code];
  if (section === Descriptor.data || type === "binary") {
    out.append(dataIn(message));
    return typeOfData(message, stated);
  }
  if (type === "string" && stated !== PacketType.objectMessage) {
    out.append(dataIn(message));
    return PacketType.textMessage;
  }
  if (code === NULL) {
    // The client drops a map message that has no body.
    if (stated === PacketType.mapMessage) new ObjectWriter(out).map([]);
    return stated ?? (section === Descriptor.footer ? PacketType.message : PacketType.textMessage);
  }
  const objects = new ObjectWriter(out);
  if (type === "map") {
    objects.map(entriesUnderReader(keepsTables));
    return stated === PacketType.objectMessage ? stated : PacketType.mapMessage;
  }
  if (type !== "list") {
    objects.value(toJavaValue(nextItem()));
    return PacketType.objectMessage;
  }
  do {
    for (let left = reader.enterList(); left > 0; left--) objects.value(toJavaValue(nextItem()));
    reader.leave(end);
  } while (reader.position < end && reader.descriptor() === Descriptor["amqp-sequence"]);
  return PacketType.streamMessage;
}

function* entriesUnderReader(keepsTables: boolean): Generator<[string, JavaValue]> {
  for (let left = enterMap(reader); left > 0; left -= 2) {
    const key = headerText(nextItem());
    const value = nextItem();
    const isTable = keepsTables && isTagged(value) && value.type === "map";
    yield [key, isTable ? new Map(value.entries.map(([k, v]) => [headerText(k), toJavaValue(v)])) : toJavaValue(value)];
  }
}

function nextItem(): Value {
  if (++itemsRead > MOST_VALUES) throw malformed(`a body has over ${MOST_VALUES} values`);
  const { bytes, position } = reader;
  const code = reader.undescribed(0);
  reader.take(reader.width(code));
  const isPlain = code < LIST8 && code === bytes[position];
  if (!isPlain && reader.position - position > LARGEST_NESTED_BYTES) return bytes.subarray(position, reader.position);
  reader.position = position;
  return decodeValue(reader);
}

function statedTypeOf(message: Envelope): number | undefined {
  return PACKET_TYPES[numberOf(jmsTypeOf(message)) ?? -1];
}

function typeOfData(message: Envelope, stated: number | undefined): number {
  if (stated === PacketType.bytesMessage || stated === PacketType.objectMessage) return stated;
  const contentType = textOf(message.property(Property.contentType));
  if (contentType === SERIALIZED_OBJECT) return PacketType.objectMessage;
  if (message.has(Property.contentEncoding)) return PacketType.bytesMessage;
  const isText = contentType === undefined ? stated === PacketType.textMessage : isUtf8TextType(contentType);
  return isText ? PacketType.textMessage : PacketType.bytesMessage;
}
