// What a command is given to read: files, standard input, assignments and passwords.

import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { WaybillError } from "../base/errors.ts";
import { describeFileFailure } from "../base/files.ts";
import { quote } from "../base/text.ts";

export function readNamedFile(path: string): Promise<Buffer> {
  return readFile(path).catch((cause) => {
    throw unreadable(quote(path), cause);
  });
}

export function unreadable(what: string, cause: unknown): WaybillError {
  const message = `Cannot read ${what}: ${describeFileFailure(cause)}. Check its path and permissions.`;
  return new WaybillError("INPUT_FAILED", message, { cause });
}

/** Splits `key=value`. The error does not repeat the text, which may be a password. */
export function splitAssignment(text: string, subject: string): [key: string, value: string] {
  const at = text.indexOf("=");
  if (at < 1) throw new WaybillError("USAGE", `${subject} must be written as key=value, with no space around the =.`);
  return [text.slice(0, at), text.slice(at + 1)];
}

export function standardInput(): NodeJS.ReadStream {
  if (process.stdin.isTTY) process.stderr.write("Reading standard input. End it with Ctrl-D.\n");
  return process.stdin;
}

export function textOfInput(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new WaybillError("USAGE", "The input is not UTF-8 text. Convert it to UTF-8 first.", { cause });
  }
}

export async function readNewPassword(options: { readonly passwordStdin?: boolean }): Promise<string> {
  if (options.passwordStdin) return textOfInput(await buffer(standardInput())).replace(/\r?\n$/, "");
  if (!process.stdin.isTTY) {
    throw new WaybillError("USAGE", "There is no terminal to ask for a password. Pipe it in, with --password-stdin.");
  }
  // With nowhere to echo to, the line editor keeps the typing hidden.
  const terminal = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
  const lines = terminal[Symbol.asyncIterator]();
  const ask = async (question: string): Promise<string> => {
    process.stderr.write(question);
    const { done, value } = await lines.next();
    process.stderr.write("\n");
    if (done) throw new WaybillError("USER_INVALID", "No password was given, so nothing was changed.");
    return value;
  };
  try {
    const password = await ask("Password: ");
    if (password === (await ask("Password again: "))) return password;
    throw new WaybillError("USER_INVALID", "The two passwords differ, so nothing was changed. Try again.");
  } finally {
    terminal.close();
  }
}
