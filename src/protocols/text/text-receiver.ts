// Turns deliveries into text headers and a run of bytes. Every message has such a form, whatever its body holds.

import { ProtocolError } from "../../amqp/conditions.ts";
import { decodeValue } from "../../amqp/decode.ts";
import { Descriptor } from "../../amqp/descriptors.ts";
import { BINARY8, NULL, STRING8, WIDE } from "../../amqp/format-codes.ts";
import { Reader } from "../../amqp/reader.ts";
import { numberOf, type Value } from "../../amqp/values.ts";
import { ByteBuffer } from "../../base/byte-buffer.ts";
import { MIB } from "../../base/bytes.ts";
import type { Clock } from "../../base/clock.ts";
import { Envelope, Property } from "../../message/envelope.ts";
import { JmsType } from "../../message/jms-annotations.ts";
import { jmsTypeOf } from "../../message/jms-fields.ts";
import type { Piece } from "../../session/session.ts";
import { HeaderList, Word } from "./header-list.ts";
import { addContentType, addHeaders } from "./headers-from-head.ts";
import { Header } from "./standard-headers.ts";
import { jsonText } from "./value-text.ts";

/** Decoded values take many times the memory of their encoding, and hold up other clients while they are made. */
const LARGEST_JSON_SOURCE = MIB;
const PLAIN_TEXT = new Word("text/plain;charset=utf-8");
const JSON_TYPE = new Word("application/json");
const AMQP_TYPE = new Word("application/x-amqp-body");
/** By `x-opt-jms-msg-type`. */
const JMS_BODY_TYPES = [undefined, "object", "map", undefined, "stream"];

export interface TextSink {
  /** The headers and the message are only borrowed. */
  onHead(tag: number, headers: HeaderList, length: number, message: Envelope): void;
  onBody(bytes: Buffer, start: number, end: number, isLast: boolean): void;
}

const envelope = new Envelope();
const headers = new HeaderList();
const reader = new Reader();

export class TextReceiver {
  /** True between a head and the last of its body. */
  isStreaming = false;
  readonly #sink: TextSink;
  readonly #clock: Clock;
  /** A large message whose length as text cannot be told from its first piece. */
  #gathered: ByteBuffer | undefined;

  constructor(sink: TextSink, clock: Clock) {
    this.#sink = sink;
    this.#clock = clock;
  }

  get isMidMessage(): boolean {
    return this.isStreaming || this.#gathered !== undefined;
  }

  take({ tag, bytes, start, end, isLast, messageBytes }: Piece): void {
    const gathered = this.#gathered;
    if (this.isStreaming) {
      this.isStreaming = !isLast;
      this.#sink.onBody(bytes, start, end, isLast);
    } else if (gathered !== undefined) {
      gathered.append(bytes, start, end);
      if (!isLast) return;
      this.#gathered = undefined;
      this.#convert(tag, envelope.read(gathered.bytes, 0, gathered.length), gathered.length);
      gathered.release();
    } else if (!this.#convert(tag, envelope.read(bytes, start, end), isLast ? end : start + messageBytes)) {
      this.#gathered = new ByteBuffer();
      this.#gathered.reserve(messageBytes);
      this.#gathered.append(bytes, start, end);
    }
  }

  /** `messageEnd` lies beyond the bytes if there are more pieces. Returns false if it needs them all first. */
  #convert(tag: number, message: Envelope, messageEnd: number): boolean {
    const { bytes, bodyStart, end } = message;
    reader.reset(bytes, bodyStart, end);
    const section = bodyStart < end ? reader.descriptor() : Descriptor.data;
    const code = bodyStart < end ? reader.byte() : NULL;
    const isString = (code & ~WIDE) === STRING8;
    const isFlat = isString || (code & ~WIDE) === BINARY8 || code === NULL;
    const size = isFlat ? reader.width(code) : 0;
    const content = reader.position;
    const isOneRun = isFlat && content + size === messageEnd;
    const isOpaque = !isFlat && section !== Descriptor.data && messageEnd - bodyStart > LARGEST_JSON_SOURCE;
    if (end < messageEnd && !isOneRun && !isOpaque) return false;

    addHeaders(headers.clear(), message, this.#clock.now());
    if (isOneRun) {
      addFlatType(message, isString);
      this.#pass(tag, message, bytes, content, end, size);
      return true;
    }
    const body = isOpaque ? undefined : convertSections(message);
    if (body === undefined) {
      headers.add(Header.contentType, AMQP_TYPE);
      headers.add(Header.bodyType, "amqp");
      this.#pass(tag, message, bytes, bodyStart, end, messageEnd - bodyStart);
    } else {
      this.#pass(tag, message, body, 0, body.length, body.length);
    }
    return true;
  }

  #pass(tag: number, message: Envelope, bytes: Buffer, start: number, end: number, length: number): void {
    const isLast = end - start === length;
    this.isStreaming = !isLast;
    this.#sink.onHead(tag, headers, length, message);
    this.#sink.onBody(bytes, start, end, isLast);
  }
}

function addFlatType(message: Envelope, isString: boolean): void {
  if (message.has(Property.contentType)) addContentType(headers, message);
  else if (isString || statedTypeOf(message) === JmsType.text) headers.add(Header.contentType, PLAIN_TEXT);
}

function statedTypeOf(message: Envelope): number {
  return numberOf(jmsTypeOf(message)) ?? JmsType.unsaid;
}

/** For a whole message. Gives nothing if a value is malformed, which the broker has had no reason to find out before. */
function convertSections(message: Envelope): Buffer | undefined {
  const { bytes, bodyStart, end } = message;
  const runs = new ByteBuffer();
  const values: Value[] = [];
  let kind = 0;
  let isString = false;
  try {
    for (reader.reset(bytes, bodyStart, end); reader.position < end; ) {
      const section = reader.descriptor();
      if (section === Descriptor.footer) break;
      kind = section;
      const narrow = bytes[reader.position]! & ~WIDE;
      isString = narrow === STRING8;
      if (isString || narrow === BINARY8) {
        const start = reader.take(reader.size(reader.byte()));
        runs.append(bytes, start, reader.position);
      } else if (section === Descriptor.data) reader.skip();
      else if (end - bodyStart > LARGEST_JSON_SOURCE) return undefined;
      else if (!reader.skipNull()) values.push(decodeValue(reader));
    }
  } catch (error) {
    if (error instanceof ProtocolError) return undefined;
    throw error;
  }
  if (values.length === 0) {
    addFlatType(message, isString);
    return runs.view();
  }
  const isSequence = kind === Descriptor["amqp-sequence"];
  const json = jsonText(isSequence ? values.flat() : values[0]!);
  headers.add(Header.contentType, JSON_TYPE);
  headers.add(
    Header.bodyType,
    JMS_BODY_TYPES[statedTypeOf(message)] ?? (isSequence ? "stream" : json.startsWith("{") ? "map" : "object"),
  );
  return Buffer.from(json);
}
