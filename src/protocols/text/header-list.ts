// Text headers as UTF-8 in one buffer, so that passing a message on makes no strings.

import { ByteBuffer } from "../../base/byte-buffer.ts";

export const ABSENT = -1;
export const MAX_HEADERS = 1000;

const ZERO = 0x30;
/** Fewer than any number that a double would round. */
const MOST_DIGITS = 15;

/** Text that is compared or written often, prepared once. */
export class Word {
  readonly text: string;
  readonly bytes: Buffer;
  readonly hash: number;

  constructor(text: string) {
    this.text = text;
    this.bytes = Buffer.from(text);
    this.hash = hashOf(this.bytes, 0, this.bytes.length);
  }
}

export function hashOf(bytes: Uint8Array, start: number, end: number): number {
  let hash = end - start;
  for (let i = start; i < end; i++) hash = (Math.imul(hash, 31) + bytes[i]!) & 0x3fffffff;
  return hash;
}

export function matches(bytes: Uint8Array, start: number, end: number, wanted: Uint8Array): boolean {
  if (end - start !== wanted.length) return false;
  for (let i = wanted.length - 1; i >= 0; i--) if (bytes[start + i] !== wanted[i]) return false;
  return true;
}

/** NaN unless the bytes are all digits. */
export function parseDigits(bytes: Uint8Array, start: number, end: number): number {
  let number = start === end || end - start > MOST_DIGITS ? Number.NaN : 0;
  for (let i = start; i < end; i++) {
    const digit = bytes[i]! - ZERO;
    if (digit < 0 || digit > 9) return Number.NaN;
    number = number * 10 + digit;
  }
  return number;
}

export function appendDigits(out: ByteBuffer, number: number): void {
  if (number > 0x7fffffff) {
    // Division is quick only on small integers.
    const high = Math.floor(number / 1e9);
    appendDigits(out, high);
    appendPadded(out, number - high * 1e9, 9);
    return;
  }
  let width = 1;
  for (let limit = 10; limit <= number; limit *= 10) width++;
  appendPadded(out, number, width);
}

function appendPadded(out: ByteBuffer, number: number, width: number): void {
  const bytes = out.reserve(width);
  for (let i = out.length + width - 1, left = number | 0; i >= out.length; i--) {
    const tens = (left / 10) | 0;
    bytes[i] = ZERO + left - tens * 10;
    left = tens;
  }
  out.length += width;
}

/** To add a header: append its name, call `endName`, append its value, and call `endValue`. */
export class HeaderList extends ByteBuffer {
  count = 0;
  /** Where the first name starts, and then where each name and value ends. */
  readonly #bounds = [0];
  readonly #hashes: number[] = [];

  clear(): this {
    this.count = 0;
    this.length = 0;
    return this;
  }

  endName(hash = hashOf(this.bytes, this.nameStart(this.count), this.length)): void {
    this.#hashes[this.count] = hash;
    this.#bounds[2 * this.count + 1] = this.length;
  }

  endValue(): void {
    this.#bounds[2 * ++this.count] = this.length;
  }

  /** Starts a header with this name. */
  begin(name: Word): void {
    this.append(name.bytes);
    this.endName(name.hash);
  }

  appendText(text: string): void {
    this.length += this.reserve(3 * text.length).write(text, this.length);
  }

  add(name: Word, value: Word | string | number): void {
    this.begin(name);
    if (typeof value === "number") appendDigits(this, value);
    else if (typeof value === "string") this.appendText(value);
    else this.append(value.bytes);
    this.endValue();
  }

  nameStart(index: number): number {
    return this.#bounds[2 * index]!;
  }

  valueStart(index: number): number {
    return this.#bounds[2 * index + 1]!;
  }

  valueEnd(index: number): number {
    return this.#bounds[2 * index + 2]!;
  }

  hashAt(index: number): number {
    return this.#hashes[index]!;
  }

  /** The first with this name, which is the one that counts. */
  find(name: Word): number {
    for (let i = 0; i < this.count; i++) {
      if (this.#hashes[i] === name.hash && matches(this.bytes, this.nameStart(i), this.valueStart(i), name.bytes))
        return i;
    }
    return ABSENT;
  }

  isRepeat(index: number): boolean {
    const { bytes } = this;
    const hashes = this.#hashes;
    const start = this.nameStart(index);
    const length = this.valueStart(index) - start;
    for (let i = 0; i < index; i++) {
      const other = this.nameStart(i);
      if (hashes[i] !== hashes[index] || this.valueStart(i) - other !== length) continue;
      let same = 0;
      while (same < length && bytes[start + same] === bytes[other + same]) same++;
      if (same === length) return true;
    }
    return false;
  }

  valueIs(index: number, wanted: Uint8Array): boolean {
    return matches(this.bytes, this.valueStart(index), this.valueEnd(index), wanted);
  }

  valueStartsWith(index: number, prefix: Uint8Array): boolean {
    const start = this.valueStart(index);
    return matches(this.bytes, start, Math.min(start + prefix.length, this.valueEnd(index)), prefix);
  }

  name(index: number): string {
    return this.bytes.toString("utf8", this.nameStart(index), this.valueStart(index));
  }

  value(index: number): string {
    return this.bytes.toString("utf8", this.valueStart(index), this.valueEnd(index));
  }

  get(name: Word): string | undefined {
    const index = this.find(name);
    return index === ABSENT ? undefined : this.value(index);
  }
}
