// Splits a selector's text into tokens, one at a time.

import { NUMBER } from "./number-literal.ts";
import { refusal } from "./refusal.ts";

export interface Token {
  /** A `symbol` is an operator, a bracket, a comma, or a keyword in capitals. */
  readonly type: "symbol" | "name" | "quoted name" | "string" | "number" | "end";
  /** Without any quotes. */
  readonly text: string;
  readonly at: number;
}

const SPACE = /\s*/y;
const WORD = /[\p{L}\p{Nl}\p{Sc}\p{Pc}][\p{L}\p{Nl}\p{Sc}\p{Pc}\p{Nd}\p{Mn}\p{Mc}]*/uy;
const KEYWORD = /^(NULL|TRUE|FALSE|NOT|AND|OR|BETWEEN|LIKE|IN|IS|ESCAPE)$/i;
const SYMBOL = /(?!==|\/\*|--\s)(?:<>|<=|>=|[=<>+\-*/(),])/y;

/** What people bring along from other languages. */
const MISTAKES: readonly (readonly [RegExp, string])[] = [
  [/==/y, "there is no operator ==. Write ="],
  [/!=/y, "there is no operator !=. Write <>"],
  [/!/y, "there is no operator !. Write NOT"],
  [/&/y, "there is no operator & or &&. Write AND"],
  [/\|/y, "there is no operator | or ||. Write OR"],
  [/%/y, "there is no operator %. For the remainder of two integers write a - a / b * b"],
  [/\/\*|--\s/y, "a selector cannot hold comments. Remove this one"],
  [/[‘’“”`]/y, "this is not a plain quote. Put a string between two ' characters"],
  [/\.(?!\d)/y, 'a name cannot hold a dot. Put the whole name in double quotes, as in "a.b"'],
];

export class Scanner {
  readonly #text: string;
  #position = 0;

  constructor(text: string) {
    this.#text = text;
  }

  next(): Token {
    this.#take(SPACE);
    const at = this.#position;
    const first = this.#text[at];
    if (first === undefined) return { type: "end", text: "", at };
    if (first === "'") return { type: "string", text: this.#quoted(first), at };
    if (first === '"') return { type: "quoted name", text: this.#quoted(first), at };
    const word = this.#take(WORD);
    if (word)
      return KEYWORD.test(word) ? { type: "symbol", text: word.toUpperCase(), at } : { type: "name", text: word, at };
    const number = this.#take(NUMBER);
    if (number) return { type: "number", text: number, at };
    const symbol = this.#take(SYMBOL);
    if (symbol) return { type: "symbol", text: symbol, at };
    const mistake = MISTAKES.find(([pattern]) => this.#take(pattern));
    const problem = "this character has no meaning here. Put a string in single quotes, and an unusual name in double";
    throw refusal(this.#text, at, mistake?.[1] ?? problem);
  }

  #take(pattern: RegExp): string | undefined {
    const start = this.#position;
    pattern.lastIndex = start;
    if (!pattern.test(this.#text)) return undefined;
    this.#position = pattern.lastIndex;
    return this.#text.slice(start, this.#position);
  }

  #quoted(quote: string): string {
    const start = this.#position;
    let end = this.#text.indexOf(quote, start + 1);
    while (end >= 0 && this.#text[end + 1] === quote) end = this.#text.indexOf(quote, end + 2);
    if (end < 0)
      throw refusal(this.#text, start, `this ${quote} is never closed. Close it, and double any ${quote} inside`);
    this.#position = end + 1;
    return this.#text.slice(start + 1, end).replaceAll(quote + quote, quote);
  }
}
