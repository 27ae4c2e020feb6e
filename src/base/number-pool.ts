// Hands out small whole numbers, reusing those that come back.

export class NumberPool {
  #next: number;
  readonly #free: number[] = [];

  constructor(first = 0) {
    this.#next = first;
  }

  take(): number {
    return this.#free.pop() ?? this.#next++;
  }

  giveBack(number: number): void {
    this.#free.push(number);
  }
}
