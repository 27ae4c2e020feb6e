// A binary heap of numbers. Each has a rank, which orders it first; equal ranks go by the number itself.
// It grows by blocks, since copying one array of a million entries would stall the broker.

const BLOCK_BITS = 12;
const IN_BLOCK = 2 ** BLOCK_BITS - 1;

export class MinHeap {
  size = 0;
  /** Rank and item, side by side. */
  #blocks: number[][] = [];

  /** The smallest. The heap must not be empty. */
  get top(): number {
    return this.#item(0);
  }

  get topRank(): number {
    return this.#rank(0);
  }

  push(item: number, rank = 0): void {
    let at = this.size++;
    if (at >> BLOCK_BITS === this.#blocks.length) this.#blocks.push([]);
    for (let parent = (at - 1) >> 1; at > 0 && !this.#precedes(parent, rank, item); parent = (at - 1) >> 1) {
      this.#put(at, this.#rank(parent), this.#item(parent));
      at = parent;
    }
    this.#put(at, rank, item);
  }

  pop(): void {
    const size = --this.size;
    const rank = this.#rank(size);
    const item = this.#item(size);
    if (size > 0 && (size & IN_BLOCK) === 0) this.#blocks.pop();
    let at = 0;
    for (let child = 1; child < size; child = 2 * at + 1) {
      if (child + 1 < size && this.#precedes(child + 1, this.#rank(child), this.#item(child))) child++;
      if (!this.#precedes(child, rank, item)) break;
      this.#put(at, this.#rank(child), this.#item(child));
      at = child;
    }
    this.#put(at, rank, item);
  }

  keepOnly(wanted: (item: number) => boolean): void {
    const kept = new MinHeap();
    for (let at = 0; at < this.size; at++) if (wanted(this.#item(at))) kept.push(this.#item(at), this.#rank(at));
    this.size = kept.size;
    this.#blocks = kept.#blocks;
  }

  #rank(at: number): number {
    return this.#blocks[at >> BLOCK_BITS]![2 * (at & IN_BLOCK)]!;
  }

  #item(at: number): number {
    return this.#blocks[at >> BLOCK_BITS]![2 * (at & IN_BLOCK) + 1]!;
  }

  #precedes(at: number, rank: number, item: number): boolean {
    const own = this.#rank(at);
    return own < rank || (own === rank && this.#item(at) < item);
  }

  #put(at: number, rank: number, item: number): void {
    const block = this.#blocks[at >> BLOCK_BITS]!;
    block[2 * (at & IN_BLOCK)] = rank;
    block[2 * (at & IN_BLOCK) + 1] = item;
  }
}
