// The answers of operations, laid out for a terminal. Every line goes out through `answer`, which makes it printable.

import { shellWord } from "../base/shell-word.ts";
import { printable } from "../base/text.ts";
import { approximateSize } from "../base/units.ts";
import { type Field, schemaOf } from "../management/table/check-input.ts";
import { commandLineOf } from "../management/table/command-line.ts";
import { type OperationName, type OutputOf, operations } from "../management/table/index.ts";
import { spanText } from "../management/words.ts";
import { commandName } from "./command-hints.ts";
import type { CommonOptions } from "./common-options.ts";
import { answer, table } from "./output.ts";

type Item = Record<string, unknown>;

export interface Page {
  readonly items: Item[];
  readonly total?: number;
  readonly next?: string;
  readonly missing?: string[];
}

const HEADINGS: Readonly<Record<string, string>> = {
  inPerSecond: "in/s",
  outPerSecond: "out/s",
  oldestSince: "oldest",
  nextRetryAt: "next retry",
  holdingSince: "holding",
};
const SHARD_COLUMNS = ["shard", "state", "node", "preferred", "log", "messages", "inPerSecond", "outPerSecond"];
const WIDEST_CELL = 60;
/** These are shown whole, since the next command is given them. */
const NEVER_CUT = ["id", "name", "unit", "ref", "result", "description"];

export async function showAnswer(name: OperationName, output: object, options: CommonOptions) {
  await answer(options, output, options.json ? [] : linesOf(name, output as Item, options));
  const { items, total, next, missing } = output as Partial<Page>;
  if (missing?.length && items !== undefined) {
    process.stderr.write(`This lacks what ${printable(missing.join(" and "))} would add. See \`cluster status\`.\n`);
  }
  if (options.json || items === undefined) return;
  if (items.length === 0) process.stderr.write("There are none.\n");
  if (next === undefined) return;
  const count = total === undefined ? "There may be more" : `That is ${items.length} of ${total}`;
  process.stderr.write(`${count}. Raise --limit, or go on with --after ${shellWord(next)}\n`);
}

export function rowsOf(name: OperationName, items: readonly Item[], hidesEmpty = true): string[] {
  const fields = schemaOf(name, "output").properties!.items!.items!.properties!;
  return tableOf(fields, operations[name].columns ?? Object.keys(fields), items, hidesEmpty);
}

function tableOf(
  fields: Readonly<Record<string, Field>>,
  columns: readonly string[],
  items: readonly Item[],
  hidesEmpty = true,
): string[] {
  const keys = columns.filter((key) => !hidesEmpty || items.some((item) => String(item[key] ?? "") !== ""));
  const cell = (key: string, item: Item): string => {
    const text = printable(textOf(key, fields[key], item[key], true));
    return text.length > WIDEST_CELL && !NEVER_CUT.includes(key) ? `${text.slice(0, WIDEST_CELL - 1)}…` : text;
  };
  const headings = keys.map((key) => (HEADINGS[key] ?? spaced(key)).toUpperCase());
  return table([headings, ...items.map((item) => keys.map((key) => cell(key, item)))]).map((line) => line.trimEnd());
}

function linesOf(name: OperationName, output: Item, options: CommonOptions): string[] {
  if (name === "why") return findingsOf(output as OutputOf<"why">, options);
  if (name === "cluster.status") return statusOf(output as OutputOf<"cluster.status">);
  if (name === "trace") return pathOf(output as OutputOf<"trace">);
  if (operations[name].effect !== "read") return [String(output.done)];
  const { items } = output as Partial<Page>;
  if (items !== undefined) return items.length === 0 ? [] : rowsOf(name, items);
  const { body, preview, ...facts } = output;
  const lines = factsOf(schemaOf(name, "output").properties!, facts);
  return typeof body === "string" ? [...lines, "", ...body.split(/\r?\n/)] : lines;
}

function factsOf(fields: Readonly<Record<string, Field>>, output: Item): string[] {
  const isNested = (value: unknown) => value instanceof Object && (!Array.isArray(value) || value[0] instanceof Object);
  const entries = Object.entries(output).filter(([, value]) => value !== undefined && String(value) !== "");
  const plain = entries.filter(([, value]) => !isNested(value));
  const sections = entries
    .filter(([, value]) => isNested(value))
    .flatMap(([key, value]) => {
      const rows = table(nestedRows(value as Item[] | Item).map((row) => row.map((cell) => printable(String(cell)))));
      return rows.length === 0 ? [] : ["", spaced(key), ...rows.map((row) => `  ${row}`.trimEnd())];
    });
  return [...table(plain.map(([key, value]) => [spaced(key), textOf(key, fields[key], value, false)])), ...sections];
}

function nestedRows(value: Item[] | Item): unknown[][] {
  if (!Array.isArray(value)) return Object.entries(value);
  if (!("source" in value[0]!)) return value.map(Object.values);
  const stated = value.filter((setting) => setting.value !== undefined);
  return stated.map(({ key, value: text, source }) => [key, text, source === "default" ? "" : `(${source})`]);
}

function findingsOf({ summary, findings }: OutputOf<"why">, { data, url }: CommonOptions): string[] {
  // A URL holds a password, so it is not repeated. With no word of it, a pasted mend would go to the local broker.
  const more = data !== undefined ? ["--data", shellWord(data)] : url !== undefined ? ["--url", "URL"] : [];
  const lines = findings.flatMap(({ blocking, text, mends }) => [
    "",
    `${blocking ? "!" : "-"} ${text}`,
    ...mends.flatMap(({ label, operation, input }) => [
      `    ${label}:`,
      `      ${commandName()} ${commandLineOf(operation as OperationName, input, more)}`,
    ]),
  ]);
  return [summary, ...lines];
}

function statusOf({ summary, nodes, shards, warnings }: OutputOf<"cluster.status">): string[] {
  const fieldsOf = (key: string) => schemaOf("cluster.status", "output").properties![key]!.items!.properties!;
  return [
    summary,
    "",
    ...tableOf(fieldsOf("nodes"), ["node", "state", "shards", "connections", "release", "url"], nodes),
    "",
    ...tableOf(fieldsOf("shards"), SHARD_COLUMNS, shards),
    ...(warnings.length > 0 ? ["", ...warnings.map((warning) => `! ${warning}`)] : []),
  ];
}

function pathOf({ summary, events }: OutputOf<"trace">): string[] {
  const rows = events.map(({ time, queue = "", shard, text }) => [
    new Date(time).toISOString(),
    printable(shard === undefined ? queue : `${queue}@${shard}`),
    text,
  ]);
  return [...table(rows), ...(rows.length > 0 ? [""] : []), summary];
}

function textOf(key: string, field: Field | undefined, value: unknown, isBrief: boolean): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number") return String(value ?? "");
  if (field?.["x-unit"] === "bytes") return approximateSize(value);
  if (field?.["x-unit"] !== "time") return Number.isInteger(value) ? String(value) : value.toFixed(value < 10 ? 2 : 0);
  const age = Date.now() - value;
  if (isBrief && key.endsWith("Since")) return spanText(age);
  if (isBrief && key === "nextRetryAt") return `in ${spanText(Math.max(0, -age))}`;
  const exact = new Date(value).toISOString().replace(/\.\d+Z$/, "Z");
  return isBrief || Math.abs(age) < 1000
    ? exact
    : `${exact} (${age < 0 ? `in ${spanText(-age)}` : `${spanText(age)} ago`})`;
}

function spaced(key: string): string {
  return key.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
}
