// Decides when a synced write may be made on the event loop itself.
// On a fast disk, the trip to the thread pool and back is a third of a small write. So it is skipped while small
// writes follow each other closely, which also shows that the loop has little else to do.

import { KIB } from "../base/bytes.ts";

const SMALL_BYTES = 16 * KIB;
const CLOSE_MS = 0.5;
const QUICK_MS = 1;
const STALL_MS = 50;
/** How many quick writes it takes to trust the disk, after a slow one and after a stall. */
const PROOF = 8;
const PROOF_AFTER_STALL = 10_000;

export class WritePace {
  #proofDue = PROOF;
  #lastEnd = Number.NEGATIVE_INFINITY;

  mayBlock(bytes: number, now: number): boolean {
    return this.#proofDue === 0 && bytes <= SMALL_BYTES && now - this.#lastEnd < CLOSE_MS;
  }

  record(bytes: number, start: number, end: number): void {
    this.#lastEnd = end;
    if (bytes > SMALL_BYTES) return;
    const tookMs = end - start;
    const due = tookMs >= STALL_MS ? PROOF_AFTER_STALL : tookMs >= QUICK_MS ? PROOF : 0;
    this.#proofDue = Math.max(due, this.#proofDue - 1);
  }
}
