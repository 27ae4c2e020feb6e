// Reads the text of a YAML settings file into assignments that remember their lines.

import { type Document, isAlias, isMap, isScalar, isSeq, LineCounter, type Node, parseDocument } from "yaml";
import { printable, quote } from "../base/text.ts";
import { findKey, nearestKey, settingError, unknownKeyError } from "./setting-keys.ts";
import { knownKeys } from "./settings.ts";

export interface Assignment {
  /** A known setting, in the schema's spelling. */
  readonly key: string;
  readonly value: unknown;
  readonly origin: string;
}

const SYNTAX_PROBLEMS = new Map([
  ["MULTIPLE_DOCS", "a second YAML document starts here. Remove the --- line."],
  ["TAB_AS_INDENT", "YAML does not allow a tab as indentation. Indent with spaces."],
]);

export function parseSettingsFile(text: string, path: string): Assignment[] {
  const lineCounter = new LineCounter();
  const originAt = (offset: number): string => `${quote(path)} line ${lineCounter.linePos(offset).line}`;
  // The failsafe schema leaves every value as text, so a value means the same here as in a variable or a flag.
  const options = { schema: "failsafe", lineCounter, prettyErrors: false, uniqueKeys: false };
  const document = parseDocument(withPlainLayout(text), options);
  const [error] = document.errors;
  if (error) {
    const problem = `this is not valid YAML (${printable(error.message)}). Check the indentation, colons and quotes.`;
    throw settingError(originAt(error.pos[0]), SYNTAX_PROBLEMS.get(error.code) ?? problem);
  }

  const assignments = new Map<string, Assignment>();
  const sectionsRead = new Set<Node>();

  // Only known keys are followed and no value is expanded, so aliases cannot multiply the work.
  const readSection = (node: Node | undefined, prefix: string, sectionOrigin: string): void => {
    if (isEmpty(node)) return;
    if (!isMap(node)) {
      const example = knownKeys.find(({ key, facts }) => facts && key.startsWith(prefix))!;
      const line = `${example.key.slice(prefix.length)}: ${example.facts!.default}`;
      const subject = prefix.slice(0, -1) || "the file";
      throw settingError(sectionOrigin, `${subject} must hold lines of the form "key: value", such as "${line}".`);
    }
    if (sectionsRead.has(node)) throw settingError(sectionOrigin, "this alias repeats a section. Remove it.");
    sectionsRead.add(node);
    for (const pair of node.items) {
      const origin = originAt((pair.key as Node | null)?.range?.[0] ?? node.range![0]);
      const written = prefix + (isScalar(pair.key) ? pair.key.value : "?");
      const known = findKey(knownKeys, written);
      if (!known) throw unknownKeyError(origin, written, nearestKey(knownKeys, written));
      const value = followAlias(pair.value as Node | null, document, origin);
      if (!known.facts) {
        readSection(value, `${known.key}.`, origin);
        continue;
      }
      const earlier = assignments.get(known.key);
      if (earlier) throw settingError(origin, `${known.key} is already set at ${earlier.origin}. Remove one of them.`);
      assignments.set(known.key, { key: known.key, value: shallowValue(value), origin });
    }
  };

  readSection(document.contents ?? undefined, "", originAt(document.contents?.range[0] ?? 0));
  return [...assignments.values()];
}

/**
 * The parser would take a lone CR for part of a comment, and so lose the lines after it.
 * Text pasted from a web page has no-break spaces in its indentation and after its colons.
 */
function withPlainLayout(text: string): string {
  return text.replace(/\r\n?/g, "\n").replace(/(^|:)[ \u00a0]+/gm, (spacing) => spacing.replaceAll("\u00a0", " "));
}

function followAlias(node: Node | null, document: Document, origin: string): Node | undefined {
  if (!isAlias(node)) return node ?? undefined;
  const target = node.resolve(document);
  if (!target) throw settingError(origin, `no anchor is called ${quote(node.source)}. Define it above its alias.`);
  return target;
}

function isEmpty(node: Node | undefined): boolean {
  return node === undefined || (isScalar(node) && /^(|~|null)$/i.test(String(node.value ?? "")));
}

/** No setting takes a list or a mapping, so the schema needs only the kind of one to refuse it. */
function shallowValue(node: Node | undefined): unknown {
  if (isEmpty(node)) return null;
  if (isScalar(node)) return node.value;
  return isSeq(node) ? [] : {};
}
