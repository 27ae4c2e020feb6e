// Decides when a synced write may be made on the event loop itself.
// On a fast disk, the trip to the thread pool and back is a third of a small write. So it is skipped while small
// writes follow each other closely and the loop has nobody else to answer meanwhile.

import { KIB } from "../base/bytes.ts";

const SMALL_BYTES = 16 * KIB;
const CLOSE_MS = 0.5;
const QUICK_MS = 1;
const STALL_MS = 50;
/** How many quick and lonely writes it takes to block again, after one that was not and after a stall. */
const PROOF = 8;
const PROOF_AFTER_STALL = 10_000;
/** A blocked loop cannot see who waits for it, so one write in so many lets it look. */
const WRITES_PER_LOOK = 32;

export class WritePace {
  #proofDue = PROOF;
  #lastEnd = Number.NEGATIVE_INFINITY;
  #writes = 0;

  mayBlock(bytes: number, now: number): boolean {
    const isLook = this.#writes % WRITES_PER_LOOK === 0;
    return this.#proofDue === 0 && !isLook && bytes <= SMALL_BYTES && now - this.#lastEnd < CLOSE_MS;
  }

  /** `hadCompany` says that the loop answered someone during the write. */
  record(bytes: number, start: number, end: number, hadCompany: boolean): void {
    this.#lastEnd = end;
    if (bytes > SMALL_BYTES) return;
    this.#writes++;
    const tookMs = end - start;
    const due = tookMs >= STALL_MS ? PROOF_AFTER_STALL : tookMs >= QUICK_MS || hadCompany ? PROOF : 0;
    this.#proofDue = Math.max(due, this.#proofDue - 1);
  }
}
