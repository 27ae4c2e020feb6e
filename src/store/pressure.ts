// The broker's state, from green to red, by the disk and memory that it really has.
// It keeps room in hand, so that acknowledgements and compaction still work when senders are turned away.

import { MIB } from "../base/bytes.ts";
import type { Clock, Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import type { Space } from "./log.ts";
import { PUT_ROW_BYTES } from "./records.ts";

const LARGEST_MARGIN = 64 * MIB;
/** How long senders are only held back, in the hope that consumers make room, before they are told. */
const PATIENCE_MS = 5000;

/** Best first. A state begins when that share of memory is in use, or fewer margins than that are free on the disk. */
const STATES = [
  { name: "green", memoryShare: 0, margins: Number.POSITIVE_INFINITY, credit: 2000 },
  { name: "yellow", memoryShare: 0.8, margins: 4, credit: 500 },
  { name: "orange", memoryShare: 0.9, margins: 3, credit: 50 },
  { name: "red", memoryShare: 0.98, margins: 2, credit: 0 },
] as const;

type State = (typeof STATES)[number];

export interface PressureOptions {
  readonly clock: Clock;
  readonly logger: Logger;
  memoryShare(): number;
  rowCount(): number;
  onChange: Task;
}

export class Pressure {
  /** Why sends are refused, while they are. */
  refusal: WaybillError | undefined;
  /** What is short, and the remedy, unless the state is green. */
  cause = "";
  /** As last measured, less what has been written since. */
  freeBytes: number;
  readonly #options: PressureOptions;
  readonly #marginBytes: number;
  #state: State = STATES[0];
  #memoryShare = 0;
  #writtenSinceMeasured = 0;
  #redSince = 0;

  constructor(options: PressureOptions, space: Space) {
    this.#options = options;
    this.#marginBytes = Math.min(LARGEST_MARGIN, space.totalBytes / 8);
    this.freeBytes = space.freeBytes;
  }

  get state(): State["name"] {
    return this.#state.name;
  }

  /** The most credit for one producer. One that is being refused needs some, in order to be told. */
  get credit(): number {
    return this.refusal === undefined ? this.#state.credit : STATES[2].credit;
  }

  get memoryIsTight(): boolean {
    return this.#memoryShare >= STATES[1].memoryShare;
  }

  get needsMeasuring(): boolean {
    return this.#writtenSinceMeasured > this.#marginBytes / 2;
  }

  measured(space: Space): void {
    this.freeBytes = space.freeBytes;
    this.#memoryShare = this.#options.memoryShare();
    this.#writtenSinceMeasured = 0;
    this.#judge();
  }

  wrote(bytes: number): void {
    this.freeBytes -= bytes;
    this.#writtenSinceMeasured += bytes;
    this.#judge();
  }

  #judge(): void {
    const { clock, logger, rowCount, onChange } = this.#options;
    // The next checkpoint needs room too.
    const margins = (this.freeBytes - rowCount() * PUT_ROW_BYTES) / this.#marginBytes;
    if (this.#state === STATES[0] && margins >= STATES[1].margins && !this.memoryIsTight) return;

    const before = this.#state;
    const wasRefusing = this.refusal !== undefined;
    const state = STATES.findLast((next) => margins < next.margins || this.#memoryShare >= next.memoryShare)!;
    const cause =
      margins < state.margins
        ? `The store has only ${Math.max(0, Math.floor(this.freeBytes / MIB))} MiB of space left. Consume messages, or free some space.`
        : `The broker has used ${Math.round(100 * this.#memoryShare)}% of its memory. Consume messages, or give it more memory.`;
    this.#state = state;
    this.cause = cause;
    if (before.name !== "red") this.#redSince = clock.elapsed();
    const refusing = state.name === "red" && (margins < 1 || clock.elapsed() - this.#redSince >= PATIENCE_MS);
    this.refusal = refusing
      ? new WaybillError("STORE_FULL", `The broker takes no messages for now. ${cause}`)
      : undefined;

    if (state !== before && state.name === "green")
      logger.info({ event: "broker.relieved", state: state.name }, "The broker has room again.");
    else if (state !== before)
      logger.warn({ event: "broker.pressure", state: state.name }, `Senders are held back. ${cause}`);
    if (state !== before || refusing !== wasRefusing) onChange();
  }
}
