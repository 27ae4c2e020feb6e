// Spells out the command line that runs an operation.

import { shellWord } from "../../base/shell-word.ts";
import { type OperationName, operations } from "./index.ts";

export function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

/** The words after `waybill`. `more` are further options, ready for a shell. */
export function commandLineOf(name: OperationName, input: object, more: readonly string[] = []): string {
  const { positional } = operations[name];
  const entries = new Map(Object.entries(input).filter(([, value]) => value !== undefined));
  const places = positional.flatMap((key) => (entries.has(key) ? wordsOf(entries.get(key)) : []));
  const flags = [...entries]
    .filter(([key]) => !positional.includes(key))
    .flatMap(([key, value]) =>
      value === true ? [flagOf(key)] : wordsOf(value).flatMap((word) => [flagOf(key), shellWord(word)]),
    );
  const looksLikeFlag = places.some((word) => word.startsWith("-"));
  const rest = places.map(shellWord);
  const words = looksLikeFlag ? [...flags, ...more, "--", ...rest] : [...rest, ...flags, ...more];
  return [...name.split("."), ...words].join(" ");
}

function wordsOf(value: unknown): string[] {
  if (Array.isArray(value)) return value.map(String);
  return value instanceof Object ? Object.entries(value).map(([key, item]) => `${key}=${item}`) : [String(value)];
}
