// The `waybill` command: runs one subcommand, and turns its failure into one line and an exit code.

import { Command, CommanderError } from "commander";
import { about } from "../base/about.ts";
import { type ErrorCode, WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { addAccessCommands } from "./access.ts";
import { addBackupCommands } from "./backup.ts";
import { addCertCommands } from "./cert.ts";
import { commandName } from "./command-hints.ts";
import type { CommonOptions } from "./common-options.ts";
import { addHealthCommand } from "./health.ts";
import { addObjectCommands } from "./object.ts";
import { jsonLine } from "./output.ts";
import { addReceiveCommand } from "./receive.ts";
import { addSendCommand } from "./send.ts";
import { addStartCommand } from "./start.ts";
import { addStoreCommands } from "./store.ts";
import { addUserCommands } from "./user.ts";

const FAILED = 1;
const BAD_USAGE = 2;
const USAGE_CODES: readonly ErrorCode[] = [
  "USAGE",
  "SETTING_INVALID",
  "SELECTOR_INVALID",
  "OBJECT_INVALID",
  "CONFIRMATION_NEEDED",
];

let json = false;

const program = new Command("waybill")
  .description(about.description)
  .version(about.version)
  .exitOverride()
  .configureOutput({ outputError: (text, write) => write(usageLine(text)) })
  .hook("preAction", (_, command) => {
    json = command.opts<CommonOptions>().json === true;
  });
addStartCommand(program);
addSendCommand(program);
addReceiveCommand(program);
addObjectCommands(program);
addUserCommands(program);
addAccessCommands(program);
addCertCommands(program);
addHealthCommand(program);
addBackupCommands(program);
addStoreCommands(program);

// The table of operations is loaded only if the command may be one of them.
const typed = process.argv.slice(2, 4);
if (!program.commands.some((command) => command.name() === typed[0])) {
  const [{ addOperationCommands }, { addTopCommand }] = await Promise.all([
    import("./operations.ts"),
    import("./top.ts"),
  ]);
  addOperationCommands(program, typed);
  addTopCommand(program);
}

// Whoever writes learns of a failure from the write itself. Unheard, this event would end the process.
process.stdout.on("error", () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  // Anything else is a bug, and its stack trace belongs in the report.
  if (!(error instanceof WaybillError)) throw error;
  const { code, message } = error;
  process.stderr.write(json ? jsonLine({ error: { code, message } }) : `waybill: ${printable(message)}\n`);
  return USAGE_CODES.includes(code) ? BAD_USAGE : FAILED;
}

function usageLine(commanderText: string): string {
  const problem = commanderText
    .trim()
    .replace(/^error: /, "")
    .replace("\n(Did you mean", " (did you mean")
    .replace(/\.$/, "");
  return `waybill: ${printable(problem)}. See \`${commandName()} help\`.\n`;
}
