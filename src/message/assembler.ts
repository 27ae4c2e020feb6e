// Gathers one arriving message and checks it. A large one is passed on in pieces, so that it is never all in memory.

import { ProtocolError } from "../amqp/conditions.ts";
import { ByteBuffer } from "../base/byte-buffer.ts";
import { KIB, MIB } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import { BodyCheck, SECTION_LOOKAHEAD } from "./body-check.ts";
import { Envelope } from "./envelope.ts";
import { Reason } from "./mq/constants.ts";

/** For the header, annotations and properties together. The first piece always holds all of them. */
export const MAX_HEAD_BYTES = MIB;
export const PIECE_BYTES = 240 * KIB;

/** For the parts of messages that one client's links hold in memory between them. */
export const MAX_ARRIVING_BYTES = 64 * MIB;

export interface AssemblyLimits {
  readonly maxBodyBytes: number;
  /** Shared by all the assemblers of one client. */
  arrivingBytes: number;
}

export interface PieceSink {
  /** The first piece of a large message; its head is in the envelope. */
  onFirstPiece(message: Envelope): void;
  onPiece(bytes: Buffer, start: number, end: number): void;
  /** The whole message or, after pieces, its head alone. */
  onMessage(message: Envelope): void;
}

const envelope = new Envelope();

export class Assembler {
  readonly #sink: PieceSink;
  readonly #limits: AssemblyLimits;
  readonly #buffer = new ByteBuffer();
  readonly #body = new BodyCheck();
  /** Set once the first piece has been passed on. */
  #head: Buffer | undefined;
  /** Where the next unchecked section starts, from the start of the buffer. */
  #unchecked = 0;
  #cutAt = PIECE_BYTES;
  #passedBytes = 0;
  /** Its share of `arrivingBytes`. */
  #counted = 0;

  constructor(sink: PieceSink, limits: AssemblyLimits) {
    this.#sink = sink;
    this.#limits = limits;
  }

  /** Throws a WaybillError if the message is malformed or too large. Call `reset` then. */
  write(bytes: Buffer, start: number, end: number, more: boolean): void {
    try {
      if (!more && this.#buffer.length === 0 && this.#head === undefined) {
        this.#passWhole(bytes, start, end);
        return;
      }
      this.#buffer.append(bytes, start, end);
      if (!more) this.#finish();
      else if (this.#buffer.length >= this.#cutAt) this.#cut();
      if (more) this.#limitArriving();
    } catch (error) {
      throw error instanceof ProtocolError ? new WaybillError("MESSAGE_INVALID", error.message) : error;
    }
  }

  reset(): void {
    this.#buffer.release();
    this.#limits.arrivingBytes -= this.#counted;
    this.#counted = 0;
    this.#head = undefined;
    this.#cutAt = PIECE_BYTES;
    this.#passedBytes = 0;
  }

  #passWhole(bytes: Buffer, start: number, end: number): void {
    envelope.read(bytes, start, end);
    if (envelope.bodyStart - start > MAX_HEAD_BYTES) throw headTooLarge();
    this.#body.reset();
    this.#body.follow(bytes, envelope.bodyStart, end, true);
    this.#limitSize(end - start);
    this.#sink.onMessage(envelope);
  }

  #finish(): void {
    const { bytes, length } = this.#buffer;
    const head = this.#head;
    if (head === undefined) {
      this.#passWhole(bytes, 0, length);
    } else {
      this.#body.follow(bytes, this.#unchecked, length, true);
      this.#limitSize(this.#passedBytes + length);
      if (length > 0) this.#sink.onPiece(bytes, 0, length);
      this.#sink.onMessage(envelope.read(head, 0, head.length));
    }
    this.reset();
  }

  #cut(): void {
    const buffer = this.#buffer;
    const { bytes, length } = buffer;
    const isFirst = this.#head === undefined;
    if (isFirst && !this.#findHead()) return;
    const next = this.#body.follow(bytes, this.#unchecked, length, false);
    const cut = Math.min(next, length);
    this.#passedBytes += cut;
    this.#limitSize(this.#passedBytes);
    if (isFirst) this.#sink.onFirstPiece(envelope.read(bytes, 0, cut));
    else this.#sink.onPiece(bytes, 0, cut);
    bytes.copyWithin(0, cut, length);
    buffer.length = length - cut;
    this.#unchecked = next - cut;
  }

  /** False if the head has not all arrived. Until the limit, that cannot be told from its being malformed. */
  #findHead(): boolean {
    const { bytes, length } = this.#buffer;
    let headEnd = Number.POSITIVE_INFINITY;
    try {
      headEnd = envelope.read(bytes, 0, length).bodyStart;
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
    }
    if (headEnd > Math.min(length - SECTION_LOOKAHEAD, MAX_HEAD_BYTES)) {
      if (length >= MAX_HEAD_BYTES + SECTION_LOOKAHEAD) throw headTooLarge();
      this.#cutAt = length + PIECE_BYTES;
      return false;
    }
    this.#head = Buffer.from(bytes.subarray(0, headEnd));
    this.#unchecked = headEnd;
    this.#cutAt = PIECE_BYTES;
    this.#body.reset();
    return true;
  }

  #limitArriving(): void {
    const held = this.#buffer.bytes.length + (this.#head?.length ?? 0);
    this.#limits.arrivingBytes += held - this.#counted;
    this.#counted = held;
    if (this.#limits.arrivingBytes <= MAX_ARRIVING_BYTES) return;
    const message = `The connection has over ${MAX_ARRIVING_BYTES} bytes of half-sent messages. Finish some before starting more.`;
    throw new WaybillError("LIMIT_EXCEEDED", message);
  }

  #limitSize(totalBytes: number): void {
    const limit = this.#limits.maxBodyBytes;
    if (this.#body.bodyBytes <= limit && totalBytes <= limit + MAX_HEAD_BYTES) return;
    throw bodyTooLarge(limit);
  }
}

export function bodyTooLarge(limit: number): WaybillError {
  const message = `The message's body is over the limit of ${limit} bytes. Split it, or raise limits.maxMessageSize.`;
  return new WaybillError("MESSAGE_TOO_LARGE", message, { reason: Reason.tooBigForBroker });
}

function headTooLarge(): WaybillError {
  return new WaybillError(
    "MESSAGE_INVALID",
    `The message's annotations and properties are malformed, or over ${MAX_HEAD_BYTES} bytes. Put large data in the body.`,
  );
}
