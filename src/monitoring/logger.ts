// The broker's log. Whatever users' text an entry holds, it stays one line that a terminal only shows.

import { type DestinationStream, destination, pino, stdSerializers, stdTimeFunctions } from "pino";
import type { Logger } from "../base/logger.ts";
import { printable } from "../base/text.ts";

export interface LoggerOptions {
  readonly level: keyof Logger;
  readonly format: "text" | "json";
}

/** Writes at once by default, so that the last words before a crash are not lost. */
export function createLogger(
  { level, format }: LoggerOptions,
  output: DestinationStream = destination({ dest: 2, sync: true }),
): Logger {
  // In JSON an unprintable character can only be inside a string, where its escape means the same.
  const render = format === "json" ? (json: string) => json.trimEnd() : asText;
  return pino(
    {
      level,
      base: undefined,
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { error: stdSerializers.err },
      redact: ["password"],
    },
    { write: (json) => output.write(`${printable(render(json))}\n`) },
  );
}

function asText(json: string): string {
  const { time, level, msg, ...fields } = JSON.parse(json);
  const pairs = Object.entries(fields).map(([name, value]) => `${name}=${fieldText(value)}`);
  return [time, String(level).toUpperCase().padEnd(5), msg, ...pairs].join(" ");
}

/** Anything that could pass for another field is quoted. */
function fieldText(value: unknown): string {
  return typeof value === "string" && /^[\w.:/@[\]-]+$/.test(value) ? value : JSON.stringify(value);
}
