// What clients or queues that have gone were called, for as long as the history may speak of them.

const MOST_NAMES = 10_000;

/** The numbers of the oldest event that is kept, and of the next. */
interface Span {
  readonly start: number;
  readonly end: number;
}

export class FormerNames {
  readonly #history: Span;
  /** Oldest first. All events that speak of one are before its `end`. */
  readonly #names = new Map<number, { readonly name: string; readonly end: number }>();

  constructor(history: Span) {
    this.#history = history;
  }

  get(key: number): string | undefined {
    return this.#names.get(key)?.name;
  }

  add(key: number, name: string): void {
    const names = this.#names;
    names.set(key, { name, end: this.#history.end });
    for (const [oldest, { end }] of names) {
      if (end > this.#history.start && names.size <= MOST_NAMES) return;
      names.delete(oldest);
    }
  }
}
