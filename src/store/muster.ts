// Decides whether a write should wait a moment for the clients that the last one answered.
// A few clients that each await their confirm fall into two groups which take turns on the disk, so each waits for two
// writes. If they come back in less time than a write takes, it is quicker to wait for them and write once.

/** No timer is this short, so the event loop spins meanwhile. */
const LONGEST_WAIT_MS = 0.5;
/** More than these keep the processor busy during a write, and waiting would leave it idle then. */
const MOST_ANSWERS = 24;
const LARGEST_PENALTY = 256;

export class Muster {
  #expected = 0;
  #deadline = 0;
  /** Undefined unless it is waiting. */
  #lastLook: number | undefined;
  /** How many writes go without waiting after a wait in vain. Each such wait doubles it, and a good one halves it. */
  #penalty = 0;
  #writesToSkip = 0;

  /** `answers` are those that the write gave, and those that were asked for while it ran. */
  onWritten(answers: number, start: number, end: number): void {
    this.#expected = this.#writesToSkip > 0 || answers > MOST_ANSWERS ? 0 : answers;
    this.#writesToSkip = Math.max(0, this.#writesToSkip - 1);
    this.#deadline = end + Math.min(end - start, LONGEST_WAIT_MS);
    this.#lastLook = undefined;
  }

  /** Whether to look again in the next turn, instead of writing a batch with this many answers. */
  shouldWait(answers: number, now: number): boolean {
    const isComplete = answers >= this.#expected;
    // A clock that stands still would never reach the deadline.
    if (!isComplete && now < this.#deadline && now !== this.#lastLook) {
      this.#lastLook = now;
      return true;
    }
    if (this.#lastLook !== undefined) {
      this.#penalty = isComplete ? this.#penalty >> 1 : Math.min(2 * this.#penalty + 1, LARGEST_PENALTY);
      if (!isComplete) this.#writesToSkip = this.#penalty;
    }
    this.#expected = 0;
    return false;
  }
}
