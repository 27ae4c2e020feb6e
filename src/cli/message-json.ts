// A message as one line of JSON, and back. Whatever a consumer can see of it survives, in its own AMQP type.

import { randomUUID } from "node:crypto";
import { decodeValue } from "../amqp/decode.ts";
import { Descriptor } from "../amqp/descriptors.ts";
import { RELOADED } from "../amqp/extensions.ts";
import { Reader } from "../amqp/reader.ts";
import { type AmqpMap, map, scalar, symbol, textOf, typeOf, type Value } from "../amqp/values.ts";
import type { Writer } from "../amqp/writer.ts";
import { messageOf } from "../base/errors.ts";
import { printable, quote } from "../base/text.ts";
import { isPlainObject } from "../client/checks.ts";
import { addressOf } from "../client/destination.ts";
import type { MessageContent, MessageFields } from "../client/index.ts";
import { MessageView, readSections } from "../client/message-view.ts";
import { Prewritten } from "../client/prewritten.ts";
import { toAmqp } from "../client/typed-values.ts";
import { header } from "../message/edit.ts";
import { DEFAULT_PRIORITY, Property } from "../message/envelope.ts";
import { JmsAnnotation } from "../message/jms-annotations.ts";
import { UNIT_OF_ORDER } from "../message/jms-fields.ts";
import { fromJson, invalid, type Json, jsonTextOf, scalarFromJson, type Types, toJson } from "./typed-json.ts";

type Line = Record<string, Json | undefined>;
type TypesByField = Record<string, Types>;

/** The properties section, in order, with the type that AMQP gives each field. An id may have another. */
const FIELDS = Object.entries({
  messageId: "string",
  userId: "binary",
  to: "string",
  subject: "string",
  replyTo: "string",
  correlationId: "string",
  contentType: "symbol",
  contentEncoding: "symbol",
  expiresAt: "timestamp",
  timestamp: "timestamp",
  groupId: "string",
  groupSequence: "uint",
  replyToGroupId: "string",
});
const OTHER_ID_TYPES: readonly Types[] = ["ulong", "uuid", "binary"];
const KNOWN_KEYS = new Set([
  ...FIELDS.map(([name]) => name),
  ...["body", "bodyType", "persistent", "priority", "timeToLiveMs", "delayMs", "unitOfOrder", "deliveryCount"],
  ...["properties", "annotations", "types"],
]);
/** It says whether `to` is a queue or a topic, and so is as out of date as `to` once the message is sent elsewhere. */
const RELOADED_MARK = map([[symbol(RELOADED), true]]);
const LONGEST_TTL = 2 ** 32 - 2;

const reader = new Reader();

export function messageToJson(message: MessageContent): string {
  const head = MessageView.envelopeOf(message as MessageView);
  const line: Line = {};
  let types: TypesByField | undefined;
  const put = (key: string, value: Value, usualType?: string): void => {
    const [json, type] = toJson(value);
    line[key] = json;
    if (type === undefined || type === usualType) return;
    types ??= {};
    types[key] = type;
  };
  const section = (start: number, end: number): AmqpMap["entries"] => {
    if (start === end) return [];
    reader.reset(head.bytes, start, end).descriptor();
    return (decodeValue(reader) as AmqpMap | null)?.entries ?? [];
  };

  const body = readSections(head.bytes, head.bodyStart);
  put("body", body.value, body.section === Descriptor.data ? "binary" : undefined);
  line.bodyType = bodyTypeOf(body.section, body.value);
  for (let i = 0; i < FIELDS.length; i++) {
    if (!head.has(i)) continue;
    if (i === Property.userId) line.userId = message.userId;
    else put(FIELDS[i]![0], head.property(i), FIELDS[i]![1]);
  }
  line.persistent = head.durable;
  line.priority = head.priority;
  if (head.ttl > 0 && !line.expiresAt) line.timeToLiveMs = head.ttl;
  line.deliveryCount = head.deliveryCount;
  put("properties", byName(section(head.applicationStart, head.bodyStart)));
  const annotations = section(head.annotationsStart, head.propertiesStart);
  if (annotations.length > 0) put("annotations", byName(annotations));
  line.types = types as Json | undefined;
  return `${printable(JSON.stringify(line))}\n`;
}

function bodyTypeOf(section: number, value: Value): string {
  if (section === Descriptor["amqp-sequence"]) return "stream";
  const type = typeOf(value);
  return type === "string"
    ? "text"
    : type === "binary"
      ? "bytes"
      : type === "null"
        ? "none"
        : type === "map"
          ? type
          : "value";
}

function byName(entries: AmqpMap["entries"]): AmqpMap {
  return map(entries.map(([key, value]) => [textOf(key) ?? key, value]));
}

/** Reads lines for one address. `defaults` holds what a line need not say. */
export function messagesFromJson(address: string, defaults: MessageFields): (text: string) => Prewritten {
  const { properties: given = {}, replyTo, ...fields } = defaults;
  const common = Object.entries({ ...fields, replyTo: replyTo && addressOf(replyTo) }).filter(
    ([, json]) => json !== undefined,
  );
  const commonProperties = Object.entries(given).map(([name, value]) => [name, toAmqp(value ?? null, name)] as const);
  const idPrefix = `ID:${randomUUID()}-`;
  let count = 0;
  return (text) => {
    const line = parseLine(text);
    for (const [key, json] of common) line[key] ??= json as Json;
    line.messageId ??= idPrefix + ++count;
    line.to = address;
    // A broker accepts no name but the sender's own.
    line.userId = undefined;
    return new Prewritten(String(line.messageId), (out) => writeMessage(out, line, commonProperties));
  };
}

