// A map for 32-bit keys that are issued in order and mostly retired in order, such as delivery ids.
// Recent keys sit in a ring; one that outstays its slot moves to a Map, so memory follows the entries held.

const SMALLEST_RING = 8;
const LARGEST_IDLE_RING = 8192;

/** Each entry is an owner and a number, which together cost no allocation. */
export class SlidingMap<Owner extends object> {
  size = 0;
  /** The number of the entry that `get` or `take` last found. */
  value = 0;
  #keys: number[] = [];
  #values: number[] = [];
  #owners: (Owner | undefined)[] = [];
  #mask = -1;
  #stragglers: Map<number, { owner: Owner; value: number }> | undefined;

  add(key: number, owner: Owner, value: number): void {
    if (this.size * 2 > this.#mask) this.#resize(Math.max(SMALLEST_RING, this.#owners.length * 2));
    this.size++;
    this.#place(key | 0, owner, value);
  }

  get(key: number): Owner | undefined {
    const slot = key & this.#mask;
    if (this.size === 0) return undefined;
    const owner = this.#owners[slot];
    if (owner !== undefined && this.#keys[slot] === (key | 0)) {
      this.value = this.#values[slot]!;
      return owner;
    }
    const straggler = this.#stragglers?.get(key | 0);
    if (straggler !== undefined) this.value = straggler.value;
    return straggler?.owner;
  }

  take(key: number): Owner | undefined {
    const owner = this.get(key);
    if (owner === undefined) return undefined;
    const slot = key & this.#mask;
    if (this.#owners[slot] !== undefined && this.#keys[slot] === (key | 0)) this.#owners[slot] = undefined;
    else this.#stragglers!.delete(key | 0);
    if (--this.size === 0 && this.#mask >= LARGEST_IDLE_RING) this.#resize(SMALLEST_RING);
    return owner;
  }

  /** The keys held, oldest first, given the next key that will be issued. */
  keys(nextKey: number): number[] {
    const ages = new Uint32Array(this.size);
    let count = 0;
    for (const key of this.#stragglers?.keys() ?? []) ages[count++] = key - nextKey;
    for (let slot = 0; count < ages.length; slot++) {
      if (this.#owners[slot] !== undefined) ages[count++] = this.#keys[slot]! - nextKey;
    }
    return Array.from(ages.sort(), (age) => (age + nextKey) >>> 0);
  }

  /** The first of `keys`, without sorting them. */
  oldestKey(nextKey: number): number | undefined {
    let least = Number.POSITIVE_INFINITY;
    for (const key of this.#stragglers?.keys() ?? []) least = Math.min(least, (key - nextKey) >>> 0);
    for (let slot = 0; slot < this.#owners.length; slot++) {
      if (this.#owners[slot] !== undefined) least = Math.min(least, (this.#keys[slot]! - nextKey) >>> 0);
    }
    return this.size === 0 ? undefined : (least + nextKey) >>> 0;
  }

  hasValue(value: number): boolean {
    for (const straggler of this.#stragglers?.values() ?? []) if (straggler.value === value) return true;
    return this.#values.some((held, slot) => held === value && this.#owners[slot] !== undefined);
  }

  #place(key: number, owner: Owner, value: number): void {
    const slot = key & this.#mask;
    const earlier = this.#owners[slot];
    if (earlier !== undefined) {
      this.#stragglers ??= new Map();
      this.#stragglers.set(this.#keys[slot]!, { owner: earlier, value: this.#values[slot]! });
    }
    this.#keys[slot] = key;
    this.#values[slot] = value;
    this.#owners[slot] = owner;
  }

  #resize(slots: number): void {
    const keys = this.#keys;
    const values = this.#values;
    const owners = this.#owners;
    this.#keys = new Array<number>(slots).fill(0);
    this.#values = new Array<number>(slots).fill(0);
    this.#owners = new Array<Owner | undefined>(slots).fill(undefined);
    this.#mask = slots - 1;
    owners.forEach((owner, slot) => {
      if (owner !== undefined) this.#place(keys[slot]!, owner, values[slot]!);
    });
  }
}
