// A binary heap of numbers. Each has a rank, which orders it first; equal ranks go by the number itself.

export class MinHeap {
  #ranks: number[] = [];
  #items: number[] = [];

  get size(): number {
    return this.#items.length;
  }

  /** The smallest. The heap must not be empty. */
  get top(): number {
    return this.#items[0]!;
  }

  get topRank(): number {
    return this.#ranks[0]!;
  }

  push(item: number, rank = 0): void {
    let at = this.#items.length;
    for (let parent = (at - 1) >> 1; at > 0 && !this.#precedes(parent, rank, item); parent = (at - 1) >> 1) {
      this.#put(at, this.#ranks[parent]!, this.#items[parent]!);
      at = parent;
    }
    this.#put(at, rank, item);
  }

  pop(): void {
    const ranks = this.#ranks;
    const items = this.#items;
    const rank = ranks.pop()!;
    const item = items.pop()!;
    if (items.length === 0) return;
    let at = 0;
    for (let child = 1; child < items.length; child = 2 * at + 1) {
      if (child + 1 < items.length && this.#precedes(child + 1, ranks[child]!, items[child]!)) child++;
      if (!this.#precedes(child, rank, item)) break;
      this.#put(at, ranks[child]!, items[child]!);
      at = child;
    }
    this.#put(at, rank, item);
  }

  keepOnly(wanted: (item: number) => boolean): void {
    const ranks = this.#ranks;
    const items = this.#items;
    this.#ranks = [];
    this.#items = [];
    for (const [i, item] of items.entries()) if (wanted(item)) this.push(item, ranks[i]);
  }

  #precedes(at: number, rank: number, item: number): boolean {
    const own = this.#ranks[at]!;
    return own < rank || (own === rank && this.#items[at]! < item);
  }

  #put(at: number, rank: number, item: number): void {
    this.#ranks[at] = rank;
    this.#items[at] = item;
  }
}
