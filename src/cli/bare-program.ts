// The `waybill` command before it has subcommands: its name, and what it says of a mistyped line.

import { Command } from "commander";
import { about } from "../base/about.ts";
import { printable } from "../base/text.ts";
import { commandName } from "./command-hints.ts";

/** What other programs call these. The nearest spelling would offer `start` for `status`, and `top` for `stop`. */
const MEANT = new Map([
  ["status", "broker show"],
  ["stop", "broker stop"],
  ["restart", "broker restart"],
  ["reload", "broker reload"],
  ["version", "--version"],
  ["list", "queue list"],
  ["publish", "send"],
  ["consume", "receive"],
]);

export function bareProgram(args: readonly string[]): Command {
  const program: Command = new Command("waybill")
    .description(about.description)
    .version(about.version)
    .helpCommand(false)
    .addHelpText("after", () => `\n\`${commandName()} help COMMAND\` gives a command's arguments and options.`)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(usageLine(text, pathTo(program, args))) });
  return program;
}

/** The leading words that name a command. */
function pathTo(command: Command, [word, ...rest]: readonly string[]): string[] {
  const next = command.commands.find((one) => one.name() === word);
  return next ? [next.name(), ...pathTo(next, rest)] : [];
}

function usageLine(commanderText: string, path: readonly string[]): string {
  const problem = commanderText
    .trim()
    .replace(/^error: /, "")
    .replace("\n(Did you mean", " (did you mean")
    .replace(/\.$/, "")
    .replace(/^(unknown command '(\w+)').*/, (text, start, word) =>
      path.length === 0 && MEANT.has(word) ? `${start} (did you mean ${MEANT.get(word)}?)` : text,
    );
  return `waybill: ${printable(problem)}. See \`${[commandName(), "help", ...path].join(" ")}\`.\n`;
}
