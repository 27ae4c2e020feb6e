// Finds a message's application properties by name, after one pass over them and without decoding any.

import { Reader } from "../amqp/reader.ts";
import { type Envelope, enterMap } from "../message/envelope.ts";

export const ABSENT = -1;

// Unknown to senders, so that they cannot choose names that collide. No result depends on it.
const SEED = (Math.random() * 2 ** 30) | 0;
// An entry is where its key starts, where its value starts, and the entry before it in its bucket.
const ENTRY_SIZE = 3;

const reader = new Reader();

/** Thirty bits, which the engine keeps unboxed. */
export function hashOf(bytes: Uint8Array, start: number, end: number): number {
  let hash = SEED;
  for (let at = start; at < end; at++) {
    hash = Math.imul(hash ^ bytes[at]!, 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return hash >>> 2;
}

export class PropertyIndex {
  #buckets = new Int32Array(16);
  #entries = new Int32Array(16 * ENTRY_SIZE);
  #mask = 0;

  /** The envelope has checked the section, and that each key is text. */
  build({ bytes, applicationStart, bodyStart }: Envelope): void {
    let count = 0;
    if (applicationStart < bodyStart) {
      reader.reset(bytes, applicationStart, bodyStart).descriptor();
      count = enterMap(reader) / 2;
    }
    this.#clear(count);
    const buckets = this.#buckets;
    const entries = this.#entries;
    for (let entry = 0; entry < count * ENTRY_SIZE; entry += ENTRY_SIZE) {
      const keyStart = reader.take(reader.size(reader.byte()));
      const bucket = hashOf(bytes, keyStart, reader.position) & this.#mask;
      entries[entry] = keyStart;
      entries[entry + 1] = reader.position;
      // A later entry comes first in its bucket, so of two with one key the last counts, as it does for clients.
      entries[entry + 2] = buckets[bucket]!;
      buckets[bucket] = entry;
      reader.skip();
    }
  }

  /** Where in the message's bytes the value starts, or ABSENT. */
  find(bytes: Uint8Array, key: Uint8Array, hash: number): number {
    const entries = this.#entries;
    for (let entry = this.#buckets[hash & this.#mask]!; entry !== ABSENT; entry = entries[entry + 2]!) {
      const keyStart = entries[entry]!;
      const valueStart = entries[entry + 1]!;
      if (valueStart - keyStart !== key.length) continue;
      let alike = 0;
      while (alike < key.length && bytes[keyStart + alike] === key[alike]) alike++;
      if (alike === key.length) return valueStart;
    }
    return ABSENT;
  }

  #clear(count: number): void {
    const size = 1 << (32 - Math.clz32(count));
    if (size > this.#buckets.length) {
      this.#buckets = new Int32Array(size);
      this.#entries = new Int32Array(size * ENTRY_SIZE);
    }
    this.#mask = size - 1;
    for (let bucket = 0; bucket < size; bucket++) this.#buckets[bucket] = ABSENT;
  }
}
