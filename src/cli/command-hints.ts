// Spells out a command for the user to type next, in the way that this one was started.

import { basename, delimiter, dirname, relative, resolve } from "node:path";
import { shellWord } from "../base/shell-word.ts";
import { DEFAULT_DATA_DIRECTORY } from "./common-options.ts";

export function commandName(script = process.argv[1] ?? "", env = process.env): string {
  const near = relative(".", script);
  const isBelow = !near.startsWith("..");
  if (basename(script) !== "waybill") return `node ${shellWord(isBelow ? near : script)}`;
  // npm puts the command on the path only while it runs it.
  if (env.npm_command) return "npx waybill";
  const isOnPath = env.PATH?.split(delimiter).some((directory) => resolve(directory) === dirname(script));
  return isOnPath ? "waybill" : shellWord(isBelow ? `./${near}` : script);
}

export function commandHint(words: string, directory = DEFAULT_DATA_DIRECTORY): string {
  const data = resolve(directory) === resolve(DEFAULT_DATA_DIRECTORY) ? "" : ` --data ${shellWord(directory)}`;
  return `${commandName()} ${words}${data}`;
}
