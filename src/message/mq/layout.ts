// What a message says of itself, whichever version of the descriptor it came with.

import { EMPTY } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Envelope } from "../envelope.ts";
import { type Coding, codingOf } from "./coding.ts";
import { descriptorOf, type GroupFields, groupFieldsOf, type MqDescriptor } from "./descriptor.ts";
import { readExtension } from "./extension.ts";
import { EXTENSION_BYTES, EXTENSION_FORMAT, walkHeaders } from "./header-chain.ts";

export interface Layout {
  readonly descriptor: MqDescriptor;
  /** Whether its fields came in an MQMDE. */
  readonly hasExtension: boolean;
  /** Undefined for a report whose MQMDE was cut off, and which so does not say what it is about. */
  readonly fields: GroupFields | undefined;
  /** These three are of what follows any MQMDE. */
  readonly coding: Coding;
  readonly data: Buffer;
  readonly headerBytes: number;
}

/** `data` is the message's, or its first piece. Throws MESSAGE_INVALID if its properties or headers make no sense. */
export function layoutOf(message: Envelope, data: Buffer): Layout {
  const descriptor = descriptorOf(message);
  // A peer that knows no segments takes the MQMDE, and the headers after it, for data. Its reports cut them anywhere.
  const mayBeCut = descriptor.feedback !== 0 && descriptor.format === EXTENSION_FORMAT;
  const cut = { descriptor, coding: { ...codingOf(descriptor), format: undefined }, data: EMPTY, headerBytes: 0 };
  // Beside stated flags, an MQMDE is just another header.
  const isVersion1 = descriptor.flags === 0;
  if (isVersion1 && mayBeCut && data.length < EXTENSION_BYTES)
    return { ...cut, hasExtension: false, fields: undefined };

  const extension = isVersion1 ? readExtension(data, descriptor) : undefined;
  const hasExtension = extension !== undefined;
  const fields = extension ?? groupFieldsOf(message, descriptor, descriptor.originalLength);
  const coding = codingOf(extension ?? descriptor);
  const rest = hasExtension ? data.subarray(EXTENSION_BYTES) : data;
  try {
    return { descriptor, hasExtension, fields, coding, data: rest, headerBytes: walkHeaders(rest, coding).headerBytes };
  } catch (error) {
    if (!(mayBeCut && error instanceof WaybillError)) throw error;
    return { ...cut, hasExtension, fields };
  }
}
