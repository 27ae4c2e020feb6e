// Seeded randomness, so that a failing run can be replayed.

import { createHash } from "node:crypto";

export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = createHash("sha256").update(String(seed)).digest().readInt32BE() || 1;
  }

  /** From 0 up to, but not including, `bound`. */
  below(bound: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * bound);
  }

  chance(probability: number): boolean {
    return this.below(1_000_000) < probability * 1_000_000;
  }

  between(low: number, high: number): number {
    return low + this.below(high - low + 1);
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }
}
