// Asks the user before something is destroyed.

import { createInterface } from "node:readline/promises";
import { WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";

/** Rejects unless the user agrees. With no terminal to ask at, only `--yes` can. */
export async function confirm(warning: string): Promise<void> {
  if (!process.stdin.isTTY) throw new WaybillError("CONFIRMATION_NEEDED", `${warning} To go ahead, add --yes.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const reply = await new Promise<string>((resolve) => {
    terminal.on("close", () => resolve(""));
    terminal.question(`${printable(warning)}\nGo ahead? [y/N] `).then(resolve, () => resolve(""));
  });
  terminal.close();
  if (!/^y(es)?$/i.test(reply.trim())) throw new WaybillError("ABORTED", "Nothing was changed.");
}
