// Java's number literals, with every integer 64 bits wide.

import { Kind, Operand } from "./operand.ts";

const DIGITS = String.raw`\d(?:[\d_]*\d)?`;
const HEX = String.raw`[\da-f](?:[\da-f_]*[\da-f])?`;
const mantissa = (digits: string) => String.raw`(?:${digits}(?:\.(?:${digits})?)?|\.${digits})`;

/** Matches at its `lastIndex`, and ignores letter case. */
export const NUMBER = new RegExp(
  `0x${mantissa(HEX)}p[+-]?${DIGITS}[fd]?|(?:0x${HEX}|0b${DIGITS}|${DIGITS})l|0x${HEX}|0b${DIGITS}|` +
    `${mantissa(DIGITS)}(?:e[+-]?${DIGITS})?[fd]?`,
  "iy",
);

const SHORT_DECIMAL = /^[1-9]\d{0,14}$/;
const INTEGER = /^(0x[\da-f]+|0b\d+|\d+)l?$/;
const HEX_FRACTION = /^0x([\da-f]*)\.?([\da-f]*)p(.*)$/;

/** The value of what NUMBER matched, or the problem with it. The least integer is in range only with its minus. */
export function readNumber(written: string, isNegated: boolean): Operand | string {
  if (SHORT_DECIMAL.test(written)) return new Operand().set(Kind.EXACT, Number(written));
  const text = written.toLowerCase().replaceAll("_", "");
  const digits = INTEGER.exec(text)?.[1];
  return digits === undefined ? readApproximate(text) : readExact(digits, isNegated);
}

function readExact(digits: string, isNegated: boolean): Operand | string {
  if (/^0b.*[2-9]/.test(digits)) return "a binary number has only the digits 0 and 1. Remove the 0b";
  if (/^0\d*[89]/.test(digits)) return "a leading 0 makes a number octal, without 8 or 9. Remove the 0";
  const value = BigInt(digits.replace(/^0(?=\d)/, "0o"));
  // In any base but ten the top bit is the sign.
  const most = digits.startsWith("0") ? 2n ** 64n - 1n : 2n ** 63n - (isNegated ? 0n : 1n);
  if (value > most) return "this integer does not fit in 64 bits. Add .0 to make it approximate";
  return new Operand().setInteger(BigInt.asIntN(64, value));
}

function readApproximate(text: string): Operand | string {
  const unsuffixed = text.replace(/[fd]$/, "");
  const [, whole, fraction = "", exponent] = HEX_FRACTION.exec(unsuffixed) ?? [];
  const double =
    whole === undefined
      ? Number(unsuffixed)
      : (Number(`0x${whole}${fraction}`) / 16 ** fraction.length) * 2 ** Number(exponent);
  const value = text.endsWith("f") ? Math.fround(double) : double;
  return Number.isFinite(value)
    ? new Operand().set(Kind.DOUBLE, value)
    : "this number is too large. Lower its exponent";
}
