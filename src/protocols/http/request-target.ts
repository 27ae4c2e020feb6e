// Reads what a request asks for from its path and query: /VERB/SUBJECT?name=value.

import { quote } from "../../base/text.ts";
import { parseDuration } from "../../base/units.ts";
import { badRequest } from "./answers.ts";

export type Query = readonly (readonly [name: string, value: string])[];

export interface RequestTarget {
  readonly verb: string;
  readonly subject: string;
  readonly query: Query;
}

export function parseTarget(target: string): RequestTarget {
  const [path, query] = cut(target, "?");
  const [verb, subject] = cut(path.slice(1), "/");
  const pairs = query === "" ? [] : query.replaceAll("+", " ").split("&");
  return {
    verb,
    subject: decode(subject),
    query: pairs.filter(Boolean).map((pair) => cut(pair, "=").map(decode) as [string, string]),
  };
}

/** `queue/orders` in a path is the address `/queue/orders`. */
export function addressIn(subject: string): string {
  return subject.startsWith("queue/") || subject.startsWith("topic/") ? `/${subject}` : subject;
}

/** A misspelt option is refused, since a selector that is ignored would take the wrong messages. */
export function readOptions<Name extends string>(query: Query, known: readonly Name[]): Partial<Record<Name, string>> {
  const options: Partial<Record<Name, string>> = {};
  for (const [name, value] of query) {
    if (!known.includes(name as Name)) {
      const remedy = known.length === 0 ? "Leave it out" : `Use only ${known.join(", ")}`;
      throw badRequest(`This request has no option ${quote(name)}. ${remedy}.`);
    }
    if (name in options) throw badRequest(`The option ${name} is given twice. Give it once.`);
    options[name as Name] = value;
  }
  return options;
}

/** In milliseconds. A bare number is seconds. */
export function timeOption(name: string, text: string, leastMs: number, mostMs: number): number {
  const time = /^\d+$/.test(text) ? 1000 * Number(text) : parseDuration(text);
  if (time !== undefined && time >= leastMs && time <= mostMs) return time;
  const range = `from ${leastMs / 1000} to ${mostMs / 1000} seconds`;
  throw badRequest(`The option ${name} is ${quote(text)}. Give a time ${range}, such as 30, 500ms or 2min.`);
}

function cut(text: string, separator: string): [string, string] {
  const at = text.indexOf(separator);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + 1)];
}

function decode(text: string): string {
  if (!/[%\x80-\xff]/.test(text)) return text;
  try {
    // Bytes that were sent unescaped arrive as Latin-1.
    return decodeURIComponent(text.replace(/[\x80-\xff]/g, (byte) => `%${byte.charCodeAt(0).toString(16)}`));
  } catch {
    throw badRequest(`${quote(text)} is not percent-encoded UTF-8. Encode it, and write % itself as %25.`);
  }
}
