// A map for 32-bit keys that are issued in order and mostly retired in order, such as delivery ids.
// Recent keys sit in a ring; one that outstays its slot moves to a Map, so memory follows the entries held.

const SMALLEST_RING = 8;
const LARGEST_IDLE_RING = 8192;

// The three parts of a slot lie side by side, so that they come into the cache together.
const KEY = 0;
const OWNER = 1;
const VALUE = 2;
const SLOT = 3;

/** Each entry is an owner and a number, which together cost no allocation. */
export class SlidingMap<Owner extends object> {
  size = 0;
  /** The number of the entry that `get` or `take` last found. */
  value = 0;
  #ring: unknown[] = [];
  #mask = -1;
  #stragglers: Map<number, { owner: Owner; value: number }> | undefined;

  add(key: number, owner: Owner, value: number): void {
    if (this.size * 2 > this.#mask) this.#resize(Math.max(SMALLEST_RING, (this.#mask + 1) * 2));
    this.size++;
    this.#place(key | 0, owner, value);
  }

  get(key: number): Owner | undefined {
    if (this.size === 0) return undefined;
    const ring = this.#ring;
    const at = (key & this.#mask) * SLOT;
    if (ring[at + KEY] === (key | 0)) {
      this.value = ring[at + VALUE] as number;
      return ring[at + OWNER] as Owner;
    }
    const straggler = this.#stragglers?.get(key | 0);
    if (straggler !== undefined) this.value = straggler.value;
    return straggler?.owner;
  }

  take(key: number): Owner | undefined {
    const owner = this.get(key);
    if (owner === undefined) return undefined;
    const ring = this.#ring;
    const at = (key & this.#mask) * SLOT;
    if (ring[at + KEY] === (key | 0)) ring[at + KEY] = ring[at + OWNER] = undefined;
    else this.#stragglers!.delete(key | 0);
    if (--this.size === 0 && this.#mask >= LARGEST_IDLE_RING) this.#resize(SMALLEST_RING);
    return owner;
  }

  /** The keys held, oldest first, given the next key that will be issued. */
  keys(nextKey: number): number[] {
    const ages = new Uint32Array(this.size);
    let count = 0;
    this.#forEach((key) => {
      ages[count++] = key - nextKey;
    });
    return Array.from(ages.sort(), (age) => (age + nextKey) >>> 0);
  }

  /** The first of `keys`, without sorting them. */
  oldestKey(nextKey: number): number | undefined {
    let least = Number.POSITIVE_INFINITY;
    this.#forEach((key) => {
      least = Math.min(least, (key - nextKey) >>> 0);
    });
    return this.size === 0 ? undefined : (least + nextKey) >>> 0;
  }

  hasValue(wanted: number): boolean {
    let found = false;
    this.#forEach((_key, _owner, value) => {
      found ||= value === wanted;
    });
    return found;
  }

  #forEach(visit: Visit<Owner>): void {
    for (const [key, { owner, value }] of this.#stragglers ?? []) visit(key, owner, value);
    if (this.size > 0) forEachIn(this.#ring, visit);
  }

  #place(key: number, owner: Owner, value: number): void {
    const ring = this.#ring;
    const at = (key & this.#mask) * SLOT;
    const earlier = ring[at + KEY] as number | undefined;
    if (earlier !== undefined) {
      this.#stragglers ??= new Map();
      this.#stragglers.set(earlier, { owner: ring[at + OWNER] as Owner, value: ring[at + VALUE] as number });
    }
    ring[at + KEY] = key;
    ring[at + OWNER] = owner;
    ring[at + VALUE] = value;
  }

  #resize(slots: number): void {
    const before = this.#ring;
    this.#ring = new Array(slots * SLOT).fill(undefined);
    this.#mask = slots - 1;
    forEachIn<Owner>(before, (key, owner, value) => this.#place(key, owner, value));
  }
}

type Visit<Owner> = (key: number, owner: Owner, value: number) => void;

function forEachIn<Owner>(ring: readonly unknown[], visit: Visit<Owner>): void {
  for (let at = 0; at < ring.length; at += SLOT) {
    if (ring[at + KEY] !== undefined)
      visit(ring[at + KEY] as number, ring[at + OWNER] as Owner, ring[at + VALUE] as number);
  }
}
