// Writes a program's message as AMQP, in the forms that Qpid JMS uses.

import { Descriptor } from "../amqp/descriptors.ts";
import { FULL_CODES, NULL } from "../amqp/format-codes.ts";
import { scalar, symbol, type Value } from "../amqp/values.ts";
import { Writer } from "../amqp/writer.ts";
import { EMPTY, writeU48 } from "../base/bytes.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import { header } from "../message/edit.ts";
import { DEFAULT_PRIORITY } from "../message/envelope.ts";
import { JmsAnnotation, JmsType } from "../message/jms-annotations.ts";
import { UNIT_OF_ORDER } from "../message/jms-fields.ts";
import { check, isPlainObject, type Rules, rule, text, wholeNumber } from "./checks.ts";
import { addressOf, type Destination, isDestination, isNamed, isTemporary, kindNumberOf } from "./destination.ts";
import { unsupported } from "./failures.ts";
import type { Line } from "./line.ts";
import type { Body, MessageFields, OutgoingMessage } from "./message-types.ts";
import { DELIVERY_RULES, type DeliveryOptions, withoutUndefined } from "./options.ts";
import { Prewritten } from "./prewritten.ts";
import { propertiesOf, REPORT_FIELD_RULES } from "./streams/report-options.ts";
import { type Primitive, toAmqp } from "./typed-values.ts";

export type Fields = Body & MessageFields;

const anyText = rule("a string", (value) => typeof value === "string");
const record = rule("a plain object", isPlainObject);
export const FIELD_RULES: Rules<MessageFields> = {
  properties: record,
  messageId: text,
  correlationId: rule("a string or bytes", (value) => typeof value === "string" || value instanceof Uint8Array),
  replyTo: rule("a destination", isDestination),
  subject: anyText,
  contentType: rule("a media type", (value) => typeof value === "string" && /^[ -~]+$/.test(value)),
  groupId: text,
  groupSequence: wholeNumber(0, 2 ** 32 - 1),
  ...DELIVERY_RULES,
  ...REPORT_FIELD_RULES,
};
const RULES: Rules<Fields> = {
  text: anyText,
  bytes: rule("a Buffer or Uint8Array", (value) => value instanceof Uint8Array),
  json: rule("anything", () => true),
  map: record,
  stream: rule("an array", Array.isArray),
  ...FIELD_RULES,
};
const BODIES = ["text", "bytes", "json", "map", "stream"] as const;
const LONGEST_TTL = 2 ** 32 - 2;
const PERSISTENT_HEADER = encoded((out) => header.write(out, { durable: true }));
const NO_FIELDS: Fields = {};

/** The message in its long form. */
export function fieldsOf(message: OutgoingMessage): Fields {
  if (typeof message === "string") return { text: message };
  if (message instanceof Uint8Array) return { bytes: message };
  check(message, RULES, "A message", "MESSAGE_INVALID");
  return message;
}

/** Writes the messages of one producer. */
export class MessageWriter {
  /** Whether the last message is known to be persistent. */
  wasPersistent = false;
  readonly #line: Line;
  readonly #defaults: DeliveryOptions;
  readonly #overrides: DeliveryOptions;
  readonly #idPrefix: string;
  /** The start of an encoded id, whose length is filled in later. */
  readonly #idStart: Uint8Array;
  readonly #to: Uint8Array;
  #count = 0;

  constructor(line: Line, destination: Destination, defaults?: DeliveryOptions) {
    const { settings } = line;
    const temporary = isTemporary(destination);
    this.#line = line;
    this.#defaults = { ...settings.defaults, ...withoutUndefined(defaults) };
    this.#overrides = (temporary && !settings.overrideTemporary ? undefined : settings.overrides) ?? NO_FIELDS;
    this.#idPrefix = `ID:${line.newName()}-`;
    this.#idStart = encoded((out) => out.value(this.#idPrefix));
    this.#to = encoded((out) => out.value(temporary ? null : addressOf(destination)));
  }

