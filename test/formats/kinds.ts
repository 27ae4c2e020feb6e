// The kinds of thing that the code can store. Types are gone at run time, so these are read from the source.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { projectRoot } from "../support/tools/paths.ts";

function found(file: string, part: RegExp, item: RegExp): string[] {
  const [text] = part.exec(readFileSync(join(projectRoot, "src", file), "utf8"))!;
  return [...new Set(Array.from(text.matchAll(item), (match) => match[1]))].sort();
}

export const recordTypes = () => found("store/records.ts", /^.*Every record starts/s, /^const \w+ = (\d+);/gm);
export const tableTypes = () =>
  found("router/definitions.ts", /^.*export function define/s, /(?:type:|\|) "([\w-]+)"/g);
export const noteFields = () => found("router/facts.ts", /interface Facts \{.*?\n\}/s, /readonly (\w+)/g);
export const factSpaces = () =>
  found("cluster/database/registry.ts", /MIRRORED_SPACES.*?type SpaceName.*?;/s, /"([\w-]+)"/g);
