// Reads a received message's parts from its bytes, each when it is asked for.

import { isUtf8 } from "node:buffer";
import { type InspectOptions, inspect } from "node:util";
import { malformed, ProtocolError } from "../amqp/conditions.ts";
import { decodeValue } from "../amqp/decode.ts";
import { Descriptor } from "../amqp/descriptors.ts";
import { BINARY8, WIDE } from "../amqp/format-codes.ts";
import { Reader } from "../amqp/reader.ts";
import { numberOf, textOf, typeOf, type Value } from "../amqp/values.ts";
import { EMPTY } from "../base/bytes.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { dataIn } from "../message/body-data.ts";
import { Envelope, Property } from "../message/envelope.ts";
import { JmsKey, JmsType } from "../message/jms-annotations.ts";
import { namedUnitOf } from "../message/jms-fields.ts";
import { MessageFlag } from "../message/mq/constants.ts";
import { layoutOf } from "../message/mq/layout.ts";
import { type Destination, destinationOf } from "./destination.ts";
import type { BodyType, MessageContent, PartStatus } from "./message-types.ts";
import { type Primitive, plain, recordOf, typed } from "./typed-values.ts";

const IS_JSON = /^application\/([^;]+\+)?json\s*(;|$)/i;
const IS_UTF8_TEXT = /^text\/[^;]+(;\s*charset="?(utf-8|us-ascii)"?)?$/i;

const reader = new Reader();
/** Of the message that was read last, which is nearly always the one that is read next. */
const envelope = new Envelope();
const utf8 = new TextDecoder();

export class MessageView implements MessageContent {
  readonly #bytes: Buffer;
  #bodyType: BodyType | undefined;
  /** The body, with JSON not yet parsed and text perhaps still in bytes. */
  #raw: unknown;
  #body: unknown;
  #properties: Record<string, unknown> | undefined;

  constructor(bytes: Buffer) {
    this.#bytes = bytes;
  }

  /** The id that a reply to the message must carry, in its own AMQP type. */
  static correlationFor(message: MessageView): Value {
    return message.#head().property(Property.correlationId) ?? message.#head().property(Property.messageId);
  }

  /** Valid until another message is read. */
  static envelopeOf(message: MessageView): Envelope {
    return message.#head();
  }

