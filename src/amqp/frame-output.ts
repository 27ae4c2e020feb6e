// Encodes a connection's outgoing frames into its buffer.

import { BatchedOutput } from "../base/batched-output.ts";
import { copyBytes, writeU32 } from "../base/bytes.ts";
import type { Clock } from "../base/clock.ts";
import type { Transport } from "../base/transport.ts";
import type { Composite } from "./composite.ts";
import { Descriptor } from "./descriptors.ts";
import { BINARY8, DESCRIBED, FALSE, LIST0, LIST8, NULL, SMALL_ULONG, TRUE, UINT, UINT0 } from "./format-codes.ts";
import { FrameType, HEADER_SIZE } from "./frame-input.ts";
import { ACCEPTED, type DeliveryState, deliveryState } from "./performatives.ts";
import { Writer } from "./writer.ts";

/** The most that some clients take in one WebSocket frame. */
const LONGEST_MESSAGE = 65_535;
/** The bytes of a transfer frame that are not payload. */
export const TRANSFER_OVERHEAD = 33;
const DISPOSITION_BEFORE_STATE = 26;
const ACCEPTED_ENCODING = Buffer.of(DESCRIBED, SMALL_ULONG, Descriptor.accepted, LIST0);

export class FrameOutput extends BatchedOutput<Writer> {
  maxFrameSize = 512;
  // When the buffer ends with a run of deliveries settled alike, the next one just extends it.
  #rangeEnd = -1;
  #rangeKey = 0;
  #rangeNextId = 0;
  #rangeLastIdAt = 0;
  #rangeState: DeliveryState | undefined;

  constructor(transport: Transport, clock: Clock) {
    super(transport, clock, Writer);
  }

  /** On a WebSocket a protocol header is a message by itself. */
  raw(bytes: Uint8Array): void {
    this.endMessage();
    this.buffer.append(bytes);
    this.endMessage();
    this.wrote();
  }

  heartbeat(): void {
    this.buffer.length = frameHeader(this.buffer.reserve(HEADER_SIZE), this.buffer.length, HEADER_SIZE, 0);
    this.wrote();
  }

  /** Returns false, having written nothing, if the frame is larger than the peer accepts. */
  frame<T>(channel: number, body: Composite<T>, fields: Omit<T, "kind">, type: number = FrameType.amqp): boolean {
    const buffer = this.buffer;
    const start = buffer.length;
    buffer.reserve(HEADER_SIZE);
    buffer.length += HEADER_SIZE;
    body.write(buffer, fields);
    if (buffer.length - start > this.maxFrameSize) {
      buffer.length = start;
      return false;
    }
    frameHeader(buffer.bytes, start, buffer.length - start, channel);
    buffer.bytes[start + 5] = type;
    this.wrote();
    return true;
  }

  /** The delivery id serves as the tag too. */
  transfer(
    channel: number,
    handle: number,
    deliveryId: number,
    settled: boolean,
    more: boolean,
    state: Uint8Array,
    payload: Uint8Array,
    start: number,
    end: number,
  ): void {
    const buffer = this.buffer;
    const overhead = TRANSFER_OVERHEAD + state.length;
    const size = overhead + end - start;
    const bytes = buffer.reserve(size);
    let at = frameHeader(bytes, buffer.length, size, channel);
    at = listHeader(bytes, at, Descriptor.transfer, overhead, state.length === 0 ? 6 : 8);
    bytes[at] = UINT;
    at = writeU32(bytes, at + 1, handle);
    bytes[at] = UINT;
    at = writeU32(bytes, at + 1, deliveryId);
    bytes[at] = BINARY8;
    bytes[at + 1] = 4;
    at = writeU32(bytes, at + 2, deliveryId);
    bytes[at] = UINT0;
    bytes[at + 1] = settled ? TRUE : FALSE;
    bytes[at + 2] = more ? TRUE : FALSE;
    at = state.length === 0 ? at + 3 : copyBytes(state, 0, state.length, bytes, at + 3);
    buffer.length = copyBytes(payload, start, end, bytes, at);
    this.wrote();
  }

  /** Settles one delivery, in a state that is short when encoded. */
  settled(channel: number, isReceiver: boolean, deliveryId: number, state: DeliveryState): void {
    const buffer = this.buffer;
    const key = isReceiver ? channel : ~channel;
    const continues = key === this.#rangeKey && deliveryId === this.#rangeNextId && state === this.#rangeState;
    // A range stops at the wrap, because not every client counts across it.
    this.#rangeNextId = deliveryId + 1;
    if (continues && buffer.length === this.#rangeEnd) {
      writeU32(buffer.bytes, this.#rangeLastIdAt, deliveryId);
      return;
    }
    const start = buffer.length;
    buffer.reserve(DISPOSITION_BEFORE_STATE + 4);
    buffer.length += DISPOSITION_BEFORE_STATE;
    if (state === ACCEPTED) buffer.append(ACCEPTED_ENCODING);
    else deliveryState.write(buffer, state);
    const { bytes, length: end } = buffer;
    let at = frameHeader(bytes, start, end - start, channel);
    at = listHeader(bytes, at, Descriptor.disposition, end - start, 5);
    bytes[at] = isReceiver ? TRUE : FALSE;
    bytes[at + 1] = UINT;
    at = writeU32(bytes, at + 2, deliveryId);
    bytes[at] = UINT;
    this.#rangeLastIdAt = at + 1;
    bytes[writeU32(bytes, at + 1, deliveryId)] = TRUE;
    this.#rangeEnd = end;
    this.#rangeKey = key;
    this.#rangeState = state;
    // The others are steps of a transaction, which can go out with the answer to a commit.
    this.wrote(state !== ACCEPTED);
  }

  protected override send(bytes: Buffer): boolean {
    const { ends } = this;
    this.#rangeEnd = -1;
    if (ends !== undefined) {
      // Some clients also hold WebSocket frames to their max-frame-size.
      const step = Math.min(this.maxFrameSize, LONGEST_MESSAGE);
      for (let at = ends.at(-1) ?? 0; at < bytes.length; at += step) ends.push(Math.min(at + step, bytes.length));
    }
    return super.send(bytes);
  }
}

/** The last two fields of a transfer that has a state, encoded once for all the transfers of a transaction. */
export function transferState(state: DeliveryState): Uint8Array {
  const out = new Writer();
  out.byte(NULL); // rcv-settle-mode
  deliveryState.write(out, state);
  return out.take();
}

function frameHeader(bytes: Uint8Array, at: number, size: number, channel: number): number {
  const dataOffset = HEADER_SIZE / 4;
  return writeU32(bytes, writeU32(bytes, at, size), (dataOffset << 24) | channel);
}

function descriptor(bytes: Uint8Array, at: number, code: number): number {
  bytes[at] = DESCRIBED;
  bytes[at + 1] = SMALL_ULONG;
  bytes[at + 2] = code;
  return at + 3;
}

/** `sizeWithoutPayload` counts from the start of the frame to the end of the list. */
function listHeader(bytes: Uint8Array, start: number, code: number, sizeWithoutPayload: number, count: number): number {
  const at = descriptor(bytes, start, code);
  bytes[at] = LIST8;
  bytes[at + 1] = sizeWithoutPayload - HEADER_SIZE - 5;
  bytes[at + 2] = count;
  return at + 3;
}