  /** Returns the message's id. `correlation` is an id of any AMQP type, which a reply must repeat exactly. */
  write(out: Writer, message: OutgoingMessage, correlation?: Value): string {
    if (message instanceof Prewritten) {
      this.wasPersistent = false;
      message.write(out);
      return message.messageId;
    }
    const fields = fieldsOf(message);
    const defaults = this.#defaults;
    const overrides = this.#overrides;
    const durable = overrides.persistent ?? fields.persistent ?? defaults.persistent ?? true;
    this.wasPersistent = durable;
    const priority = overrides.priority ?? fields.priority ?? defaults.priority ?? DEFAULT_PRIORITY;
    const ttl = overrides.timeToLiveMs ?? fields.timeToLiveMs ?? defaults.timeToLiveMs ?? 0;
    const delayMs = overrides.delayMs ?? fields.delayMs ?? defaults.delayMs ?? 0;
    const unit = overrides.unitOfOrder ?? fields.unitOfOrder ?? defaults.unitOfOrder;
    const body = bodyOf(fields);
    const now = Date.now();
    if (delayMs > 0 && !this.#line.latest.offers("DELAYED_DELIVERY")) throw unsupported("delayed delivery");

    if (priority === DEFAULT_PRIORITY && ttl === 0) out.append(durable ? PERSISTENT_HEADER : EMPTY);
    else header.write(out, { durable, priority, ttl: ttl > 0 && ttl <= LONGEST_TTL ? ttl : undefined });
    writeAnnotations(out, fields, body, delayMs > 0 ? now + delayMs : 0);
    const id = this.#writeProperties(out, fields, correlation, now, ttl > 0 ? now + ttl : 0);
    const properties = propertiesOf(fields);
    if (properties !== undefined || unit !== undefined) {
      out.descriptor(Descriptor["application-properties"]);
      writeMap(out, unit === undefined ? properties! : { ...properties, [UNIT_OF_ORDER]: unit });
    }
    writeBody(out, fields, body);
    return id;
  }

  #writeProperties(
    out: Writer,
    fields: Fields,
    correlation: Value | undefined,
    now: number,
    expiresAt: number,
  ): string {
    const { replyTo, groupId, groupSequence } = fields;
    const user = this.#line.settings.setUserId ? this.#line.latest.user : undefined;
    const contentType = fields.contentType ?? (fields.json === undefined ? undefined : "application/json");
    out.descriptor(Descriptor.properties);
    const start = out.beginCompound("list");
    if (fields.messageId !== undefined) out.value(fields.messageId);
    const id = fields.messageId ?? this.#writeNewId(out);
    out.value(user === undefined ? null : Buffer.from(user));
    out.append(this.#to);
    out.value(fields.subject ?? null);
    out.value(replyTo === undefined ? null : addressOf(replyTo));
    out.value(fields.correlationId ?? correlation ?? null);
    out.value(contentType === undefined ? null : symbol(contentType));
    out.byte(NULL); // content-encoding
    writeTime(out, expiresAt);
    writeTime(out, now);
    const grouped = groupId !== undefined || groupSequence !== undefined;
    if (grouped) {
      out.value(groupId ?? null);
      out.value(groupSequence === undefined ? null : scalar("uint", groupSequence));
    }
    out.endCompound(start, grouped ? 12 : 10);
    return id;
  }

  #writeNewId(out: Writer): string {
    const digits = String(++this.#count);
    const sizeAt = out.length + 1;
    out.append(this.#idStart);
    for (let i = 0; i < digits.length; i++) out.byte(digits.charCodeAt(i));
    out.bytes[sizeAt]! += digits.length;
    return this.#idPrefix + digits;
  }
}

function bodyOf(fields: Fields): keyof Body | undefined {
  let body: keyof Body | undefined;
  for (const name in fields) {
    if (!(BODIES as readonly string[]).includes(name)) continue;
    if (body !== undefined) throw invalid(`A message has both ${body} and ${name}. Give it one body.`);
    body = name as keyof Body;
    if (fields[body] === undefined) throw invalid(`A message's ${name} is undefined. Give a value, or leave it out.`);
  }
  return body;
}

function writeAnnotations(out: Writer, fields: Fields, body: keyof Body | undefined, dueAt: number): void {
  const { replyTo, contentType } = fields;
  // JMS clients tell text and plain bytes by themselves.
  const isObvious = body === "text" || body === "json" || (body === "bytes" && contentType === undefined);
  if (isObvious && dueAt === 0 && !isNamed(replyTo)) return;
  const entries: [Value, Value][] = [];
  const kind = body === "json" ? "text" : (body ?? "none");
  if (!isObvious) entries.push([symbol(JmsAnnotation.type), scalar("byte", JmsType[kind])]);
  if (isNamed(replyTo)) entries.push([symbol(JmsAnnotation.replyToKind), scalar("byte", kindNumberOf(replyTo))]);
  if (dueAt > 0) entries.push([symbol(JmsAnnotation.deliveryTime), scalar("long", BigInt(dueAt))]);
  out.descriptor(Descriptor["message-annotations"]);
  out.value({ type: "map", entries });
}

function writeBody(out: Writer, fields: Fields, body: keyof Body | undefined): void {
  out.descriptor(Descriptor[body === "bytes" ? "data" : body === "stream" ? "amqp-sequence" : "amqp-value"]);
  if (body === "map") writeMap(out, fields.map!);
  else if (body === "stream") out.value(Array.from(fields.stream!, toAmqp));
  else out.value(body === "json" ? jsonOf(fields.json) : (fields.bytes ?? fields.text ?? null));
}

function writeMap(out: Writer, values: Readonly<Record<string, Primitive | undefined>>): void {
  const start = out.beginCompound("map");
  let count = 0;
  for (const name of Object.keys(values)) {
    const value = values[name];
    if (value === undefined) continue;
    out.value(name);
    out.value(toAmqp(value, name));
    count += 2;
  }
  out.endCompound(start, count);
}

/** 0 is none. Every message has a time, so this spares the bigint that `Writer.value` needs. */
function writeTime(out: Writer, time: number): void {
  out.byte(time === 0 ? NULL : FULL_CODES.timestamp);
  if (time === 0) return;
  out.byte(Math.floor(time / 2 ** 56));
  out.byte(Math.floor(time / 2 ** 48));
  out.length = writeU48(out.reserve(6), out.length, time % 2 ** 48);
}

function jsonOf(value: unknown): string {
  try {
    const json = JSON.stringify(value);
    if (json === undefined) throw new TypeError(`A ${typeof value} has no JSON form`);
    return json;
  } catch (cause) {
    throw invalid(`A message's json cannot be written: ${messageOf(cause)}. Give plain data.`, { cause });
  }
}

function invalid(message: string, options?: ErrorOptions): WaybillError {
  return new WaybillError("MESSAGE_INVALID", message, options);
}

function encoded(write: (out: Writer) => void): Uint8Array {
  const out = new Writer();
  write(out);
  return out.take();
}
