// Reads the README, the manual and the examples' pages into what the tests check: blocks, inline code and links.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Slugger from "github-slugger";
import { marked, type Token } from "marked";
import { projectRoot } from "../support/tools/paths.ts";

/** One command of a shell block, or a whole block of any other language. */
export interface Step {
  readonly language: string;
  readonly text: string;
  /** What the page says has been printed by now, since the block began or, at a prompt, since the command did. */
  shown?: string;
  readonly beginsOutput: boolean;
}

export interface Page {
  readonly path: string;
  readonly steps: Step[];
  /** Inline code. Under a column that is headed by a command, a cell's code continues that command. */
  readonly mentions: string[];
  readonly links: string[];
  readonly anchors: string[];
}

const examples = readdirSync(join(projectRoot, "examples"), { withFileTypes: true }).filter((one) => one.isDirectory());

export const pages: Page[] = [
  "README.md",
  ...readdirSync(join(projectRoot, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
  "examples/README.md",
  ...examples.map(({ name }) => `examples/${name}/README.md`),
].map((path) => readPage(path, readFileSync(join(projectRoot, path), "utf8")));

export function readPage(path: string, markdown: string): Page {
  const page: Page = { path, steps: [], mentions: [], links: [], anchors: [] };
  const slugger = new Slugger();
  marked.walkTokens(marked.lexer(markdown), (token) => {
    if (token.type === "heading") page.anchors.push(slugger.slug(token.text));
    else if (token.type === "link" || token.type === "image") page.links.push(token.href);
    else if (token.type === "codespan") page.mentions.push(token.text);
    else if (token.type === "table") page.mentions.push(...continuedCommands(token));
    else if (token.type === "code" && token.lang === "output") page.steps.at(-1)!.shown = token.text;
    else if (token.type === "code") page.steps.push(...stepsOf(token.lang || "text", token.text));
  });
  return page;
}

function continuedCommands({ header, rows }): string[] {
  const codeIn = (tokens: Token[]) => tokens.flatMap((token) => (token.type === "codespan" ? token.text : []));
  const [command] = codeIn(header[0].tokens);
  if (!command?.startsWith("waybill ")) return [];
  return rows.flatMap(([cell]) => codeIn(cell.tokens).map((rest) => `${command} ${rest}`));
}

function stepsOf(language: string, text: string): Step[] {
  const joined = text.replace(/ *\\\n */g, " ");
  if (text.startsWith("$ ")) {
    return joined
      .split(/^\$ /m)
      .slice(1)
      .map((part) => part.split("\n"))
      .map(([line, ...shown]) => ({ language: "sh", text: line, shown: shown.join("\n"), beginsOutput: true }));
  }
  if (language !== "sh") return [{ language, text, beginsOutput: true }];
  const lines = joined.split("\n").map((line) => line.replace(/(^|\s+)# .*/, ""));
  return lines.filter(Boolean).map((line, i) => ({ language, text: line, beginsOutput: i === 0 }));
}
