// The MQMDE: a header that carries the group fields for whoever has only version 1 of the descriptor.

import {
  BIG_ENDIAN,
  type Coding,
  FORMAT_BYTES,
  integerAt,
  nameAt,
  nameBytes,
  numberOfSet,
  writeInteger,
} from "./coding.ts";
import { impliedFlags, Reason } from "./constants.ts";
import {
  GROUP_ID_BYTES,
  type GroupFields,
  invalidMessage,
  LARGEST_INT,
  LARGEST_SEQUENCE_NUMBER,
} from "./descriptor.ts";
import { EXTENSION_BYTES, EXTENSION_FORMAT, stepOverHeader } from "./header-chain.ts";

/** The coding is that of the data after it. */
export type Extension = GroupFields & Coding;

const STRUCTURE_ID = "MDE";
const ID_BYTES = 4;
const VERSION = 2;
const INHERITED_SET = -2;
const At = {
  version: 4,
  length: 8,
  encoding: 12,
  characterSet: 16,
  format: 20,
  groupId: 32,
  sequenceNumber: 56,
  offset: 60,
  flags: 64,
  originalLength: 68,
} as const;

/** It is written in the coding of its data, so the descriptor before it changes only its format. */
export function writeExtension(fields: Extension): Buffer {
  const { encoding, characterSet, offset, originalLength } = fields;
  if (Math.max(offset, originalLength) > LARGEST_INT) {
    const problem = `A version 1 descriptor cannot describe data beyond byte ${LARGEST_INT}. Send a smaller message, or use version 2.`;
    throw invalidMessage(problem, offset > LARGEST_INT ? Reason.offset : Reason.originalLength);
  }
  const header = Buffer.alloc(EXTENSION_BYTES);
  const integer = (at: number, value: number): void => writeInteger(header, at, value, encoding);
  nameBytes(STRUCTURE_ID, ID_BYTES, characterSet).copy(header);
  integer(At.version, VERSION);
  integer(At.length, EXTENSION_BYTES);
  integer(At.encoding, (encoding ?? BIG_ENDIAN) | 0);
  integer(At.characterSet, numberOfSet(characterSet) ?? INHERITED_SET);
  nameBytes(fields.format ?? "", FORMAT_BYTES, characterSet).copy(header, At.format);
  fields.groupId?.copy(header, At.groupId);
  for (const name of ["sequenceNumber", "offset", "flags", "originalLength"] as const) integer(At[name], fields[name]);
  return header;
}

/** Undefined unless the descriptor announces one. Throws MESSAGE_INVALID if that is broken. */
export function readExtension(data: Buffer, descriptor: Coding): Extension | undefined {
  if (descriptor.format !== EXTENSION_FORMAT) return undefined;
  const { headerBytes, format, encoding, characterSet } = stepOverHeader(data, { ...descriptor, headerBytes: 0 });
  const integer = (at: number, least: number, most = LARGEST_INT): number => {
    const value = integerAt(data, at, descriptor.encoding);
    if (value < least || value > most) throw broken(at);
    return value;
  };
  if (nameAt(data, 0, ID_BYTES) !== STRUCTURE_ID) throw broken(0);
  if (headerBytes !== EXTENSION_BYTES) throw broken(At.length);
  integer(At.version, VERSION, VERSION);
  const groupId = Buffer.from(data.subarray(At.groupId, At.groupId + GROUP_ID_BYTES));
  const flags = integer(At.flags, 0, 31);
  const isSameSet = numberOfSet(characterSet) === numberOfSet(descriptor.characterSet);
  return {
    groupId: groupId.some((byte) => byte !== 0) ? groupId : undefined,
    sequenceNumber: integer(At.sequenceNumber, 1, LARGEST_SEQUENCE_NUMBER),
    offset: integer(At.offset, 0),
    flags: flags | impliedFlags(flags),
    originalLength: integer(At.originalLength, -1),
    format: format || undefined,
    // The descriptor's own way of saying the same is kept, so that a round trip changes nothing.
    encoding: encoding === (descriptor.encoding ?? BIG_ENDIAN) ? descriptor.encoding : encoding,
    characterSet: isSameSet ? descriptor.characterSet : characterSet,
  };
}

function broken(at: number): Error {
  const problem = `The MQMDE at the front of the message has a bad field at byte ${at}. Check the format and the encoding.`;
  return invalidMessage(problem, Reason.descriptorExtension);
}
