// Sends messages that arrive as text headers and a run of bytes. A large body of known length is never whole in memory.

import { isUtf8 } from "node:buffer";
import { TextDecoder } from "node:util";
import { Descriptor } from "../../amqp/descriptors.ts";
import { BINARY8, STRING8 } from "../../amqp/format-codes.ts";
import { Writer } from "../../amqp/writer.ts";
import { KIB, MIB, view, writeU32 } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { bodyTooLarge } from "../../message/assembler.ts";
import { JmsType } from "../../message/jms-annotations.ts";
import type { Transaction } from "../../session/session.ts";
import type { SessionProducer } from "../../session/session-producer.ts";
import { type Posting, writeHead, writeSize } from "./head-from-headers.ts";
import { ABSENT, type HeaderList } from "./header-list.ts";
import { badValue } from "./header-values.ts";
import { Header } from "./standard-headers.ts";

export const UNKNOWN_LENGTH = -1;
/** A body is gathered up to this size, which also shows whether what claims to be text is. */
const GATHERED_BYTES = 256 * KIB;
/** JMS reads only one section of a body, and a section starts with its size, so such a body has to wait in memory. */
const LONGEST_UNKNOWN = 16 * MIB;
const WIDE_SECTION_START = 8;
const TEXTUAL =
  /^\s*(text\/[^;]*|application\/([^;]*\+)?(json|xml|yaml|javascript|ecmascript|x-www-form-urlencoded))\s*(;|$)/i;
