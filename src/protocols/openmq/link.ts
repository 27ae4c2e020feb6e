// Where a producer writes its messages, once they are in AMQP.

import type { Writer } from "../../amqp/writer.ts";
import { KIB } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Transaction } from "../../session/session.ts";
import type { SessionProducer } from "../../session/session-producer.ts";

/** A link cuts pieces only between writes. */
const SLICE_BYTES = 256 * KIB;

export type Link = Pick<SessionProducer, "write" | "creditLimit" | "mayContinue" | "close">;

/** Writes all but the last slice, and returns where that starts. */
export function writeInSlices(link: Link, { bytes, length }: Writer, token: number, transaction?: Transaction): number {
  let at = 0;
  for (; length - at > SLICE_BYTES; at += SLICE_BYTES)
    link.write(bytes, at, at + SLICE_BYTES, true, token, transaction);
  return at;
}

export function closed(): WaybillError {
  return new WaybillError("CLOSED", "The producer is closed. Open another.");
}
