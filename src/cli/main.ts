// The `waybill` command: runs one subcommand, and turns its failure into one line and an exit code.

import { Command, CommanderError } from "commander";
import { about } from "../base/about.ts";
import { type ErrorCode, WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import { commandName } from "./command-hints.ts";
import type { CommonOptions } from "./common-options.ts";
import { jsonLine } from "./output.ts";

const FAILED = 1;
const BAD_USAGE = 2;
const USAGE_CODES: readonly ErrorCode[] = [
  "USAGE",
  "SETTING_INVALID",
  "SELECTOR_INVALID",
  "OBJECT_INVALID",
  "CONFIRMATION_NEEDED",
];

type Loader = () => Promise<(program: Command) => void>;

/** The commands that are not made from the table of operations, by their names. */
const WRITTEN: Record<string, Loader> = {
  start: async () => (await import("./start.ts")).addStartCommand,
  send: async () => (await import("./send.ts")).addSendCommand,
  receive: async () => (await import("./receive.ts")).addReceiveCommand,
  object: async () => (await import("./object.ts")).addObjectCommands,
  user: async () => (await import("./user.ts")).addUserCommands,
  access: async () => (await import("./access.ts")).addAccessCommands,
  cert: async () => (await import("./cert.ts")).addCertCommands,
  health: async () => (await import("./health.ts")).addHealthCommand,
  "backup restore": async () => (await import("./backup.ts")).addBackupCommands,
  store: async () => (await import("./store.ts")).addStoreCommands,
  import: async () => (await import("./import.ts")).addImportCommands,
  top: async () => (await import("./top.ts")).addTopCommand,
  console: async () => (await import("./console.ts")).addConsoleCommand,
};

let json = false;

const program = new Command("waybill")
  .description(about.description)
  .version(about.version)
  .exitOverride()
  .configureOutput({ outputError: (text, write) => write(usageLine(text)) })
  .hook("preAction", (_, command) => {
    json = command.opts<CommonOptions>().json === true;
  });

// Loading every command would take longer than most of them run, so only help and a mistyped one do that.
const typed = process.argv.slice(2, 4);
const written = Object.entries(WRITTEN);
const wanted = written.filter(([names]) => names.split(" ").includes(typed[0]!));
if (wanted.length > 0) await addCommands(wanted);
else {
  const { addOperationCommands, isOperationCommand } = await import("./operations.ts");
  if (!isOperationCommand(typed[0])) await addCommands(written);
  addOperationCommands(program, typed);
}

// Whoever writes learns of a failure from the write itself. Unheard, this event would end the process.
process.stdout.on("error", () => {});

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
}

async function addCommands(entries: readonly [string, Loader][]): Promise<void> {
  for (const add of await Promise.all(entries.map(([, load]) => load()))) add(program);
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
