// A WebLogic descriptor as elements that remember whether they were read, so that all the rest can be reported.
// No entity is expanded and nothing is fetched. Only XML's own five names and character numbers are decoded.

import { XMLParser, XMLValidator } from "fast-xml-parser";
import { messageOf } from "../../../base/errors.ts";
import { bare, printable, quote } from "../../../base/text.ts";
import { parseBoolean } from "../../../base/units.ts";
import { checkDecoded, readSourceText, sourceError } from "../source-file.ts";

const DEEPEST = 50;
const NAMED = new Map(Object.entries({ lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" }));
const [TEXT, CDATA, ATTRIBUTES] = ["#text", "#cdata", ":@"];
const POSITION = XMLParser.getMetaDataSymbol() as symbol;

type Parsed = Record<string | symbol, unknown>;

export class Element {
  /** Without its namespace, which differs between releases. */
  readonly tag: string;
  readonly path: string;
  readonly line: number;
  readonly children: Element[] = [];
  text = "";
  nameAttribute: string | undefined;
  #isRead = false;

  constructor(tag: string, path: string, line: number) {
    this.tag = tag;
    this.path = path;
    this.line = line;
  }

  /** An attribute in a module, and an element in `config.xml`. */
  get name(): string {
    const name = this.nameAttribute || this.get("name");
    if (name === undefined) throw this.error(`<${this.tag}> has no name. Give it one.`);
    return name;
  }

  get label(): string {
    return `${this.tag} ${this.name}`;
  }

  all(...tags: string[]): Element[] {
    const found = this.children.filter(({ tag }) => tags.includes(tag));
    for (const child of found) child.#isRead = true;
    return found;
  }

  /** `at` is a tag, or several with `/` between. Undefined if the element is missing or empty. */
  get(at: string): string | undefined {
    return this.#find(at)?.text;
  }

  /** Undefined also for what WebLogic writes for "none": a negative number, or the largest int or long. */
  number(at: string): number | undefined {
    const element = this.#find(at);
    if (element === undefined) return undefined;
    if (!/^[+-]?\d+$/.test(element.text)) throw element.#invalid("a whole number in plain digits");
    const value = Number(element.text);
    return value < 0 || value === 2 ** 31 - 1 || !Number.isSafeInteger(value) ? undefined : value;
  }

  flag(at: string): boolean | undefined {
    const element = this.#find(at);
    const value = element && parseBoolean(element.text);
    if (element && value === undefined && bare(element.text) !== "default") throw element.#invalid("true or false");
    return value;
  }

  /** The meaning of whichever of WebLogic's words it holds. */
  choice<Meaning>(at: string, meanings: Readonly<Record<string, Meaning>>): Meaning | undefined {
    const element = this.#find(at);
    if (element === undefined) return undefined;
    const found = Object.entries(meanings).find(([word]) => bare(word) === bare(element.text));
    if (found === undefined) throw element.#invalid(Object.keys(meanings).join(" or "));
    return found[1];
  }

  list(at: string): string[] {
    return (this.get(at) ?? "").split(",").flatMap((item) => item.trim() || []);
  }

  /** The innermost elements that hold something and were never asked for, or the outermost if that was not. */
  *unread(within: readonly Element[] = []): Generator<{ element: Element; within: readonly Element[] }> {
    for (const element of this.children) {
      if (element.#isRead) yield* element.unread([...within, element]);
      else if (element.text || element.nameAttribute || element.children.length > 0) yield { element, within };
    }
  }

  error(problem: string): Error {
    return sourceError(this.path, this.line, problem);
  }

  #find(at: string): Element | undefined {
    let element: Element | undefined = this;
    for (const tag of at.split("/")) {
      const [first, second]: Element[] = element?.all(tag) ?? [];
      if (second) throw second.error(`<${tag}> is already given at line ${first!.line}. Remove one of them.`);
      element = first;
    }
    return element?.text ? element : undefined;
  }

  #invalid(form: string): Error {
    return this.error(`<${this.tag}> is ${quote(this.text)}, but must be ${form}.`);
  }
}

export function readXml(path: string): Element {
  const text = readSourceText(path).replace(/\r\n?/g, "\n");
  const lineAt = lineFinder(text);
  // Comments and CDATA are matched only to be passed over.
  for (const { 0: found, index } of text.matchAll(/<!--.*?(?:-->|$)|<!\[CDATA\[.*?(?:\]\]>|$)|<!ENTITY/gs)) {
    if (found !== "<!ENTITY") continue;
    throw sourceError(
      path,
      lineAt(index),
      "this declares an entity, and those are never expanded. Write its text out.",
    );
  }
  const blanked = text.trimStart();
  const skipped = text.length - blanked.length;
  const verdict = XMLValidator.validate(blanked);
  const notXml = (line: number | undefined, cause: string) =>
    sourceError(path, line, `this is not well-formed XML (${printable(cause.slice(0, 200))}). Mend it.`);
  if (verdict !== true) throw notXml(verdict.err.line + lineAt(skipped) - 1, verdict.err.msg);
  let parsed: Parsed[];
  try {
    parsed = new XMLParser({
      preserveOrder: true,
      ignoreAttributes: false,
      attributeNamePrefix: "",
      removeNSPrefix: true,
      ignoreDeclaration: true,
      ignorePiTags: true,
      parseTagValue: false,
      trimValues: false,
      processEntities: false,
      cdataPropName: CDATA,
      captureMetaData: true,
      maxNestedTags: DEEPEST,
    }).parse(text);
  } catch (cause) {
    throw notXml(undefined, messageOf(cause));
  }
  const [root, second] = fill(new Element("", path, 1), parsed, lineAt).children;
  if (root === undefined || second !== undefined) throw notXml(second?.line, "it must have one root element");
  return root;
}

function fill(element: Element, content: readonly Parsed[], lineAt: (offset: number) => number): Element {
  const { path, line } = element;
  let text = "";
  for (const node of content) {
    const tag = Object.keys(node).find((key) => key !== ATTRIBUTES)!;
    if (tag === TEXT) text += decoded(node[TEXT] as string, element);
    else if (tag === CDATA) text += (node[CDATA] as Parsed[])[0]?.[TEXT] ?? "";
    else {
      const child = new Element(tag.toLowerCase(), path, lineAt((node[POSITION] as { startIndex: number }).startIndex));
      const name = (node[ATTRIBUTES] as Record<string, string> | undefined)?.name;
      child.nameAttribute = name && checkDecoded(decoded(name, child), path, child.line).trim();
      element.children.push(fill(child, node[tag] as Parsed[], lineAt));
    }
  }
  element.text = checkDecoded(text, path, line).trim();
  return element;
}

function decoded(text: string, element: Element): string {
  return text.replace(/&([^;&\s]*);/g, (whole, name: string) => {
    const code = /^#(\d+|x[\da-f]+)$/i.test(name) ? Number(`0${name.slice(1)}`) : Number.NaN;
    const character = code <= 0x10ffff ? String.fromCodePoint(code) : NAMED.get(name);
    if (character !== undefined) return character;
    throw element.error(`${quote(whole)} is an entity, and those are never expanded. Write its text out.`);
  });
}

/** Quick for offsets that come in order, as those of one walk do. */
function lineFinder(text: string): (offset: number) => number {
  let [position, line] = [0, 1];
  return (offset) => {
    if (offset < position) [position, line] = [0, 1];
    for (; position < offset; position++) if (text[position] === "\n") line++;
    return line;
  };
}
