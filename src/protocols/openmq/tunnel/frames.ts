// The frames of Open MQ's HTTP tunnel.

import { EMPTY } from "../../../base/bytes.ts";

const VERSION = 100;
export const FRAME_HEADER_BYTES = 24;
export const MOST_DATA_BYTES = 8192;

export const FrameType = { open: 1, opened: 2, data: 4, close: 5, ack: 6, abort: 9, option: 10, nothing: 12 } as const;

export interface Frame {
  readonly type: number;
  readonly tunnelId: number;
  readonly sequence?: number;
  /** How many more frames its sender has room for. */
  readonly window?: number;
  readonly body?: Buffer;
}

/** Undefined unless the bytes are exactly one frame. */
export function readFrame(bytes: Buffer): Required<Frame> | undefined {
  if (bytes.length < FRAME_HEADER_BYTES || bytes.readUInt16BE(0) !== VERSION || bytes.readInt32BE(4) !== bytes.length)
    return undefined;
  return {
    type: bytes.readUInt16BE(2),
    tunnelId: bytes.readInt32BE(8),
    sequence: bytes.readInt32BE(12),
    window: bytes.readUInt16BE(16),
    body: bytes.subarray(FRAME_HEADER_BYTES),
  };
}

export function frameBytes({ type, tunnelId, sequence = 0, window = 0, body = EMPTY }: Frame): Buffer {
  const bytes = Buffer.alloc(FRAME_HEADER_BYTES + body.length);
  bytes.writeUInt16BE(VERSION, 0);
  bytes.writeUInt16BE(type, 2);
  bytes.writeInt32BE(bytes.length, 4);
  bytes.writeInt32BE(tunnelId, 8);
  bytes.writeInt32BE(sequence, 12);
  bytes.writeUInt16BE(window, 16);
  body.copy(bytes, FRAME_HEADER_BYTES);
  return bytes;
}
