// What a command prints. Standard output has its answer, and nothing else.

import { fdatasync, fstatSync, writeFileSync } from "node:fs";
import { promisify } from "node:util";
import { WaybillError } from "../base/errors.ts";
import { describeFileFailure } from "../base/files.ts";
import { printable } from "../base/text.ts";
import type { CommonOptions } from "./common-options.ts";

export function isOutputAFile(): boolean {
  return fstatSync(process.stdout.fd).isFile();
}

/** Resolves once the operating system has taken all of the data. */
export async function writeOutput(data: string | Uint8Array): Promise<void> {
  try {
    // On a file, Node's stream takes a short write for a whole one, and so would hide a disk that fills.
    if (isOutputAFile()) return writeFileSync(process.stdout.fd, data);
    await new Promise<void>((resolve, reject) => {
      process.stdout.write(data, (error) => (error ? reject(error) : resolve()));
    });
  } catch (cause) {
    throw unwritable(cause);
  }
}

/** If standard output is a file, resolves once what was written to it is on the disk. */
export async function syncOutput(): Promise<void> {
  try {
    if (isOutputAFile()) await promisify(fdatasync)(process.stdout.fd);
  } catch (cause) {
    throw unwritable(cause);
  }
}

function unwritable(cause: unknown): WaybillError {
  const message = `Cannot write to standard output: ${describeFileFailure(cause)}. Check where it leads.`;
  return new WaybillError("OUTPUT_FAILED", message, { cause });
}

export function answer(options: CommonOptions, fields: object, lines: readonly string[]): Promise<void> {
  return writeOutput(options.json ? jsonLine(fields) : lines.map((line) => `${printable(line)}\n`).join(""));
}

/** Tells of something that does not end the command. */
export function warn(options: CommonOptions, { code, message }: WaybillError, consequence = ""): void {
  const warning = { code, message: `${message} ${consequence}`.trim() };
  process.stderr.write(options.json ? jsonLine({ warning }) : `waybill: ${printable(warning.message)}\n`);
}

/** Rows as lines, with their columns lined up. */
export function table(rows: readonly (readonly string[])[]): string[] {
  const widths = rows.reduce<number[]>((most, row) => row.map((cell, i) => Math.max(cell.length, most[i] ?? 0)), []);
  return rows.map((row) => row.map((cell, i) => (i === row.length - 1 ? cell : cell.padEnd(widths[i]!))).join("  "));
}

export function jsonLine(value: unknown): string {
  return `${toJson(value)}\n`;
}

/** Bytes become base64. A number that JSON would round or drop becomes a string. */
export function toJson(value: unknown): string {
  const json = JSON.stringify(value, function (this: Record<string, unknown>, key, converted) {
    const original = this[key];
    if (original instanceof Uint8Array) return Buffer.from(original).toString("base64");
    if (original instanceof Map) return Object.fromEntries(original);
    if (typeof original === "bigint") return Number.isSafeInteger(Number(original)) ? Number(original) : `${original}`;
    return typeof original === "number" && !Number.isFinite(original) ? `${original}` : converted;
  });
  return printable(json ?? "null");
}
