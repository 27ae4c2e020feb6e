// Counts and checksums a message's data as it goes by, for the facts that only the whole can give.

import { textOf } from "../../amqp/values.ts";
import { view } from "../../base/bytes.ts";
import { continueChecksum } from "../../base/checksum.ts";
import { type BodyKind, DataWalker, dataIn } from "../../message/body-data.ts";
import type { Envelope } from "../../message/envelope.ts";
import { MessageFlag } from "../../message/mq/constants.ts";
import type { MqDescriptor } from "../../message/mq/descriptor.ts";
import { type HeaderChain, namesHeader, walkHeaders } from "../../message/mq/header-chain.ts";

/** On a segment that a broker made: the kind of body and the JMS type that the whole had. */
export const WHOLE = "x-opt-waybill-whole";
export const WHOLE_KEY = Buffer.from(WHOLE);

export interface Measured {
  readonly kind: BodyKind;
  readonly chain: HeaderChain;
  /** With any headers. */
  readonly dataBytes: number;
  readonly checksum: number;
  readonly origin?: string | undefined;
}

/** Throws MESSAGE_INVALID if the headers that the descriptor announces are not there. */
export function chainOf(message: Envelope, { format, encoding, characterSet }: MqDescriptor): HeaderChain {
  const chain = { format, encoding, characterSet, headerBytes: 0 };
  return format !== undefined && namesHeader(format) ? walkHeaders(dataIn(message), chain) : chain;
}

/** An encoded body is joined unchecked, so a sender's word that its segments make one is never taken. */
export function wholeKindOf(message: Envelope, own: BodyKind): BodyKind {
  const whole = message.annotation(WHOLE_KEY);
  const kind = Array.isArray(whole) ? textOf(whole[0]) : own;
  return kind === "text" || kind === "binary" ? kind : "data";
}

export class Measure implements Measured {
  readonly kind: BodyKind;
  readonly chain: HeaderChain;
  dataBytes = 0;
  checksum = 0;
  readonly #walker: DataWalker;
  readonly #isSegment: boolean;

  /** The envelope holds the message or its first piece. */
  constructor(message: Envelope, descriptor: MqDescriptor) {
    this.#walker = new DataWalker(message);
    this.#isSegment = descriptor.has(MessageFlag.segment);
    this.kind = wholeKindOf(message, this.#walker.kind);
    this.chain = chainOf(message, descriptor);
    this.add(message.bytes, message.bodyStart, message.end);
  }

  add(bytes: Buffer, start: number, end: number): void {
    this.#walker.walk(bytes, start, end, this.#count);
  }

  readonly #count = (bytes: Buffer, start: number, end: number): void => {
    this.dataBytes += end - start;
    if (this.#isSegment) this.checksum = continueChecksum(this.checksum, view(bytes, start, end));
  };
}
