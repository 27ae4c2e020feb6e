// Makes a new input from known ones: by whole parts, by a part's structure, or by its bytes.

import { KIB } from "../../src/base/bytes.ts";
import type { Random } from "../simulation/random.ts";
import type { Harness, Input } from "./harness.ts";

const MOST_PARTS = 400;
const MOST_BYTES = 600 * KIB;

export const EDGES = [
  0,
  1,
  2,
  3,
  4,
  8,
  100,
  127,
  128,
  255,
  256,
  512,
  32_767,
  65_535,
  65_536,
  2 ** 31 - 1,
  2 ** 31,
  -2,
  -1,
];
export const ODD_TEXTS = [
  "",
  " ",
  "\0",
  "\n",
  "\r\n",
  "\\",
  ":",
  "é",
  "😀",
  "\ufeff",
  "__proto__",
  "constructor",
  "*",
  ">",
];

export function anyNumber(random: Random): number {
  return random.chance(0.5) ? random.pick(EDGES) : random.chance(0.7) ? random.below(32) : random.below(2 ** 32);
}

export function changedText(text: string, words: readonly string[], random: Random): string {
  const word = random.pick(random.chance(0.25) ? ODD_TEXTS : words);
  if (random.chance(0.02)) return (word || "x").repeat(random.pick([50, 300, 5000, 70_000])).slice(0, 70_000);
  return random.chance(0.7) ? word : random.pick([text + word, word + text, text.slice(0, random.below(text.length))]);
}

export function changedBytes(part: Buffer, words: readonly string[], random: Random): Buffer {
  const bytes = Buffer.from(part);
  const at = random.below(bytes.length);
  const span = bytes.subarray(at, at + 1 + random.below(random.pick([2, 8, 64])));
  const spliced = (added: Buffer, removed: number) =>
    Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
  const overwritten = (added: Buffer) => spliced(added, added.length).subarray(0, bytes.length);
  const integer = Buffer.alloc(4);
  integer.writeInt32BE(anyNumber(random) | 0);
  const word = Buffer.from(changedText("", words, random));
  return random.pick([
    () => overwritten(Buffer.of(bytes[at] ^ (1 << random.below(8)))),
    () => overwritten(Buffer.of(bytes[at] + random.between(-4, 4))),
    () => overwritten(Buffer.of(random.below(256))),
    () => overwritten(integer.subarray(random.pick([0, 0, 2, 3]))),
    () => overwritten(random.chance(0.5) ? integer.reverse() : Buffer.alloc(span.length)),
    () => overwritten(word),
    () => overwritten(part.subarray(random.below(part.length)).subarray(0, span.length)),
    () => spliced(random.chance(0.5) ? word : Buffer.of(random.below(256)), 0),
    () => spliced(Buffer.alloc(0), random.chance(0.8) ? span.length : bytes.length),
    () => spliced(Buffer.alloc(span.length * (random.chance(0.9) ? 1 : random.pick([120, 2000])), span), 0),
  ])();
}

function changedPart(part: Buffer, { reshape, repair, words = ODD_TEXTS }: Harness, random: Random): Buffer {
  if (reshape !== undefined && random.chance(0.7)) {
    try {
      return reshape(part, random);
    } catch {
      // It has no structure left to follow.
    }
  }
  const changed = changedBytes(part, words, random);
  return repair !== undefined && random.chance(0.9) ? repair(changed) : changed;
}

/** A large input takes longer, so it is chosen that much less often. */
function pickSmall(corpus: readonly Input[], random: Random): Input {
  for (;;) {
    const input = random.pick(corpus);
    if (random.chance((2 * KIB) / sizeOf(input))) return input;
  }
}

export function mutate(corpus: readonly Input[], harness: Harness, random: Random): Input {
  const parts = [...pickSmall(corpus, random)];
  for (let left = random.pick([1, 1, 1, 2, 2, 4, 8]); left > 0; left--) {
    // Later parts more often, since a spoilt login hides all that follows it.
    const at = Math.max(random.below(parts.length), random.chance(0.6) ? random.below(parts.length) : 0);
    const donor = pickSmall(corpus, random);
    const from = random.below(donor.length);
    if (parts.length > 0 && random.chance(0.72)) parts[at] = changedPart(parts[at], harness, random);
    else
      random.pick([
        () => parts.splice(at, random.pick([1, 1, 3])),
        () => parts.splice(at, 0, ...donor.slice(from, from + random.pick([1, 1, 2, 8]))),
        () => parts.splice(at, 1, ...donor.slice(from, from + 1)),
        () => parts.splice(at, 0, ...parts.splice(random.below(parts.length), 1)),
        () =>
          parts.splice(
            at,
            0,
            ...Array(random.pick([1, 1, 2, 40]))
              .fill(parts.slice(at, at + 1))
              .flat(),
          ),
        () => parts.splice(at, 0, Buffer.concat(parts.splice(at, random.pick([2, 3, 20])))),
        () => parts.splice(at, 0, Buffer.alloc(0)),
      ])();
  }
  return parts.length > MOST_PARTS || sizeOf(parts) > MOST_BYTES ? mutate(corpus, harness, random) : parts;
}

export function sizeOf(input: Input): number {
  return input.reduce((sum, part) => sum + part.length, 0);
}
