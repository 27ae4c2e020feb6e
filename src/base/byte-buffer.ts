// A growable run of bytes whose memory is borrowed from a shared pool, so that an idle owner holds none.

import { copyBytes, EMPTY, MIB } from "./bytes.ts";

const SMALLEST_POWER = 10;
const POOLED_BYTES = 8 * MIB;
const LARGEST_POOLED = 2 * MIB;

const pool: Buffer[][] = Array.from({ length: 33 }, () => []);
let pooledBytes = 0;

function borrow(size: number): Buffer {
  const power = Math.max(SMALLEST_POWER, 32 - Math.clz32(size - 1));
  const buffer = pool[power]!.pop();
  if (buffer === undefined) return Buffer.allocUnsafeSlow(2 ** power);
  pooledBytes -= buffer.length;
  return buffer;
}

function giveBack(buffer: Buffer): void {
  if (buffer === EMPTY || buffer.length > LARGEST_POOLED || pooledBytes + buffer.length > POOLED_BYTES) return;
  pooledBytes += buffer.length;
  pool[31 - Math.clz32(buffer.length)]!.push(buffer);
}

export class ByteBuffer {
  bytes: Buffer = EMPTY;
  length = 0;
  /** How much was used last time: the next use is likely the same, and then needs no growing. */
  #lastLength = 0;

  /** Makes room for `size` more bytes. `bytes` may be a different buffer afterwards. */
  reserve(size: number): Buffer {
    if (this.length + size > this.bytes.length) this.#grow(this.length + size);
    return this.bytes;
  }

  append(source: Uint8Array, start = 0, end = source.length): void {
    this.length = copyBytes(source, start, end, this.reserve(end - start), this.length);
  }

  /** The content, valid until the next change. */
  view(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** Returns a copy of the content and releases the buffer. */
  take(): Buffer {
    const copy = Buffer.from(this.view());
    this.release();
    return copy;
  }

  /** Empties the buffer and returns its memory to the pool. */
  release(): void {
    giveBack(this.bytes);
    this.#lastLength = Math.min(this.length, LARGEST_POOLED);
    this.bytes = EMPTY;
    this.length = 0;
  }

  #grow(size: number): void {
    const larger = borrow(Math.max(size, this.#lastLength));
    copyBytes(this.bytes, 0, this.length, larger, 0);
    giveBack(this.bytes);
    this.bytes = larger;
  }
}