  /** How long the broker said that the message had left; 0 for ever, or if it is malformed. */
  static ttlOf(message: MessageView): number {
    try {
      return Math.max(0, message.#head().ttl);
    } catch {
      return 0;
    }
  }

  get bodyType(): BodyType {
    this.#bodyType ??= this.#readBody();
    return this.#bodyType;
  }

  get body(): unknown {
    const type = this.bodyType;
    this.#body ??= type === "json" ? this.json() : type === "text" ? this.text() : this.#raw;
    return this.#body;
  }

  text(): string {
    const raw = this.#textOrBytes("text");
    if (typeof raw === "string") return raw;
    if (isUtf8(raw)) return utf8.decode(raw);
    throw new WaybillError("BODY_TYPE_MISMATCH", "The message's body is not UTF-8 text. Read it with bytes().");
  }

  bytes(): Buffer {
    const raw = this.#textOrBytes("bytes");
    return typeof raw === "string" ? Buffer.from(raw) : raw;
  }

  json<T>(): T {
    const text = this.text();
    try {
      return JSON.parse(text.replace(/^\uFEFF/, ""));
    } catch (cause) {
      const message = `The message's body is not JSON: ${printable(messageOf(cause))}. Read it with text().`;
      throw new WaybillError(this.bodyType === "json" ? "MESSAGE_INVALID" : "BODY_TYPE_MISMATCH", message, { cause });
    }
  }

  map(): Record<string, unknown> {
    if (this.bodyType !== "map") throw this.#mismatch("a map");
    return this.#raw as Record<string, unknown>;
  }

  stream(): unknown[] {
    if (this.bodyType !== "stream") throw this.#mismatch("a stream");
    return this.#raw as unknown[];
  }

  get properties(): Record<string, unknown> {
    this.#properties ??= recordOf(this.#applicationProperties(), plain);
    return this.#properties;
  }

  get typedProperties(): Record<string, Primitive> {
    return recordOf(this.#applicationProperties(), typed) as Record<string, Primitive>;
  }

  get messageId(): string | undefined {
    return this.#id(Property.messageId);
  }

  get correlationId(): string | undefined {
    return this.#id(Property.correlationId);
  }

  get to(): string | undefined {
    return this.#text(Property.to);
  }

  get replyTo(): Destination | undefined {
    const name = this.#text(Property.replyTo);
    return name ? destinationOf(name, numberOf(this.#head().annotation(JmsKey.replyToKind))) : undefined;
  }

  get subject(): string | undefined {
    return this.#text(Property.subject);
  }

  get contentType(): string | undefined {
    return this.#text(Property.contentType);
  }

  get groupId(): string | undefined {
    return this.#text(Property.groupId);
  }

  get groupSequence(): number | undefined {
    return this.#number(Property.groupSequence);
  }

  get groupStatus(): PartStatus {
    return statusIn(this.#flags(), MessageFlag.inGroup, MessageFlag.lastInGroup);
  }

  get segmentStatus(): PartStatus {
    return statusIn(this.#flags(), MessageFlag.segment, MessageFlag.lastSegment);
  }

  get allowSplit(): boolean {
    return (this.#flags() & MessageFlag.maySplit) !== 0;
  }

  get unitOfOrder(): string | undefined {
    return namedUnitOf(this.#head());
  }

  get userId(): string | undefined {
    const id = this.#head().property(Property.userId);
    return id instanceof Uint8Array ? utf8.decode(id) : textOf(id);
  }

  get persistent(): boolean {
    return this.#head().durable;
  }

  get priority(): number {
    return this.#head().priority;
  }

  get timestamp(): number | undefined {
    return this.#number(Property.creationTime);
  }

  get expiresAt(): number | undefined {
    return this.#number(Property.absoluteExpiryTime) || undefined;
  }

  get deliveryCount(): number {
    return this.#head().deliveryCount;
  }

  get redelivered(): boolean {
    return this.deliveryCount > 0;
  }

  [inspect.custom](_depth: number, options: InspectOptions): string {
    const { messageId, bodyType, properties, deliveryCount } = this;
    return `Message ${inspect({ messageId, bodyType, body: this.#raw, properties, deliveryCount }, options)}`;
  }

  #head(): Envelope {
    const bytes = this.#bytes;
    try {
      return envelope.bytes === bytes ? envelope : envelope.read(bytes, 0, bytes.length);
    } catch (error) {
      envelope.bytes = EMPTY;
      throw unreadable(error);
    }
  }

  /** IBM MQ's, whether its properties give them, its group-id or an MQMDE. */
  #flags(): number {
    const head = this.#head();
    return layoutOf(head, head.hasMqProperties ? receivedData(head) : EMPTY).fields?.flags ?? 0;
  }

  #applicationProperties(): Value {
    const { applicationStart, bodyStart } = this.#head();
    if (applicationStart === bodyStart) return null;
    reader.reset(this.#bytes, applicationStart, bodyStart).descriptor();
    return decodeValue(reader);
  }

  #text(property: number): string | undefined {
    return textOf(this.#head().property(property));
  }

  #number(property: number): number | undefined {
    return numberOf(this.#head().property(property));
  }

  #id(property: number): string | undefined {
    const id = plain(this.#head().property(property));
    if (id instanceof Buffer) return id.toString("hex");
    return typeof id === "object" ? undefined : String(id);
  }

  #textOrBytes(wanted: string): string | Buffer {
    const type = this.bodyType;
    if (type !== "text" && type !== "bytes" && type !== "json") throw this.#mismatch(wanted);
    return this.#raw as string | Buffer;
  }

  #mismatch(wanted: string): WaybillError {
    const message = `The message's body is not ${wanted}: its bodyType is "${this.bodyType}". Check that first.`;
    return new WaybillError("BODY_TYPE_MISMATCH", message);
  }

  #readBody(): BodyType {
    const head = this.#head();
    const { section, value } = readSections(this.#bytes, head.bodyStart);
    const jmsType = head.annotationsStart < head.propertiesStart ? numberOf(head.annotation(JmsKey.type)) : -1;
    if (typeof value === "string" || value instanceof Uint8Array) {
      const contentType = jmsType === JmsType.bytes ? undefined : this.contentType;
      this.#raw = value;
      if (contentType !== undefined && IS_JSON.test(contentType)) return "json";
      const isText = jmsType === JmsType.text || (contentType !== undefined && IS_UTF8_TEXT.test(contentType));
      return typeof value === "string" || (isText && isUtf8(value)) ? "text" : "bytes";
    }
    if (value === null) return "none";
    this.#raw = plain(value);
    if (section === Descriptor["amqp-sequence"] || (jmsType === JmsType.stream && Array.isArray(value)))
      return "stream";
    return typeOf(value) === "map" ? "map" : "value";
  }
}

function statusIn(flags: number, part: number, last: number): PartStatus {
  return flags & last ? "last" : flags & part ? "part" : "none";
}

/** Joins the sections of a body. A lone data section is not copied. */
export function readSections(bytes: Buffer, start: number): { section: number; value: Value } {
  const parts: Value[] = [];
  let section: number = Descriptor["amqp-value"];
  try {
    reader.reset(bytes, start);
    while (reader.position < reader.end) {
      const next = reader.descriptor();
      if (next === Descriptor.footer) break;
      if (parts.length > 0 && next !== section) throw malformed("a body has sections of two kinds");
      section = next;
      const isBinary = (bytes[reader.position]! & ~WIDE) === BINARY8;
      if (isBinary) parts.push(bytes.subarray(reader.take(reader.size(reader.byte())), reader.position));
      else if (section !== Descriptor.data) parts.push(decodeValue(reader));
      else if (!reader.skipNull()) throw malformed("a data section is not binary");
    }
  } catch (error) {
    throw unreadable(error);
  }
  if (section === Descriptor["amqp-sequence"]) return { section, value: parts.flat() };
  const joins = section === Descriptor.data && parts.length !== 1;
  return { section, value: joins ? Buffer.concat(parts as Buffer[]) : (parts[0] ?? null) };
}

/** The body as one run of bytes. Unlike the broker, the client has not checked it on arrival. */
export function receivedData(head: Envelope): Buffer {
  try {
    return dataIn(head);
  } catch (error) {
    throw unreadable(error);
  }
}

function unreadable(error: unknown): unknown {
  if (!(error instanceof ProtocolError)) return error;
  return new WaybillError("MESSAGE_INVALID", `A message cannot be read. ${error.message}`, { cause: error });
}
