// YAML text as nodes that can say where they were written.

import { type Document, isAlias, isScalar, isSeq, LineCounter, type Node, type Pair, parseDocument } from "yaml";
import { printable } from "./text.ts";

const QUOTE_PATTERNS = "Put a name that begins with * or > in quotes.";
const SYNTAX_PROBLEMS = new Map([
  ["MULTIPLE_DOCS", "a second YAML document starts here. Remove the --- line."],
  ["TAB_AS_INDENT", "YAML does not allow a tab as indentation. Indent with spaces."],
  ["BAD_ALIAS", `YAML takes * and & for an alias and its anchor. ${QUOTE_PATTERNS}`],
]);

type Refusal = (origin: string, problem: string) => Error;

export class YamlSource {
  readonly root: Node | undefined;
  readonly document: Document;
  readonly #lines = new LineCounter();
  readonly #originOfLine: (line: number) => string;
  readonly #refusal: Refusal;

  /** Throws if the text is not YAML. */
  constructor(text: string, originOfLine: (line: number) => string, refusal: Refusal) {
    this.#refusal = refusal;
    this.#originOfLine = originOfLine;
    // The failsafe schema leaves every value as text, so a value means the same here as in a variable or a flag.
    const options = { schema: "failsafe", lineCounter: this.#lines, prettyErrors: false, uniqueKeys: false };
    this.document = parseDocument(withPlainLayout(text), options);
    this.root = this.document.contents ?? undefined;
    const [error] = this.document.errors;
    if (error) {
      const problem = `this is not valid YAML (${printable(error.message)}). Check the indentation, colons and quotes.`;
      throw this.#refusal(this.#originAt(error.pos[0]), SYNTAX_PROBLEMS.get(error.code) ?? problem);
    }
  }

  originOf(node: unknown): string {
    return this.#originAt((node as Node | null | undefined)?.range?.[0] ?? 0);
  }

  /** The node itself or, for an alias, the one that it stands for. */
  resolve(node: unknown): Node | undefined {
    if (!isAlias(node)) return (node as Node | null) ?? undefined;
    const target = node.resolve(this.document);
    if (target) return target;
    const remedy = node.source.startsWith(".")
      ? QUOTE_PATTERNS
      : "Put the value in quotes, or define the anchor above.";
    // The name is left out, since it may be a password that begins with *.
    throw this.#refusal(
      this.originOf(node),
      `a value that begins with * is an alias, and this one has no anchor. ${remedy}`,
    );
  }

  #originAt(offset: number): string {
    return this.#originOfLine(this.#lines.linePos(offset).line);
  }
}

/**
 * The parser would take a lone CR for part of a comment, and so lose the lines after it.
 * Text pasted from a web page has no-break spaces in its indentation and after its colons and dashes.
 */
function withPlainLayout(text: string): string {
  return text
    .replace(/\r\n?/g, "\n")
    .replace(/^[ \u00a0-]+|:[ \u00a0]+/gm, (spacing) => spacing.replaceAll("\u00a0", " "));
}

export function writtenKey({ key }: Pair): string {
  return isScalar(key) ? String(key.value) : "?";
}

/** In quotes, `"null"` is a name like any other. */
export function isEmpty(node: Node | undefined): boolean {
  if (!isScalar(node)) return node === undefined;
  return !node.value || (node.type === "PLAIN" && /^(~|null)$/i.test(String(node.value)));
}

/** A list or a mapping is not expanded: where a single value belongs, the schema needs only its kind to refuse it. */
export function shallowValue(node: Node | undefined): unknown {
  if (isEmpty(node)) return null;
  if (isScalar(node)) return node.value;
  return isSeq(node) ? [] : {};
}
