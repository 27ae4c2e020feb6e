// Cuts a byte stream into protocol headers and frames, however it was split on the way.
// Whole frames are handed over in place; only one that straddles two reads is copied.

import { ByteBuffer } from "../base/byte-buffer.ts";
import { readU32 } from "../base/bytes.ts";
import { Condition, ProtocolError } from "./conditions.ts";

export const HEADER_SIZE = 8;
export const FrameType = { amqp: 0, sasl: 1 } as const;

export interface FrameSink {
  onProtocolHeader(header: Buffer): void;
  /** The body is `bytes[start, end)`, and is only borrowed. */
  onFrame(type: number, channel: number, bytes: Buffer, start: number, end: number): void;
}

export class FrameInput {
  expectsHeader = true;
  maxFrameSize: number;
  /** While above zero, bytes are kept instead of handed over. */
  holds = 0;
  readonly #sink: FrameSink;
  readonly #kept = new ByteBuffer();
  /** Where the first frame that has not been handed over starts in `#kept`. */
  #keptStart = 0;

  constructor(sink: FrameSink, maxFrameSize: number) {
    this.#sink = sink;
    this.maxFrameSize = maxFrameSize;
  }

  get isEmpty(): boolean {
    return this.#kept.length === 0;
  }

  push(bytes: Buffer, length: number): void {
    let position = 0;
    while (!this.isEmpty && position < length && this.holds === 0) {
      const kept = this.#kept;
      const missing = this.#sizeAt(kept.bytes, this.#keptStart, kept.length) - (kept.length - this.#keptStart);
      const end = Math.min(length, position + missing);
      kept.append(bytes, position, end);
      position = end;
      this.pushKept();
    }
    if (this.isEmpty) position = this.#handOver(bytes, position, length);
    if (position < length) this.#kept.append(bytes, position, length);
  }

  /** Hands over the whole frames that were kept during a hold. */
  pushKept(): void {
    const kept = this.#kept;
    this.#keptStart = this.#handOver(kept.bytes, this.#keptStart, kept.length);
    if (this.#keptStart < kept.length) return;
    kept.release();
    this.#keptStart = 0;
  }

  #handOver(bytes: Buffer, start: number, end: number): number {
    let position = start;
    while (position < end && this.holds === 0) {
      const size = this.#sizeAt(bytes, position, end);
      if (size > end - position) break;
      if (this.expectsHeader) {
        this.expectsHeader = false;
        this.#sink.onProtocolHeader(bytes.subarray(position, position + size));
      } else {
        const bodyOffset = bytes[position + 4]! * 4;
        if (bodyOffset < HEADER_SIZE || bodyOffset > size)
          throw framingError("A frame's body starts outside the frame");
        const channel = (bytes[position + 6]! << 8) | bytes[position + 7]!;
        this.#sink.onFrame(bytes[position + 5]!, channel, bytes, position + bodyOffset, position + size);
      }
      position += size;
    }
    return position;
  }

  /** The size of what starts at `position`, as far as can be told yet. */
  #sizeAt(bytes: Buffer, position: number, end: number): number {
    if (this.expectsHeader || end - position < 4) return HEADER_SIZE;
    const size = readU32(bytes, position);
    if (size < HEADER_SIZE || size > this.maxFrameSize) {
      throw framingError(`A frame claims ${size} bytes, but must have from ${HEADER_SIZE} to ${this.maxFrameSize}`);
    }
    return size;
  }
}

export function framingError(problem: string): ProtocolError {
  return new ProtocolError(Condition.framingError, `${problem}. Check that the peer speaks AMQP 1.0.`);
}
