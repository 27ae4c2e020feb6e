// Matches LIKE patterns without backtracking. A pattern is runs of fixed length with a % between each two:
// the first and the last are anchored, and taking each of the others as early as it occurs is never wrong.
// A character is a Unicode code point.

/** Bounds the work for each character of the text, at 32 steps. */
const LONGEST_INNER_RUN = 1024;
/** Up to here the engine's own search is faster, and its worst case is no worse. */
const LONGEST_NATIVE_SEARCH = 32;
const ANY = -1;
const NO_MATCH = -1;

/** Code points, with ANY for `_`. */
type Run = readonly number[];
/** Where the first occurrence at or after `from` ends. */
type Search = (text: string, from: number) => number;

export class LikePattern {
  readonly #head: Run;
  readonly #searches: readonly Search[];
  /** Undefined when there is no `%`. */
  readonly #tail: Run | undefined;

  constructor(pattern: string, escapeCharacter: string | undefined, refuse: (problem: string) => never) {
    const runs = splitRuns(pattern, escapeCharacter);
    this.#head = runs.shift()!;
    this.#tail = runs.pop();
    if (runs.some((run) => run.length > LONGEST_INNER_RUN)) {
      refuse(`this pattern has more than ${LONGEST_INNER_RUN} characters between two %. Shorten that part`);
    }
    this.#searches = runs.filter((run) => run.length > 0).map(searchFor);
  }

  matches(text: string): boolean {
    let at = matchAt(this.#head, text, 0);
    const tail = this.#tail;
    if (tail === undefined) return at === text.length;
    for (let i = 0; i < this.#searches.length && at !== NO_MATCH; i++) at = this.#searches[i]!(text, at);
    if (at === NO_MATCH) return false;
    let start = text.length;
    for (let i = 0; i < tail.length && start >= at; i++) start -= widthOf(text.codePointAt(start - 2) ?? 0);
    return start >= at && matchAt(tail, text, start) !== NO_MATCH;
  }
}

function splitRuns(pattern: string, escapeCharacter: string | undefined): Run[] {
  const characters = [...pattern];
  const runs: number[][] = [[]];
  for (let i = 0; i < characters.length; i++) {
    const character = characters[i]!;
    const next = characters[i + 1];
    const escapes = character === escapeCharacter && (next === "_" || next === "%" || next === escapeCharacter);
    if (escapes) runs.at(-1)!.push(characters[++i]!.codePointAt(0)!);
    else if (character === "%") runs.push([]);
    else runs.at(-1)!.push(character === "_" ? ANY : character.codePointAt(0)!);
  }
  return runs;
}

function widthOf(codePoint: number): number {
  return codePoint > 0xffff ? 2 : 1;
}

/** Where the run ends, if it starts at `start`. */
function matchAt(run: Run, text: string, start: number): number {
  let at = start;
  for (let i = 0; i < run.length; i++) {
    if (at >= text.length) return NO_MATCH;
    const codePoint = text.codePointAt(at)!;
    if (run[i] !== codePoint && run[i] !== ANY) return NO_MATCH;
    at += widthOf(codePoint);
  }
  return at;
}

function searchFor(run: Run): Search {
  if (run.length > LONGEST_NATIVE_SEARCH || run.includes(ANY)) return bitParallelSearch(run);
  const wanted = String.fromCodePoint(...run);
  return (text, from) => {
    const start = text.indexOf(wanted, from);
    return start < 0 ? NO_MATCH : start + wanted.length;
  };
}

/** Bit i is set while the text read so far ends with the first i + 1 characters of the run. */
const prefixesMatched = new Int32Array(LONGEST_INNER_RUN / 32);

/** The shift-and algorithm. */
function bitParallelSearch(run: Run): Search {
  const words = Math.ceil(run.length / 32);
  // Each row of `masks` has the places where one character may stand. The first is for any that the run lacks.
  const rowOf = new Map([...new Set([ANY, ...run])].map((codePoint, i) => [codePoint, i * words]));
  const masks = new Int32Array(rowOf.size * words);
  run.forEach((codePoint, i) => {
    masks[rowOf.get(codePoint)! + (i >> 5)]! |= 1 << (i & 31);
  });
  for (let i = words; i < masks.length; i++) masks[i]! |= masks[i % words]!;
  const lastBit = 1 << ((run.length - 1) & 31);

  return (text, from) => {
    for (let word = 0; word < words; word++) prefixesMatched[word] = 0;
    for (let at = from; at < text.length; ) {
      const codePoint = text.codePointAt(at)!;
      at += widthOf(codePoint);
      const row = rowOf.get(codePoint) ?? 0;
      for (let word = 0, carry = 1; word < words; word++) {
        const before = prefixesMatched[word]!;
        prefixesMatched[word] = ((before << 1) | carry) & masks[row + word]!;
        carry = before >>> 31;
      }
      if ((prefixesMatched[words - 1]! & lastBit) !== 0) return at;
    }
    return NO_MATCH;
  };
}
