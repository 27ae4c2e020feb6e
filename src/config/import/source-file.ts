// Reads a file of the old broker.

import { readFileSync, statSync } from "node:fs";
import { MIB } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { describeFileFailure } from "../../base/files.ts";
import { quote } from "../../base/text.ts";

const LARGEST_FILE_MIB = 16;

export function sourceError(path: string, line: number | undefined, problem: string): WaybillError {
  return new WaybillError("INPUT_FAILED", `${quote(path)}${line === undefined ? "" : ` line ${line}`}: ${problem}`);
}

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch (error) {
    // One that cannot be looked at must not pass for one that is not there.
    return (error as NodeJS.ErrnoException).code === "EACCES";
  }
}

export function readSourceBytes(path: string): Buffer {
  try {
    const found = statSync(path);
    if (found.isFile() && found.size <= LARGEST_FILE_MIB * MIB) return readFileSync(path);
  } catch (cause) {
    const message = `Cannot read ${quote(path)}: ${describeFileFailure(cause)}. Check its path and permissions.`;
    throw new WaybillError("INPUT_FAILED", message, { cause });
  }
  throw sourceError(path, undefined, `this is not a file of up to ${LARGEST_FILE_MIB} MiB. Check its path.`);
}

export function readSourceText(path: string): string {
  const text = new TextDecoder("utf-8").decode(readSourceBytes(path));
  if (text.includes("\0")) throw notUtf8(path, 1);
  return text;
}

/** For a part that counts. A comment may be in any encoding. */
export function checkDecoded(text: string, path: string, line: number): string {
  if (text.includes("\ufffd")) throw notUtf8(path, line);
  return text;
}

function notUtf8(path: string, line: number): WaybillError {
  return sourceError(path, line, "this is not UTF-8 text. Save a copy of the file as UTF-8, and import that.");
}
