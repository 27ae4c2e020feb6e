// Reads an access file, in the syntax of Open MQ's accesscontrol.properties with name patterns added.
// A file with any fault is refused whole, since a rule that is skipped may be one that denies.

import { readFileSync } from "node:fs";
import { Pair, parseLines } from "dot-properties";
import { WaybillError } from "../base/errors.ts";
import { describeFileFailure } from "../base/files.ts";
import { isPattern, nameProblem, RESERVED_PREFIX, TEMPORARY_PREFIX } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import { folded } from "./authenticator.ts";
import { ALL, type Rule, RuleTable } from "./rule-table.ts";

export const ACCESS_FILE_NAME = "accesscontrol.properties";
export const VERSION = "JMQFileAccessControlModel/100";

const CONNECTION_KEY = /^(connection)\.(normal|admin|\*)()\.(allow|deny)\.(user|group)$/i;
const DESTINATION_KEY = /^(queue|topic)(?:\.(.+))?\.(produce|consume|browse|create)\.(allow|deny)\.(user|group)$/is;
const SHAPES =
  "Write queue.NAME.ACTION.allow.user=NAMES, queue.create.allow.user=NAMES or connection.NORMAL.allow.user=NAMES, " +
  "with topic, ADMIN, deny or group in their places. ACTION is produce, consume, browse or create";

export interface AccessRules {
  /** By kind and action, as in `queue.produce`, or `connection.`. */
  readonly tables: ReadonlyMap<string, RuleTable>;
  /** The lines that do not count, because a later one has the same key. */
  readonly replacedLines: readonly number[];
}

export function readAccessFile(path: string): AccessRules {
  let text: string;
  try {
    text = new TextDecoder("utf-8").decode(readFileSync(path));
  } catch (cause) {
    const message = `Cannot read the access file ${quote(path)}: ${describeFileFailure(cause)}. Check its path and permissions.`;
    throw new WaybillError("ACCESS_FILE_INVALID", message, { cause });
  }
  return parseAccessFile(text, path);
}

export function parseAccessFile(written: string, path: string): AccessRules {
  const refuse = (line: number, problem: string): WaybillError =>
    new WaybillError("ACCESS_FILE_INVALID", `${quote(path)} line ${line}: ${problem}.`);
  if (written.includes("\0")) throw refuse(1, "this is not UTF-8 text. Save the file as UTF-8");
  const tables = new Map<string, RuleTable>();
  const replacedLines: number[] = [];
  let hasVersion = false;

  for (const { line, key, value } of pairsOf(written)) {
    if (`${key}${value}`.includes("\ufffd")) throw refuse(line, "this is not UTF-8 text. Save the file as UTF-8");
    if (key.toLowerCase() === "version") {
      if (value.toLowerCase() !== VERSION.toLowerCase()) throw refuse(line, `the version must be ${VERSION}`);
      hasVersion = true;
      continue;
    }
    const read = readRule(line, key, value);
    if (typeof read === "string") throw refuse(line, read);
    const { heading, resource, rule } = read;
    const table = tables.get(heading) ?? new RuleTable();
    tables.set(heading, table);
    const replaced = table.add(resource, rule);
    if (replaced) replacedLines.push(replaced.line);
  }
  if (!hasVersion) throw refuse(1, `the line version=${VERSION} is missing. Add it`);
  for (const table of tables.values()) table.sort();
  return { tables, replacedLines };
}

/** The lines of a Java properties file. */
export function* pairsOf(written: string): Generator<{ line: number; key: string; value: string }> {
  // Text pasted from a web page has no-break spaces, and an editor leaves spaces after the \ that continues a line.
  const text = written
    .replace(/\r\n?/g, "\n")
    .replaceAll("\u00a0", " ")
    .replace(/\\[ \t]+$/gm, "\\");
  let line = 1;
  let position = 0;
  for (const node of parseLines(text, true)) {
    if (!(node instanceof Pair)) continue;
    for (; position < node.range![0]; position++) if (text[position] === "\n") line++;
    yield { line, key: node.key, value: node.value.trim() };
  }
}

/** Returns what is wrong with it, if anything is. */
function readRule(
  line: number,
  key: string,
  value: string,
): { heading: string; resource: string; rule: Rule } | string {
  const match = CONNECTION_KEY.exec(key) ?? DESTINATION_KEY.exec(key);
  const [, kind, , action, access, about] = match?.map((part) => part?.toLowerCase()) ?? [];
  if (match === null || (match[2] === undefined && action !== "create"))
    return `${quote(key)} is not a rule. ${SHAPES}`;
  const resource = kind === "connection" ? match[2]!.toUpperCase() : (match[2] ?? ALL);
  const names = value.split(",").map((name) => name.trim());
  const problem =
    resourceProblem(kind!, resource, action!) ?? names.map((name) => listedProblem(name, about!)).find(Boolean);
  if (problem !== undefined) return problem;
  const rule = {
    line,
    text: `${key}=${value}`,
    allows: access === "allow",
    about: about as Rule["about"],
    names: new Set(names.filter(Boolean).map(folded)),
  };
  return { heading: `${kind}.${action}`, resource, rule };
}

function resourceProblem(kind: string, resource: string, action: string): string | undefined {
  const remedy = nameProblem(resource, true);
  if (remedy !== undefined) return `${quote(resource)} is not a valid name. ${remedy}`;
  if (kind === "topic" && action === "browse") return "only a queue can be browsed. Use consume for a topic";
  if (resource.startsWith(TEMPORARY_PREFIX)) return "rules do not apply to temporary destinations. Remove this one";
  if (resource.startsWith(RESERVED_PREFIX) && (isPattern(resource) || action === "produce" || action === "create")) {
    return `a rule for the broker's own destinations must name one in full, and be for consume or browse`;
  }
  return undefined;
}

/** Each of these would otherwise be taken for one strange name, and so deny nobody. */
function listedProblem(name: string, about: string): string | undefined {
  if (/(^|\s)[#!]/.test(name)) return "a comment cannot follow a rule. Give it a line of its own";
  if (name === ALL || !(/[*;"=]|^'/.test(name) || (about === "user" && /\s/.test(name)))) return undefined;
  return `${quote(name)} is not one name. Separate names with commas, use no quotes, and let * stand alone`;
}
