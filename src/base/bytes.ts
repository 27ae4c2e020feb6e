// Byte helpers for the hot paths, where Buffer's own argument checks cost more than the work.

export const EMPTY: Buffer = Buffer.alloc(0);
export const KIB = 1024;
export const MIB = 1024 * KIB;

// Below this a loop beats making the view that a native copy needs.
const SHORT_COPY = 24;
// Looking the method up on each Buffer costs a third as much as a short copy.
const { set } = Uint8Array.prototype;

/** Copies `source[start, end)` to `target[at]` and returns the position after it. */
export function copyBytes(source: Uint8Array, start: number, end: number, target: Uint8Array, at: number): number {
  const length = end - start;
  if (length <= SHORT_COPY) for (let i = 0; i < length; i++) target[at + i] = source[start + i]!;
  else set.call(target, length === source.length ? source : view(source, start, end), at);
  return at + length;
}

// Asking an array for its `buffer` is a call into the runtime, and the same two arrays are asked again and again.
let latest = { bytes: EMPTY as Uint8Array, buffer: EMPTY.buffer, offset: EMPTY.byteOffset };
let earlier = { ...latest };

export function view(bytes: Uint8Array, start: number, end: number): Uint8Array {
  if (bytes !== latest.bytes) {
    const other = earlier;
    earlier = latest;
    latest = other;
    if (bytes !== other.bytes) {
      other.bytes = bytes;
      other.buffer = bytes.buffer;
      other.offset = bytes.byteOffset;
    }
  }
  return new Uint8Array(latest.buffer, latest.offset + start, end - start);
}

/** Big-endian, unsigned. */
export function readU32(bytes: Uint8Array, at: number): number {
  return ((bytes[at]! << 24) | (bytes[at + 1]! << 16) | (bytes[at + 2]! << 8) | bytes[at + 3]!) >>> 0;
}

export function writeU32(bytes: Uint8Array, at: number, value: number): number {
  bytes[at] = value >>> 24;
  bytes[at + 1] = value >>> 16;
  bytes[at + 2] = value >>> 8;
  bytes[at + 3] = value;
  return at + 4;
}

export function readU48(bytes: Uint8Array, at: number): number {
  return ((bytes[at]! << 8) | bytes[at + 1]!) * 2 ** 32 + readU32(bytes, at + 2);
}

export function writeU48(bytes: Uint8Array, at: number, value: number): number {
  const high = (value / 2 ** 32) | 0;
  bytes[at] = high >>> 8;
  bytes[at + 1] = high;
  return writeU32(bytes, at + 2, value);
}
