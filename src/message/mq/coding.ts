// Integers and names inside IBM MQ's headers, in either byte order and in ASCII or EBCDIC.

import { quote } from "../../base/text.ts";
import { Reason } from "./constants.ts";
import { invalidMessage } from "./descriptor.ts";

/** What describes the bytes that come next: the message's descriptor, or the header before them. */
export interface Coding {
  readonly format: string | undefined;
  readonly encoding: number | undefined;
  readonly characterSet: string | undefined;
}

export const FORMAT_BYTES = 8;
/** What a message that states no encoding is taken to have. */
export const BIG_ENDIAN = 273;

/** The characters of format names, which are the same in every EBCDIC code page: each run with its first code. */
const EBCDIC_RUNS = [
  [" ", 0x40],
  [".", 0x4b],
  ["-/", 0x60],
  ["_", 0x6d],
  ["abcdefghi", 0x81],
  ["jklmnopqr", 0x91],
  ["stuvwxyz", 0xa2],
  ["ABCDEFGHI", 0xc1],
  ["JKLMNOPQR", 0xd1],
  ["STUVWXYZ", 0xe2],
  ["0123456789", 0xf0],
] as const;

const FROM_EBCDIC = new Map(
  EBCDIC_RUNS.flatMap(([run, first]) => Array.from(run, (character, i) => [first + i, character] as const)),
);
const TO_EBCDIC = new Map(Array.from(FROM_EBCDIC, ([code, character]) => [character, code]));

const EBCDIC_SETS =
  /^(37|27[3578]|28[045]|29[07]|42[034]|500|838|87[015]|880|905|918|924|93[03579]|102[5-7]|1047|1097|1112|112[23]|114\d|115[3-8]|1160|1364|1371|1388|139[09]|4971|5026|5035)$/;
const NAMED_SETS = new Map(Object.entries({ "utf-8": 1208, "iso-8859-1": 819, "us-ascii": 367 }));

export function codingOf({ format, encoding, characterSet }: Coding): Coding {
  return { format, encoding, characterSet };
}

export function statesByteOrder(encoding: number): boolean {
  return (encoding & 15) === 1 || isLittleEndian(encoding);
}

/** IBM's number for a character set that is written as in `1208`, `UTF-8`, `IBM037` or `Cp500`. */
export function numberOfSet(characterSet = ""): number | undefined {
  const digits = /^(?:(?:x-)?ibm-?|cp|windows-)?(\d{1,5})$/i.exec(characterSet)?.[1];
  return digits === undefined ? NAMED_SETS.get(characterSet.toLowerCase()) : Number(digits);
}

export function integerAt(bytes: Buffer, at: number, encoding: number | undefined): number {
  return isLittleEndian(encoding) ? bytes.readInt32LE(at) : bytes.readInt32BE(at);
}

export function writeInteger(bytes: Buffer, at: number, value: number, encoding: number | undefined): void {
  if (isLittleEndian(encoding)) bytes.writeInt32LE(value, at);
  else bytes.writeInt32BE(value, at);
}

/** A header begins with a capital letter, whose code tells ASCII from EBCDIC even if the message names no set. */
export function nameAt(header: Buffer, at: number, length: number): string {
  const codes = header.subarray(at, at + length);
  const end = codes.indexOf(0);
  const name = end < 0 ? codes : codes.subarray(0, end);
  const isAscii = header[0]! < 0x80;
  return (
    isAscii ? name.toString("latin1") : Array.from(name, (code) => FROM_EBCDIC.get(code) ?? "?").join("")
  ).trimEnd();
}

/** Pads it with blanks. Throws MESSAGE_INVALID if it does not fit, or has a character that the set may lack. */
export function nameBytes(name: string, length: number, characterSet: string | undefined): Buffer {
  const isEbcdic = EBCDIC_SETS.test(String(numberOfSet(characterSet)));
  const ascii = (character: string) => (/[ -~]/.test(character) ? character.charCodeAt(0) : undefined);
  const codes = Array.from(name.padEnd(length), (character) =>
    isEbcdic ? TO_EBCDIC.get(character) : ascii(character),
  );
  if (codes.length === length && !codes.includes(undefined)) return Buffer.from(codes as number[]);
  const problem = `The format ${quote(name)} cannot stand in an IBM MQ header. Use up to ${length} letters and digits.`;
  throw invalidMessage(problem, Reason.descriptorExtension);
}

function isLittleEndian(encoding: number | undefined): boolean {
  return ((encoding ?? 0) & 15) === 2;
}
