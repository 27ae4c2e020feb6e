// A first-in, first-out queue on a ring.

const SMALLEST_RING = 4;

export class Fifo<T> {
  size = 0;
  #ring = new Array<T | undefined>(SMALLEST_RING).fill(undefined);
  #head = 0;

  get first(): T | undefined {
    return this.#ring[this.#head];
  }

  push(item: T): void {
    if (this.size === this.#ring.length) this.#resize(this.size * 2);
    this.#ring[(this.#head + this.size++) & (this.#ring.length - 1)] = item;
  }

  shift(): T | undefined {
    const item = this.first;
    if (this.size === 0) return undefined;
    this.#ring[this.#head] = undefined;
    this.#head = (this.#head + 1) & (this.#ring.length - 1);
    if (--this.size === 0 && this.#ring.length > 1024) this.#resize(SMALLEST_RING);
    return item;
  }

  keepOnly(isKept: (item: T) => boolean): void {
    for (let left = this.size; left > 0; left--) {
      const next = this.shift() as T;
      if (isKept(next)) this.push(next);
    }
  }

  toArray(): T[] {
    return Array.from({ length: this.size }, (_, i) => this.#ring[(this.#head + i) % this.#ring.length]!);
  }

  #resize(slots: number): void {
    const ring = this.#ring;
    this.#ring = Array.from({ length: slots }, (_, i) =>
      i < this.size ? ring[(this.#head + i) % ring.length] : undefined,
    );
    this.#head = 0;
  }
}
