// Lays a message's body out for reading.

const BYTES_PER_LINE = 16;
const DEEPEST_INDENT = 20;

/** Undefined if it is no JSON object or array. Only spaces change: writing it anew would round long numbers. */
export function indentedJson(text: string): string | undefined {
  if (!/^\s*[[{]/.test(text)) return undefined;
  try {
    JSON.parse(text);
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, DEEPEST_INDENT))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[[\]{},:]|\s+/g, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") depth--;
    if (token === "{" || token === "[" || token === ",") return token + newLine();
    if (token === "}" || token === "]") return newLine() + token;
    return token === ":" ? ": " : token.trim();
  });
}

export function hexDump(base64: string): string {
  const bytes = atob(base64);
  const hex = (value: number, digits: number) => value.toString(16).padStart(digits, "0");
  const lines: string[] = [];
  for (let at = 0; at < bytes.length; at += BYTES_PER_LINE) {
    const part = bytes.slice(at, at + BYTES_PER_LINE);
    const codes = Array.from(part, (byte) => hex(byte.charCodeAt(0), 2)).join(" ");
    lines.push(`${hex(at, 4)}  ${codes.padEnd(3 * BYTES_PER_LINE)} ${part.replace(/[^ -~]/g, ".")}`);
  }
  return lines.join("\n");
}
