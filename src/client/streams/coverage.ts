// Which of the numbers from 0 are covered, kept as the fewest runs.

import { lastAtOrBefore } from "../../base/search.ts";

/** From one number up to, but not including, another. Without an end, that is not known yet. */
export interface Range {
  readonly from: number;
  readonly to?: number | undefined;
}

export class Coverage {
  /** Where the whole ends, once that is known. */
  end: number | undefined;
  readonly #runs: { from: number; to: number }[] = [];

  get isComplete(): boolean {
    return this.end !== undefined && this.covers(0, this.end);
  }

  covers(from: number, to: number): boolean {
    return from === to || (this.#runs[this.#runAt(from)]?.to ?? 0) >= to;
  }

  add(from: number, to: number): void {
    if (from === to) return;
    const runs = this.#runs;
    const [before, last] = [this.#runAt(from), this.#runAt(to)];
    const first = before >= 0 && runs[before]!.to >= from ? before : before + 1;
    const run = { from: Math.min(from, runs[first]?.from ?? from), to: Math.max(to, runs[last]?.to ?? to) };
    runs.splice(first, last - first + 1, run);
  }

  gaps(): Range[] {
    const gaps: Range[] = [];
    let reach = 0;
    for (const { from, to } of this.#runs) {
      if (from > reach) gaps.push({ from: reach, to: from });
      reach = to;
    }
    if (this.end === undefined) gaps.push({ from: reach });
    else if (reach < this.end) gaps.push({ from: reach, to: this.end });
    return gaps;
  }

  #runAt(number: number): number {
    return lastAtOrBefore(this.#runs, number, (run) => run.from);
  }
}
