// Checks the `waybill` commands in a line of shell, or in a synopsis, against the command's own grammar.

import type { Command } from "commander";
import { parse } from "shell-quote";
import { programFor, withHelpAsFlag } from "../../src/cli/program.ts";
import { findKey } from "../../src/config/setting-keys.ts";
import { knownKeys } from "../../src/config/settings.ts";

const NOUNS = (await programFor([])).commands.filter((one) => one.commands.length > 0).map((one) => one.name());
const PLACEHOLDER = /^([A-Z][A-Z-]+|\.\.\.)$/;

/** What is wrong with them. Prose may leave arguments out, which a line that `isWhole` may not. */
export async function mistakesIn(line: string, isWhole: boolean): Promise<string[]> {
  const mistakes = await Promise.all(commandsIn(line, isWhole).map((words) => mistakeIn(words, isWhole)));
  return mistakes.flatMap((mistake) => (mistake ? `${line}: ${mistake}` : []));
}

function commandsIn(line: string, isWhole: boolean): string[][] {
  // Prose also writes `bridge list` for `waybill bridge list`.
  const named = !isWhole && NOUNS.some((noun) => line.startsWith(`${noun} `)) ? `waybill ${line}` : line;
  const [choice] = /(?<= )[a-z]+(\|[a-z]+)+/.exec(named) ?? [];
  if (choice) return choice.split("|").flatMap((word) => commandsIn(named.replace(choice, word), isWhole));

  const text = isWhole ? named : named.replace(/[[\]]|(?<=\S)\.\.\.| \|(?= --)/g, "");
  const pieces: string[][] = [[]];
  for (const word of parse(text.replaceAll("node bin/waybill.js", "waybill"), (name) => `$${name}`)) {
    if (typeof word === "string" || "pattern" in word) pieces.at(-1)!.push(word.pattern ?? word);
    else pieces.push([]);
  }
  const runner = /^(\w+=\S* |sudo (-u \S+ )?|npx |docker exec \S+ )*(?=waybill( |$))/;
  return pieces.flatMap((words) => {
    const [before] = runner.exec(words.join(" ")) ?? [];
    return before === undefined ? [] : [words.slice(before.split(" ").length)];
  });
}

async function mistakeIn(typed: string[], isWhole: boolean): Promise<string | undefined> {
  const words = [...withHelpAsFlag(typed)];
  let command: Command = await programFor(words);
  while (command.commands.length > 0 && words.length > 0 && !words[0].startsWith("-")) {
    const word = words.shift()!;
    if (!isWhole && PLACEHOLDER.test(word)) return undefined;
    const next = command.commands.find((one) => one.name() === word);
    if (!next) return `${command.name()} has no command "${word}"`;
    command = next;
  }
  const operands = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (word === "--") operands.push(...words.splice(0));
    else if (word === "--help") return undefined;
    else if (!/^-./.test(word)) operands.push(word);
    else {
      const option = command.options.find(({ long, short }) => word === long || word === short);
      if (!option) return `${command.name()} has no option ${word}`;
      const value = option.required ? words.shift() : "";
      if (value === undefined && isWhole) return `${word} needs a value`;
      const [key] = value?.split("=") ?? [];
      if (word === "--set" && key && key !== "key" && !findKey(knownKeys, key)) return `there is no setting ${key}`;
    }
  }
  const wanted = command.registeredArguments;
  if (operands.length > wanted.length && !wanted.at(-1)?.variadic) return "too many arguments";
  if (isWhole && operands.length < wanted.filter((one) => one.required).length) return "an argument is missing";
  return undefined;
}
