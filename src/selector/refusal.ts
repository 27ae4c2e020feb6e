// The error for a selector that cannot be compiled.

import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";

const EXCERPT_LENGTH = 20;

/** `at` is an index into the selector's text, and `problem` gives cause and remedy. */
export function refusal(text: string, at: number, problem: string): WaybillError {
  const position = [...text.slice(0, at)].length + 1;
  const near = at < text.length ? `near ${quote(text.slice(at, at + EXCERPT_LENGTH))}` : "its end";
  return new WaybillError(
    "SELECTOR_INVALID",
    `The selector is not valid at position ${position}, ${near}: ${problem}.`,
  );
}
