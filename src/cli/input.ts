// Standard input: message bodies and passwords.

import { createInterface } from "node:readline";
import { buffer } from "node:stream/consumers";
import { WaybillError } from "../base/errors.ts";

export function readInput(): Promise<Buffer> {
  if (process.stdin.isTTY) process.stderr.write("Reading standard input. End it with Ctrl-D.\n");
  return buffer(process.stdin);
}

export async function readInputText(): Promise<string> {
  const bytes = await readInput();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new WaybillError("USAGE", "Standard input is not UTF-8 text. Convert it to UTF-8 first.", { cause });
  }
}

export async function readNewPassword(options: { readonly passwordStdin?: boolean }): Promise<string> {
  if (options.passwordStdin) return (await readInputText()).replace(/\r?\n$/, "");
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
