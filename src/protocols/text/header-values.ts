// Reads headers that must hold a number or a truth value, and says what is wrong with one that does not.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { ABSENT, type HeaderList, parseDigits, Word } from "./header-list.ts";

export const TRUE = new Word("true");
export const FALSE = new Word("false");

export function badValue(headers: HeaderList, index: number, form: string): WaybillError {
  const message = `The header ${quote(headers.name(index))} is ${quote(headers.value(index))}. Make it ${form}.`;
  return new WaybillError("PROTOCOL_VIOLATION", message);
}

/** NaN if the value is not a whole number. */
export function digitsAt(headers: HeaderList, index: number): number {
  return parseDigits(headers.bytes, headers.valueStart(index), headers.valueEnd(index));
}

export function wholeNumberAt(headers: HeaderList, index: number, most = Number.MAX_SAFE_INTEGER): number {
  let number = digitsAt(headers, index);
  if (Number.isNaN(number) && /^\s*\d+\s*$/.test(headers.value(index))) {
    // Padded, or so large that it can only mean "never" or "no limit".
    number = Math.min(Number(headers.value(index)), Number.MAX_SAFE_INTEGER);
  }
  if (number <= most) return number;
  throw badValue(headers, index, `a whole number${most < Number.MAX_SAFE_INTEGER ? ` from 0 to ${most}` : ""}`);
}

export function booleanAt(headers: HeaderList, index: number, whenAbsent: boolean): boolean {
  if (index === ABSENT) return whenAbsent;
  if (headers.valueIs(index, TRUE.bytes)) return true;
  if (headers.valueIs(index, FALSE.bytes)) return false;
  // Python writes "True".
  const text = headers.value(index).trim().toLowerCase();
  if (text !== TRUE.text && text !== FALSE.text) throw badValue(headers, index, "true or false");
  return text === TRUE.text;
}
