// Walks the IBM MQ headers at the front of a message's data, in either byte order and in ASCII or EBCDIC.

import { KIB } from "../../base/bytes.ts";
import { type Coding, codingOf, FORMAT_BYTES, integerAt, nameAt, statesByteOrder } from "./coding.ts";
import { Reason } from "./constants.ts";
import { invalidMessage } from "./descriptor.ts";

/** The coding is that of the application data, which starts at `headerBytes`. */
export interface HeaderChain extends Coding {
  readonly headerBytes: number;
}

interface Structure {
  /** Unless the header states its own. */
  readonly length?: number;
  readonly shortest?: number;
  /** Absent where the coding before the header carries on past it. */
  readonly encodingAt?: number;
  readonly formatAt: number;
}

export const EXTENSION_FORMAT = "MQHMDE";
export const EXTENSION_BYTES = 72;
/** A broker looks for the headers in a large message's first piece, so they must fit well inside one. */
export const MOST_HEADER_BYTES = 128 * KIB;
export const MOST_HEADERS = 100;
const LENGTH_AT = 8;
const SHORTEST_HEADER = 28;

const STANDARD: Structure = { encodingAt: 12, formatAt: 20 };
const STRUCTURES = new Map<string, Structure>([
  ["MQDEAD", { length: 172, encodingAt: 108, formatAt: 116 }],
  ["MQXMIT", { length: 428, encodingAt: 128, formatAt: 136 }],
  ["MQIMS", { shortest: 84, formatAt: 20 }],
  ...Object.entries({
    [EXTENSION_FORMAT]: EXTENSION_BYTES,
    MQHRF: 32,
    MQHRF2: 36,
    MQHDIST: 48,
    MQHREF: 108,
    MQHWIH: 120,
    MQHEPCF: 68,
  }).map(([name, shortest]) => [name, { ...STANDARD, shortest }] as const),
]);

export function namesHeader(format: string | undefined): boolean {
  return structureOf(format) !== undefined;
}

/** Throws MESSAGE_INVALID if a header is cut short or states an impossible length, or the chain is too long. */
export function walkHeaders(data: Buffer, first: Coding): HeaderChain {
  let chain: HeaderChain = { ...codingOf(first), headerBytes: 0 };
  for (let count = 1; namesHeader(chain.format); count++) {
    if (count > MOST_HEADERS) throw tooLong();
    chain = stepOverHeader(data, chain);
  }
  return chain;
}

/** Goes past the one header that starts at `headerBytes`. */
export function stepOverHeader(data: Buffer, { headerBytes: at, ...coding }: HeaderChain): HeaderChain {
  let { encoding, characterSet } = coding;
  const structure = structureOf(coding.format)!;
  const integer = (offset: number): number => integerAt(data, at + offset, coding.encoding);
  const length = structure.length ?? (data.length - at >= SHORTEST_HEADER ? integer(LENGTH_AT) : 0);
  if (length < (structure.shortest ?? SHORTEST_HEADER) || length > data.length - at) {
    const problem = `The IBM MQ header at byte ${at} is cut short, or its length is wrong. Check the format and the encoding.`;
    throw invalidMessage(
      problem,
      coding.format?.trimEnd() === EXTENSION_FORMAT ? Reason.descriptorExtension : Reason.header,
    );
  }
  if (at + length > MOST_HEADER_BYTES) throw tooLong();
  if (structure.encodingAt !== undefined) {
    const [statedEncoding, statedSet] = [integer(structure.encodingAt), integer(structure.encodingAt + 4)];
    // A field that states nothing means "as before".
    if (statesByteOrder(statedEncoding)) encoding = statedEncoding;
    if (statedSet > 0) characterSet = String(statedSet);
  }
  const header = data.subarray(at, at + length);
  return { headerBytes: at + length, format: nameAt(header, structure.formatAt, FORMAT_BYTES), encoding, characterSet };
}

function structureOf(format = ""): Structure | undefined {
  return STRUCTURES.get(format.trimEnd()) ?? (format.startsWith("MQH") ? STANDARD : undefined);
}

function tooLong(): Error {
  const problem = `The message has over ${MOST_HEADERS} IBM MQ headers, or over ${MOST_HEADER_BYTES} bytes of them. Put large data after the headers.`;
  return invalidMessage(problem, Reason.header);
}
