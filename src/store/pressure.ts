// Decides whether the store can take more messages, from the disk and memory that it really has.
// It keeps room in hand, so that acknowledgements and compaction still work when senders are turned away.

import { MIB } from "../base/bytes.ts";
import type { Clock, Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import type { Space } from "./log.ts";
import { PUT_ROW_BYTES } from "./records.ts";
import { ROW_BYTES } from "./row-index.ts";

const LARGEST_MARGIN = 64 * MIB;
/** How long senders are only held back, in the hope that consumers make room, before they are told. */
const PATIENCE_MS = 5000;

export interface PressureOptions {
  readonly clock: Clock;
  readonly logger: Logger;
  /** The memory that the process may use. */
  readonly memoryBytes: number;
  rowCount(): number;
  onChange: Task;
}

export class Pressure {
  /** Senders should be given no more credit for now. */
  withholding = false;
  /** Why sends are refused, while they are. */
  refusal: WaybillError | undefined;
  /** As last measured, less what has been written since. */
  freeBytes: number;
  readonly #options: PressureOptions;
  readonly #marginBytes: number;
  #writtenSinceMeasured = 0;
  #shortSince: number | undefined;

  constructor(options: PressureOptions, space: Space) {
    this.#options = options;
    this.#marginBytes = Math.min(LARGEST_MARGIN, space.totalBytes / 8);
    this.freeBytes = space.freeBytes;
  }

  get isShort(): boolean {
    return this.#shortSince !== undefined;
  }

  get needsMeasuring(): boolean {
    return this.#writtenSinceMeasured > this.#marginBytes / 2;
  }

  measured(space: Space): void {
    this.freeBytes = space.freeBytes;
    this.#writtenSinceMeasured = 0;
    this.#judge();
  }

  wrote(bytes: number): void {
    this.freeBytes -= bytes;
    this.#writtenSinceMeasured += bytes;
    this.#judge();
  }

  #judge(): void {
    const { clock, logger, memoryBytes, rowCount, onChange } = this.#options;
    const rows = rowCount();
    const spareBytes = this.freeBytes - rows * PUT_ROW_BYTES;
    const memoryShare = (rows * ROW_BYTES) / memoryBytes;
    const diskIsShort = spareBytes < 2 * this.#marginBytes;
    const short = diskIsShort || memoryShare > 0.5;
    if (!short && !this.isShort) return;

    const cause = diskIsShort
      ? `The store has only ${Math.max(0, Math.floor(this.freeBytes / MIB))} MiB of space left. Consume messages, or free some space.`
      : `The index of ${rows} waiting messages fills the broker's memory. Consume messages, or give it more memory.`;
    if (!short) logger.info({}, "The store has room again, and takes messages as usual.");
    else if (!this.isShort) logger.warn({}, `Senders are held back. ${cause}`);
    this.#shortSince = short ? (this.#shortSince ?? clock.elapsed()) : undefined;

    const full = spareBytes < this.#marginBytes || memoryShare > 0.6;
    const refusing = short && (full || clock.elapsed() - this.#shortSince! >= PATIENCE_MS);
    const withholding = short && !refusing;
    const changed = withholding !== this.withholding || refusing !== (this.refusal !== undefined);
    this.withholding = withholding;
    this.refusal = refusing ? new WaybillError("STORE_FULL", `The message was not stored. ${cause}`) : undefined;
    if (changed) onChange();
  }
}
