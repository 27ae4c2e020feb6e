// Reads a log from front to back in small steps, with few reads of the log itself.

import { KIB } from "../base/bytes.ts";
import type { ReadableLog } from "./log.ts";

const READ_AHEAD = 128 * KIB;

export class LogReader {
  readonly #log: ReadableLog;
  readonly #sizes: ReadonlyMap<number, number>;
  #buffer = Buffer.alloc(0);
  #window = { segment: -1, start: 0, end: 0 };

  constructor(log: ReadableLog, sizes: ReadonlyMap<number, number>) {
    this.#log = log;
    this.#sizes = sizes;
  }

  /** The result is short at the end of the segment, and valid until the next read. */
  async read(segment: number, offset: number, count: number): Promise<Buffer> {
    const available = Math.max(0, (this.#sizes.get(segment) ?? 0) - offset);
    const end = offset + Math.min(count, available);
    if (end === offset) return this.#buffer.subarray(0, 0);
    if (segment !== this.#window.segment || offset < this.#window.start || end > this.#window.end) {
      const size = Math.min(available, count + READ_AHEAD);
      if (size > this.#buffer.length) this.#buffer = Buffer.allocUnsafeSlow(size + READ_AHEAD);
      const read = await this.#log.read(segment, offset, this.#buffer.subarray(0, size));
      this.#window = { segment, start: offset, end: offset + read };
    }
    const { start } = this.#window;
    return this.#buffer.subarray(offset - start, Math.min(end, this.#window.end) - start);
  }
}
