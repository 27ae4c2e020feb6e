// A series' gaps as one bit for each number. On a member of a distributed destination most numbers are gaps, and
// listed one by one they would add tens of kilobytes to every batch.

import { NUMBERS_REMEMBERED } from "../amqp/extensions.ts";

const bits = Buffer.alloc(Math.ceil(NUMBERS_REMEMBERED / 8));

/** Bit `i` is set if `last - 1 - i` had no effect. Nobody asks about numbers before those. */
export function packGaps(last: number, gaps: readonly number[]): string {
  bits.fill(0);
  for (let at = 0; at < gaps.length; at += 2) {
    const end = Math.min(last - gaps[at]!, NUMBERS_REMEMBERED);
    for (let i = last - 1 - gaps[at + 1]!; i < end; i++) bits[i >> 3]! |= 1 << (i & 7);
  }
  return bits.toString("base64", 0, Math.ceil(Math.min(last - gaps[0]!, NUMBERS_REMEMBERED) / 8));
}

export function unpackGaps(last: number, packed: string): number[] {
  const stored = Buffer.from(packed, "base64");
  const gaps: number[] = [];
  for (let i = stored.length * 8 - 1; i >= 0; i--) {
    if ((stored[i >> 3]! & (1 << (i & 7))) === 0) continue;
    const number = last - 1 - i;
    if (gaps.at(-1) === number - 1) gaps[gaps.length - 1] = number;
    else gaps.push(number, number);
  }
  return gaps;
}
