// Walks the IBM MQ headers at the front of a message's data, in either byte order and in ASCII or EBCDIC.

import { Reason } from "./constants.ts";
import { invalidMessage } from "./descriptor.ts";

/** What describes the bytes that come next: the message's descriptor, or the header before them. */
export interface Coding {
  readonly format: string | undefined;
  readonly encoding: number | undefined;
  readonly characterSet: string | undefined;
}

/** The coding is that of the application data, which starts at `headerBytes`. */
export interface HeaderChain extends Coding {
  readonly headerBytes: number;
}

interface Layout {
  /** Unless the header states its own. */
  readonly length?: number;
  readonly shortest?: number;
  /** Absent where the coding before the header carries on past it. */
  readonly encodingAt?: number;
  readonly formatAt: number;
}

export const EXTENSION_FORMAT = "MQHMDE";
export const EXTENSION_BYTES = 72;
const FORMAT_BYTES = 8;
const LENGTH_AT = 8;
const SHORTEST_HEADER = 28;

const STANDARD: Layout = { encodingAt: 12, formatAt: 20 };
const LAYOUTS = new Map<string, Layout>([
  ["MQDEAD", { length: 172, encodingAt: 108, formatAt: 116 }],
  ["MQXMIT", { length: 428, encodingAt: 128, formatAt: 136 }],
  ["MQIMS", { shortest: 84, formatAt: 20 }],
  [EXTENSION_FORMAT, { ...STANDARD, shortest: EXTENSION_BYTES }],
]);

/** The characters of format names, which are the same in every EBCDIC code page: each run with its first code. */
const EBCDIC_RUNS = [
  [" ", 0x40],
  ["_", 0x6d],
  ["abcdefghi", 0x81],
  ["jklmnopqr", 0x91],
  ["stuvwxyz", 0xa2],
  ["ABCDEFGHI", 0xc1],
  ["JKLMNOPQR", 0xd1],
  ["STUVWXYZ", 0xe2],
  ["0123456789", 0xf0],
] as const;

export const EBCDIC: ReadonlyMap<number, string> = new Map(
  EBCDIC_RUNS.flatMap(([run, first]) => Array.from(run, (character, i) => [first + i, character] as const)),
);

export function namesHeader(format: string | undefined): boolean {
  return layoutOf(format) !== undefined;
}

export function isLittleEndian(encoding: number | undefined): boolean {
  return ((encoding ?? 0) & 15) === 2;
}

/** Throws MESSAGE_INVALID if a header is cut short or states an impossible length. */
export function walkHeaders(data: Buffer, first: Coding): HeaderChain {
  let { format, encoding, characterSet } = first;
  let at = 0;
  for (let layout = layoutOf(format); layout !== undefined; layout = layoutOf(format)) {
    const readInt = (isLittleEndian(encoding) ? data.readInt32LE : data.readInt32BE).bind(data);
    const length = layout.length ?? (data.length - at >= SHORTEST_HEADER ? readInt(at + LENGTH_AT) : 0);
    if (length < (layout.shortest ?? SHORTEST_HEADER) || length > data.length - at) {
      const problem = `The IBM MQ header at byte ${at} is cut short, or its length is wrong. Check the format and the encoding.`;
      throw invalidMessage(problem, format === EXTENSION_FORMAT ? Reason.descriptorExtension : Reason.header);
    }
    if (layout.encodingAt !== undefined) {
      const statedSet = readInt(at + layout.encodingAt + 4);
      encoding = readInt(at + layout.encodingAt);
      // Zero and below mean "as before".
      if (statedSet > 0) characterSet = String(statedSet);
    }
    format = formatIn(data.subarray(at, at + length), layout.formatAt);
    at += length;
  }
  return { headerBytes: at, format, encoding, characterSet };
}

function layoutOf(format = ""): Layout | undefined {
  return LAYOUTS.get(format.trimEnd()) ?? (format.startsWith("MQH") ? STANDARD : undefined);
}

/** A header begins with a capital letter, whose code tells the two families of character sets apart. */
function formatIn(header: Buffer, at: number): string {
  const name = header.subarray(at, at + FORMAT_BYTES);
  const text =
    header[0]! < 0x80 ? name.toString("latin1") : Array.from(name, (code) => EBCDIC.get(code) ?? "?").join("");
  return text.trimEnd();
}