const OTHER_CHARSET = /;\s*charset\s*=(?!\s*"?(utf-?8|us-ascii)\b)/i;

// Most senders use one content type, which is then judged once.
let lastContentType: Buffer = Buffer.alloc(0);
let lastWasText = false;

export class TextSender {
  readonly #maxBodyBytes: number;
  readonly #out = new Writer();
  #producer!: SessionProducer;
  #token = 0;
  #transaction: Transaction | undefined;
  #isText = false;
  #length = 0;
  #isStreaming = false;
  /** Checks the rest of a large text, which has already been passed on as a string. */
  #decoder: TextDecoder | undefined;
  #typeAt = 0;
  #bodyStart = 0;

  constructor(maxBodyBytes: number) {
    this.#maxBodyBytes = maxBodyBytes;
  }

  /**
   * `isPlain` says that the protocol marks the body as text unless its headers say otherwise.
   * This, `add` and `finish` throw a WaybillError if the message cannot be sent. Call `abort` then.
   */
  begin(
    producer: SessionProducer,
    posting: Posting,
    length: number,
    isPlain: boolean,
    token: number,
    transaction?: Transaction,
  ): void {
    if (length > this.#maxBodyBytes) throw bodyTooLarge(this.#maxBodyBytes);
    const out = this.#out;
    const jmsType = jmsTypeOf(posting, isPlain);
    this.#producer = producer;
    this.#token = token;
    this.#transaction = transaction;
    this.#isText = jmsType === JmsType.text;
    this.#length = length;
    this.#decoder = undefined;
    this.#typeAt = writeHead(out, posting, jmsType);
    out.descriptor(Descriptor.data);
    writeSize(out, BINARY8, Math.max(length, GATHERED_BYTES));
    this.#bodyStart = out.length;
    if (length > GATHERED_BYTES && !this.#isText) this.#beginStreaming();
  }

  add(bytes: Buffer, start: number, end: number): void {
    if (this.#isStreaming) {
      if (!this.#staysText(view(bytes, start, end))) throw notText();
      for (let at = start; at < end && this.#isStreaming; at += GATHERED_BYTES)
        this.#producer.write(bytes, at, Math.min(end, at + GATHERED_BYTES), true, this.#token, this.#transaction);
      return;
    }
    const size = this.#out.length - this.#bodyStart + end - start;
    if (size > GATHERED_BYTES && this.#length !== UNKNOWN_LENGTH) {
      const cut = end - (size - GATHERED_BYTES);
      this.#out.append(bytes, start, cut);
      this.#beginStreaming();
      if (this.#isStreaming) this.add(bytes, cut, end);
      return;
    }
    if (size > this.#maxBodyBytes) throw bodyTooLarge(this.#maxBodyBytes);
    if (size > LONGEST_UNKNOWN) {
      const message = `A body of over ${LONGEST_UNKNOWN} bytes must say its length. Send a content-length header.`;
      throw new WaybillError("MESSAGE_TOO_LARGE", message);
    }
    this.#out.append(bytes, start, end);
  }

  /** The producer's listener gets the outcome. */
  finish(): void {
    const out = this.#out;
    const producer = this.#producer;
    const { bytes, length } = out;
    if (!this.#isStreaming) {
      writeU32(bytes, this.#bodyStart - 4, length - this.#bodyStart);
      if (this.#isText) this.#describeText(isUtf8(view(bytes, this.#bodyStart, length)));
    } else if (!this.#staysText(undefined)) throw notText();
    this.#isStreaming = false;
    let at = 0;
    // The producer cuts pieces only between writes.
    for (; length - at > 2 * GATHERED_BYTES; at += GATHERED_BYTES)
      producer.write(bytes, at, at + GATHERED_BYTES, true, this.#token, this.#transaction);
    producer.write(bytes, at, length, false, this.#token, this.#transaction);
    out.release();
  }

  /** Drops the message that was arriving, if any. */
  abort(): void {
    if (this.#isStreaming) this.#producer.abort();
    this.#isStreaming = false;
    this.#out.release();
  }

  #beginStreaming(): void {
    const out = this.#out;
    if (this.#isText) {
      this.#decoder = new TextDecoder("utf-8", { fatal: true });
      if (!this.#staysText(view(out.bytes, this.#bodyStart, out.length))) this.#decoder = undefined;
      this.#describeText(this.#decoder !== undefined);
    }
    this.#isStreaming = true;
    this.#producer.write(out.bytes, 0, out.length, true, this.#token, this.#transaction);
    out.release();
  }

  /** Takes the next bytes, or none at the end. */
  #staysText(bytes: Uint8Array | undefined): boolean {
    try {
      this.#decoder?.decode(bytes, { stream: bytes !== undefined });
      return true;
    } catch {
      return false;
    }
  }

  #describeText(isValid: boolean): void {
    const { bytes } = this.#out;
    const start = this.#bodyStart;
    if (isValid) {
      bytes[start - WIDE_SECTION_START + 2] = Descriptor["amqp-value"];
      bytes[start - WIDE_SECTION_START + 3]! += STRING8 - BINARY8;
    } else {
      bytes[this.#typeAt] = JmsType.bytes;
    }
  }
}

function notText(): WaybillError {
  const remedy = "Name its charset in the content-type, or make that application/octet-stream.";
  return new WaybillError("MESSAGE_INVALID", `The body begins as UTF-8 text but does not go on so. ${remedy}`);
}

/** Left unsaid, JMS goes by the content type, and so also finds text in other character sets. */
function jmsTypeOf({ headers, sorted }: Posting, isPlain: boolean): number {
  const asked = sorted.indexOf(Header.messageType);
  if (asked !== ABSENT) {
    const type = headers.value(asked).trim().toLowerCase();
    if (type !== "text" && type !== "bytes") throw badValue(headers, asked, "text or bytes");
    return JmsType[type];
  }
  if (sorted.indexOf(Header.contentEncoding) !== ABSENT && !isPlain) return JmsType.bytes;
  const contentType = sorted.indexOf(Header.contentType);
  return (contentType === ABSENT ? isPlain : isUtf8Text(headers, contentType)) ? JmsType.text : JmsType.unsaid;
}

export function isUtf8TextType(contentType: string): boolean {
  return TEXTUAL.test(contentType) && !OTHER_CHARSET.test(contentType);
}

function isUtf8Text(headers: HeaderList, contentType: number): boolean {
  if (!headers.valueIs(contentType, lastContentType)) {
    const text = headers.value(contentType);
    lastContentType = Buffer.from(text);
    lastWasText = isUtf8TextType(text);
  }
  return lastWasText;
}
