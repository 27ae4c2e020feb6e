// Transfers and dispositions, which come with every message, are read into reused objects.

import { EMPTY } from "../base/bytes.ts";
import { malformed } from "./conditions.ts";
import { Descriptor } from "./descriptors.ts";
import { LIST0 } from "./format-codes.ts";
import { ACCEPTED, type DeliveryState, deliveryState } from "./performatives.ts";
import type { Reader } from "./reader.ts";

export const ABSENT = -1;

// Every frame of a transaction carries the same state, so the last one is kept with its encoding.
let lastState: DeliveryState | undefined;
let lastEncoding: Uint8Array = EMPTY;

function readState(reader: Reader): DeliveryState | undefined {
  if (reader.skipNull()) return undefined;
  const { bytes, position: start } = reader;
  if (reader.descriptor() === Descriptor.accepted && reader.byte() === LIST0) return ACCEPTED;
  reader.position = start;
  let same = 0;
  while (same < lastEncoding.length && bytes[start + same] === lastEncoding[same]) same++;
  if (same > 0 && same === lastEncoding.length) {
    reader.take(same);
    return lastState;
  }
  const state = deliveryState.read(reader);
  if (state.kind === "transactional-state") {
    lastState = state;
    lastEncoding = Buffer.from(bytes.subarray(start, reader.position));
  }
  return state;
}

export class TransferFrame {
  handle = 0;
  deliveryId = ABSENT;
  messageFormat = 0;
  settled = false;
  more = false;
  state: DeliveryState | undefined;
  aborted = false;

  /** Leaves the reader on the payload. */
  read(reader: Reader): void {
    const frameEnd = reader.end;
    const count = reader.enterList();
    this.handle = count > 0 ? reader.unsigned(ABSENT) : ABSENT;
    if (this.handle === ABSENT) throw malformed("transfer lacks its field handle");
    this.deliveryId = count > 1 ? reader.unsigned(ABSENT) : ABSENT;
    if (count > 2) reader.skip(); // delivery-tag
    this.messageFormat = count > 3 ? reader.unsigned(0) : 0;
    this.settled = count > 4 && reader.boolean();
    this.more = count > 5 && reader.boolean();
    if (count > 6) reader.skip(); // rcv-settle-mode
    this.state = count > 7 ? readState(reader) : undefined;
    if (count > 8) reader.skip(); // resume
    this.aborted = count > 9 && reader.boolean();
    reader.leave(frameEnd);
  }
}

export class DispositionFrame {
  isReceiver = false;
  first = 0;
  last = 0;
  settled = false;
  state: DeliveryState | undefined;

  read(reader: Reader): void {
    const count = reader.enterList();
    this.isReceiver = count > 0 && reader.boolean();
    this.first = count > 1 ? reader.unsigned(ABSENT) : ABSENT;
    if (this.first === ABSENT) throw malformed("disposition lacks its field first");
    this.last = count > 2 ? reader.unsigned(this.first) : this.first;
    this.settled = count > 3 && reader.boolean();
    this.state = count > 4 ? readState(reader) : undefined;
  }
}
