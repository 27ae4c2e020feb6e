// When each of a rising series of numbers was issued, such as a queue's sequences, in a few hundred marks at most.
// Invariant: an answer is early by no more than RESOLUTION_MS or a tenth of its age, whichever is more.

import { lastAtOrBefore } from "../base/search.ts";

const RESOLUTION_MS = 250;
const PARTS_OF_AGE = 10;
const FEWEST_BEFORE_THINNING = 32;

export interface Mark {
  readonly number: number;
  readonly time: number;
}

const numberOf = (mark: Mark): number => mark.number;

export class Timeline {
  #marks: Mark[] = [];
  /** Of the last mark, in steps of RESOLUTION_MS. V8 would keep the time itself in an object apart. */
  #lastStep: number | undefined;
  #thinAt = FEWEST_BEFORE_THINNING;

  /** `isOnly` says that nobody will ask about any earlier number. */
  note(number: number, now: number, isOnly: boolean): void {
    const step = (now / RESOLUTION_MS) | 0;
    if (step === this.#lastStep) return;
    this.#lastStep = step;
    this.#mark(number, now, isOnly);
  }

  /** Undefined for a number from before the first that was noted. */
  timeOf(number: number): number | undefined {
    return this.#marks[lastAtOrBefore(this.#marks, number, numberOf)]?.time;
  }

  /** The marks that speak of this number and later ones. */
  marksFrom(number: number): Mark[] {
    return this.#marks.slice(Math.max(0, lastAtOrBefore(this.#marks, number, numberOf)));
  }

  /** Takes the marks of an earlier run for the numbers below `end`. The rest count from now. */
  restore(marks: readonly Mark[], end: number, now: number): void {
    this.#marks = [...marks.filter(({ number }) => number < end), { number: end, time: now }];
  }

  #mark(number: number, time: number, isOnly: boolean): void {
    // A number that has wrapped around starts the series again.
    if (isOnly || number < (this.#marks.at(-1)?.number ?? 0)) this.#marks = [];
    if (this.#marks.push({ number, time }) >= this.#thinAt) this.#thin(time);
  }

  #thin(now: number): void {
    const kept: Mark[] = [];
    for (const [i, mark] of this.#marks.entries()) {
      const [before, after] = [kept.at(-1), this.#marks[i + 1]];
      const isSpare = before && after && after.time - before.time <= (now - after.time) / PARTS_OF_AGE;
      if (!isSpare) kept.push(mark);
    }
    this.#marks = kept;
    this.#thinAt = kept.length + FEWEST_BEFORE_THINNING;
  }
}
