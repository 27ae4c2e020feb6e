// Bundles the fuzzer with the product, and puts a counter in each of the product's branches.
// The counters guide the search, and measure an input's work in a way that a busy machine does not change.

import { relative } from "node:path";
import { build } from "rolldown";
import { lastAtOrBefore } from "../../src/base/search.ts";
import type { PlantedBug } from "./planted.ts";

export const ROOT = `${import.meta.dirname}/../..`;

const COUNTED = /^src\/(amqp|backup|base|client|message|protocols|router|selector|session|store)\//;
const LOOP = ["body"];
const BRANCHES = {
  IfStatement: ["consequent", "alternate"],
  ConditionalExpression: ["consequent", "alternate"],
  LogicalExpression: ["right"],
  ArrowFunctionExpression: ["body"],
  ForStatement: LOOP,
  ForOfStatement: LOOP,
  WhileStatement: LOOP,
  DoWhileStatement: LOOP,
};

function instrument(code: string, program, newCounter: (position: number) => number): string {
  const insertions: [number, string][] = [];
  const count = (node) => `__hits[${newCounter(node.start)}]++`;
  const visit = (node, isBranch: boolean): void => {
    if (typeof node !== "object" || node === null) return;
    const wraps = isBranch && node.type !== "BlockStatement";
    const isStatement = wraps && node.type.endsWith("Statement");
    if (wraps) insertions.push([node.start, isStatement ? `{${count(node)};` : `(${count(node)},`]);
    if (node.type === "BlockStatement") insertions.push([node.start + 1, `${count(node)};`]);
    if (node.type === "SwitchCase" && node.consequent[0])
      insertions.push([node.consequent[0].start, `${count(node)};`]);
    for (const [key, child] of Object.entries(node)) visit(child, BRANCHES[node.type]?.includes(key) ?? false);
    if (wraps) insertions.push([node.end, isStatement ? "}" : ")"]);
  };
  visit(program, false);
  insertions.sort(([a], [b]) => a - b);
  const pieces = insertions.map(([at, text], i) => code.slice(insertions[i - 1]?.[0] ?? 0, at) + text);
  return pieces.join("") + code.slice(insertions.at(-1)?.[0] ?? 0);
}

/** Returns the file and line of each counter. */
export async function bundle(file: string, bug?: PlantedBug): Promise<string[]> {
  const places: string[] = [];
  function transform(source: string, id: string) {
    const path = relative(ROOT, id);
    if (!COUNTED.test(path)) return null;
    if (bug?.file === path && !source.includes(bug.sound)) throw new Error(`${path} no longer has: ${bug.sound}`);
    const code = bug?.file === path ? source.replace(bug.sound, bug.faulty) : source;
    const lineStarts = [0, ...Array.from(code.matchAll(/\n/g), ({ index }) => index + 1)];
    const lineAt = (position: number) => 1 + lastAtOrBefore(lineStarts, position, Number);
    return instrument(code, this.parse(code, { lang: "ts" }), (at) => places.push(`${path}:${lineAt(at)}`) - 1);
  }
  await build({
    input: `${import.meta.dirname}/worker.ts`,
    platform: "node",
    logLevel: "silent",
    external: (id) => /^[@a-z]/.test(id),
    plugins: [{ name: "counters", transform }],
    output: {
      file,
      codeSplitting: false,
      banner: () => `const __hits = globalThis.__hits = new Uint32Array(${places.length});`,
    },
  });
  return places;
}
