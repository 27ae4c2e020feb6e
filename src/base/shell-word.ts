// Writes any text as one word of a command that is shown for the user to type.

import { printable } from "./text.ts";

export function shellWord(text: string): string {
  if (/^[\w./:@%+=,-]+$/.test(text)) return text;
  return printable(process.platform === "win32" ? `"${text}"` : `'${text.replaceAll("'", "'\\''")}'`);
}