function parseLine(text: string): Line {
  const otherwise = "To send each line as it is, use --lines";
  let line: unknown;
  try {
    line = JSON.parse(text);
  } catch (error) {
    throw invalid(`it is not JSON (${printable(messageOf(error))}). Put one whole object on each line. ${otherwise}`);
  }
  if (isPlainObject(line)) {
    for (const key in line) {
      if (!KNOWN_KEYS.has(key))
        throw invalid(`a message has no field ${quote(key)}. Put data under "body". ${otherwise}`);
    }
    if (line.types !== undefined && !isPlainObject(line.types)) throw invalid('"types" is not an object. Correct it');
    if (line.body !== undefined) return line as Line;
  }
  throw invalid(`it is not an object with a "body", such as {"body":"hello"}. ${otherwise}`);
}

function writeMessage(out: Writer, line: Line, commonProperties: AmqpMap["entries"]): void {
  const types = (line.types ?? {}) as TypesByField;
  const now = Date.now();
  const ttl = wholeNumber(line, "timeToLiveMs", 10 ** 15);
  const delayMs = wholeNumber(line, "delayMs", 10 ** 15);
  const [section, body, contentType] = bodyOf(line, types.body);
  line.contentType ??= contentType;
  line.timestamp ??= now;
  if (ttl) line.expiresAt ??= now + ttl;

  const durable = line.persistent ?? true;
  if (typeof durable !== "boolean") throw invalid('"persistent" is neither true nor false. Correct it');
  const priority = wholeNumber(line, "priority", 255) ?? DEFAULT_PRIORITY;
  header.write(out, { durable, priority, ttl: ttl && ttl <= LONGEST_TTL ? ttl : undefined });

  if (line.deliveryCount !== undefined) {
    out.descriptor(Descriptor["delivery-annotations"]);
    out.value(RELOADED_MARK);
  }
  if (line.annotations !== undefined || delayMs) {
    const annotations = entriesOf(line, "annotations", types);
    annotations.delete(JmsAnnotation.destinationKind);
    if (delayMs) annotations.set(JmsAnnotation.deliveryTime, scalar("long", BigInt(now + delayMs)));
    out.descriptor(Descriptor["message-annotations"]);
    out.value(map(Array.from(annotations, ([key, value]) => [typeof key === "string" ? symbol(key) : key, value])));
  }

  const fields = FIELDS.map(([name, usualType]) => fieldOf(line, name, types[name] ?? usualType, usualType));
  out.descriptor(Descriptor.properties);
  out.value(fields.slice(0, fields.findLastIndex((value) => value !== null) + 1));

  const properties = entriesOf(line, "properties", types);
  for (const [name, value] of commonProperties) if (!properties.has(name)) properties.set(name, value);
  if (line.unitOfOrder !== undefined) properties.set(UNIT_OF_ORDER, fromJson(line.unitOfOrder, "string"));
  if (properties.size > 0) {
    out.descriptor(Descriptor["application-properties"]);
    out.value(map([...properties]));
  }
  out.descriptor(section);
  out.value(body);
}

/** A consumer's library may fail on a field of a type that AMQP does not allow there. */
function fieldOf(line: Line, name: string, type: Types, usualType: string): Value {
  const isId = name === "messageId" || name === "correlationId";
  if (type === usualType || (isId && OTHER_ID_TYPES.includes(type))) return fromJson(line[name], type);
  throw invalid(`${quote(name)} cannot have the type ${printable(String(type))}. Remove that type`);
}

function wholeNumber(line: Line, key: string, most: number): number | undefined {
  const json = line[key] ?? undefined;
  if (json === undefined || (Number.isInteger(json) && (json as number) >= 0 && (json as number) <= most))
    return json as number;
  throw invalid(`${quote(key)} is not a whole number from 0 to ${most}. Correct it`);
}

function entriesOf(line: Line, key: string, types: TypesByField): Map<Value, Value> {
  const value = fromJson(line[key], types[key]);
  if (value === null) return new Map();
  if (typeOf(value) === "map") return new Map((value as AmqpMap).entries);
  throw invalid(`${quote(key)} is not an object. Correct it`);
}

function bodyOf({ body = null, bodyType }: Line, types: Types): [section: number, Value, contentType?: string] {
  const kind = bodyType ?? (typeof body === "string" ? "text" : body === null ? "none" : "json");
  if (kind === "json") return [Descriptor["amqp-value"], jsonTextOf(body), "application/json"];
  if (kind === "bytes" && types === undefined) return [Descriptor.data, scalarFromJson(body, "binary")];
  const section = Descriptor[kind === "stream" ? "amqp-sequence" : "amqp-value"];
  const value = fromJson(body, types);
  if (kind === "stream" ? Array.isArray(value) : kind === "value" || kind === bodyTypeOf(section, value))
    return [section, value];
  throw invalid(
    `the body is not of the bodyType ${quote(String(kind))}. Use text, json, bytes, map, stream, value or none`,
  );
}
