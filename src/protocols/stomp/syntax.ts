// The commands of STOMP, and how each version writes a header.

import { isUtf8 } from "node:buffer";
import type { ByteBuffer } from "../../base/byte-buffer.ts";
import { view } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { type HeaderList, MAX_HEADERS, matches } from "../text/header-list.ts";

export const VERSIONS = ["1.0", "1.1", "1.2"] as const;
export type Version = (typeof VERSIONS)[number];

/** The most frequent come first. */
const COMMANDS = [
  "SEND",
  "ACK",
  "NACK",
  "BEGIN",
  "COMMIT",
  "ABORT",
  "SUBSCRIBE",
  "UNSUBSCRIBE",
  "CONNECT",
  "STOMP",
  "DISCONNECT",
] as const;
export type Command = (typeof COMMANDS)[number];
const COMMAND_BYTES = COMMANDS.map((command) => Buffer.from(command));
export const LONGEST_COMMAND_LINE = "UNSUBSCRIBE\r\n".length;

export const NUL = 0x00;
export const LF = 0x0a;
export const CR = 0x0d;
export const COLON = 0x3a;
const SPACE = 0x20;
const BACKSLASH = 0x5c;

export function violation(message: string): WaybillError {
  return new WaybillError("PROTOCOL_VIOLATION", message);
}

export function readCommand(bytes: Buffer, start: number, lineEnd: number): Command {
  const end = bytes[lineEnd - 1] === CR ? lineEnd - 1 : lineEnd;
  for (let i = 0; i < COMMANDS.length; i++) if (matches(bytes, start, end, COMMAND_BYTES[i]!)) return COMMANDS[i]!;
  const text = quote(bytes.toString("latin1", start, end));
  throw violation(`${text} is not a STOMP command. Check the client's protocol, and the length of the frame before.`);
}

/** For each byte, what stands for it in a header, if not itself. */
type Escapes = readonly (Buffer | undefined)[];

/** Stands for what a version has no way to write, and a client might take for the end of a header or frame. */
const LOST = "\ufffd";

function escapes(pairs: Record<string, string>): Escapes {
  const all = { "\0": LOST, "\n": LOST, "\r": LOST, ...pairs } as Record<string, string>;
  return Array.from({ length: 256 }, (_, byte) => {
    const text = all[String.fromCharCode(byte)];
    return text === undefined ? undefined : Buffer.from(text);
  });
}

export interface Dialect {
  readonly version: Version;
  readonly inNames: Escapes;
  readonly inValues: Escapes;
  /** By the byte after a backslash, the byte that is meant. */
  readonly unescapes: ReadonlyMap<number, number> | undefined;
  readonly trims: boolean;
}

function escaping(version: Version, pairs: Record<string, string>): Dialect {
  const table = escapes(pairs);
  const unescapes = new Map(Object.entries(pairs).map(([meant, code]) => [code.charCodeAt(1), meant.charCodeAt(0)]));
  return { version, inNames: table, inValues: table, unescapes, trims: false };
}

const SINCE_1_1 = { "\n": "\\n", ":": "\\c", "\\": "\\\\" };
/** CONNECT and CONNECTED are written like this in every version. */
export const UNESCAPED: Dialect = {
  version: "1.0",
  inNames: escapes({ ":": LOST }),
  inValues: escapes({}),
  unescapes: undefined,
  trims: false,
};
export const DIALECTS: Record<Version, Dialect> = {
  "1.0": { ...UNESCAPED, trims: true },
  "1.1": escaping("1.1", SINCE_1_1),
  "1.2": escaping("1.2", { ...SINCE_1_1, "\r": "\\r" }),
};

export function writeEscaped(out: ByteBuffer, table: Escapes, bytes: Buffer, start: number, end: number): void {
  const target = out.reserve(3 * (end - start));
  let at = out.length;
  for (let i = start; i < end; i++) {
    const byte = bytes[i]!;
    const replacement = table[byte];
    if (replacement === undefined) target[at++] = byte;
    else for (let k = 0; k < replacement.length; k++) target[at++] = replacement[k]!;
  }
  out.length = at;
}

export function writeHeaders(out: ByteBuffer, dialect: Dialect, headers: HeaderList, from = 0): void {
  const { bytes } = headers;
  for (let i = from; i < headers.count; i++) {
    const valueStart = headers.valueStart(i);
    writeEscaped(out, dialect.inNames, bytes, headers.nameStart(i), valueStart);
    out.reserve(1)[out.length++] = COLON;
    writeEscaped(out, dialect.inValues, bytes, valueStart, headers.valueEnd(i));
    out.reserve(1)[out.length++] = LF;
  }
}

/** Reads the lines from `start` up to an empty one or `end`. The byte before `start` ended the command's line. */
export function readHeaders(into: HeaderList, dialect: Dialect, bytes: Buffer, start: number, end: number): void {
  // Before 1.2 a carriage return is data, unless the client evidently ends its lines with one.
  const dropsCr = dialect.version !== "1.1" || bytes[start - 2] === CR;
  let seen = 0;
  into.clear().reserve(end - start);
  for (let line = start, next = start; line < end; line = next + 1) {
    let colon = -1;
    for (next = line; next < end && bytes[next] !== LF; next++) {
      seen |= bytes[next]!;
      if (colon < 0 && bytes[next] === COLON) colon = next;
    }
    const hasCr = next > line && bytes[next - 1] === CR;
    if (next === line || (hasCr && next === line + 1)) {
      end = line;
      break;
    }
    if (colon <= line)
      throw violation(`${lineOf(into)} is not a header. Write name:value, and an empty line before the body.`);
    if (into.count === MAX_HEADERS) {
      throw new WaybillError("LIMIT_EXCEEDED", `The frame has over ${MAX_HEADERS} headers. Put such data in the body.`);
    }
    readField(into, dialect, bytes, line, colon);
    into.endName();
    readField(into, dialect, bytes, colon + 1, hasCr && dropsCr ? next - 1 : next);
    into.endValue();
  }
  if (seen > 0x7f && !isUtf8(view(bytes, start, end))) throw violation("A header is not UTF-8. Encode headers so.");
}

/** Names the line that is being read. Its text is never shown, since it may hold a password and errors are logged. */
function lineOf(headers: HeaderList): string {
  return `Line ${headers.count + 2} of the frame`;
}

function readField(
  into: HeaderList,
  { trims, unescapes, version }: Dialect,
  bytes: Buffer,
  start: number,
  end: number,
) {
  while (trims && start < end && bytes[start] === SPACE) start++;
  while (trims && start < end && bytes[end - 1] === SPACE) end--;
  const target = into.bytes;
  let at = into.length;
  for (let i = start; i < end; i++) {
    let byte = bytes[i];
    if (byte === BACKSLASH && unescapes !== undefined) byte = ++i < end ? unescapes.get(bytes[i]!) : undefined;
    if (byte === undefined)
      throw violation(`${lineOf(into)} has an escape that STOMP ${version} does not define. Write a backslash as two.`);
    target[at++] = byte;
  }
  into.length = at;
}
