// Says in the log how far a start has got, so that a long recovery is not taken for a hang.

import { MIB } from "../base/bytes.ts";
import type { Clock } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import { CHECKPOINT, type LogContents, type ReadableLog } from "./log.ts";

/** A smaller store is spoken of only if it turns out to be slow. */
const LARGE_BYTES = 16 * MIB;
const EVERY_MS = 2000;

/** Stands in for the log, and tells the progress from what is read. */
export class RecoveryProgress implements ReadableLog {
  readonly alignment: number;
  readonly #log: ReadableLog;
  readonly #sizes: LogContents["sizes"];
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #beganAt: number;
  #spokeAt: number | undefined;
  #firstReplayed: number | undefined;

  constructor(log: ReadableLog, { sizes }: LogContents, clock: Clock, logger: Logger) {
    this.alignment = log.alignment;
    this.#log = log;
    this.#sizes = sizes;
    this.#clock = clock;
    this.#logger = logger;
    this.#beganAt = clock.elapsed();
    if (this.#bytesOf(() => true) >= LARGE_BYTES) this.#speak(CHECKPOINT, 0);
  }

  read(segment: number, offset: number, target: Uint8Array): Promise<number> {
    if (this.#clock.elapsed() - (this.#spokeAt ?? this.#beganAt) >= EVERY_MS) this.#speak(segment, offset);
    return this.#log.read(segment, offset, target);
  }

  describe(segment: number): string {
    return this.#log.describe(segment);
  }

  replayFrom(segment: number): void {
    this.#firstReplayed = segment;
  }

  end(): void {
    if (this.#spokeAt === undefined) return;
    this.#logger.info(
      { event: "store.recovered", tookMs: Math.round(this.#clock.elapsed() - this.#beganAt) },
      "The store is recovered.",
    );
  }

  #speak(segment: number, offset: number): void {
    const first = this.#firstReplayed;
    const isOfStep = (id: number) => (first === undefined ? id === CHECKPOINT : id >= first);
    const doneBytes = offset + this.#bytesOf((id) => isOfStep(id) && id < segment);
    const percent = Math.floor((100 * doneBytes) / Math.max(1, this.#bytesOf(isOfStep)));
    this.#logger.info(
      { event: "store.recovering", reading: first === undefined ? "checkpoint" : "segments", percent },
      "Recovering the store.",
    );
    this.#spokeAt = this.#clock.elapsed();
  }

  #bytesOf(counts: (segment: number) => boolean): number {
    let bytes = 0;
    for (const [id, size] of this.#sizes) if (counts(id)) bytes += size;
    return bytes;
  }
}
