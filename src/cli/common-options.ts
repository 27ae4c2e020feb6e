// The options that commands share: which broker is meant, and the form of the answer.

import { type Command, InvalidArgumentError, Option } from "commander";
import { DURATION_FORM, parseDuration } from "../base/units.ts";

export const DEFAULT_DATA_DIRECTORY = "data";

export interface CommonOptions {
  readonly data?: string;
  readonly url?: string;
  readonly json?: boolean;
}

export function addCommonOptions(command: Command): Command {
  return command
    .option("--data <dir>", "the broker's data directory (default: $WAYBILL_DATA, or ./data)", notEmpty)
    .option("--json", "answer in JSON, one object to a line");
}

export function urlOption(
  description = "a broker elsewhere, as amqp://user:password@host:port (default: $WAYBILL_URL)",
): Option {
  return new Option("--url <url>", description).argParser(notEmpty).conflicts("data");
}

export function dataDirectoryOf(options: CommonOptions): string {
  return options.data ?? (process.env.WAYBILL_DATA || DEFAULT_DATA_DIRECTORY);
}

/** A flag outranks a variable, so `--data` sets WAYBILL_URL aside. */
export function urlOf(options: CommonOptions): string | undefined {
  return options.data === undefined ? (options.url ?? (process.env.WAYBILL_URL || undefined)) : undefined;
}

/** An unset shell variable leaves an empty argument, which must not come to mean the current directory. */
export function notEmpty(value: string): string {
  if (value === "") throw new InvalidArgumentError("It cannot be empty.");
  return value;
}

/** Collects the values of an option that may be given several times. */
export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function parseTimeout(text: string): number {
  const timeoutMs = parseDuration(text);
  if (!timeoutMs) throw new InvalidArgumentError(`Give ${DURATION_FORM}, and more than 0.`);
  return timeoutMs;
}
