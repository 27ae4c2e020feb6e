// Runs one subcommand, and turns its failure into one line and an exit code.

import { type Command, CommanderError } from "commander";
import { type ErrorCode, WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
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

export async function runProgram(program: Command, args: readonly string[]): Promise<void> {
  let json = false;
  program.hook("preAction", (_, command) => {
    json = command.opts<CommonOptions>().json === true;
  });
  // Whoever writes learns of a failure from the write itself. Unheard, this event would end the process.
  process.stdout.on("error", () => {});
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    process.exitCode = report(error, json);
  }
}

function report(error: unknown, json: boolean): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  // Anything else is a bug, and its stack trace belongs in the report.
  if (!(error instanceof WaybillError)) throw error;
  const { code, message } = error;
  process.stderr.write(json ? jsonLine({ error: { code, message } }) : `waybill: ${printable(message)}\n`);
  return USAGE_CODES.includes(code) ? BAD_USAGE : FAILED;
}
