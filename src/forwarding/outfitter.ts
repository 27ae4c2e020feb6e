// Makes a stored message fit for the far side. Nearly always it goes as it is.

import { HOPS } from "../amqp/extensions.ts";
import { scalar, type Value } from "../amqp/values.ts";
import { Writer } from "../amqp/writer.ts";
import { EMPTY } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import { DataWalker, dataBytesOf } from "../message/body-data.ts";
import { type Edits, writeEdited } from "../message/edit.ts";
import { Envelope, Property } from "../message/envelope.ts";
import { Reason } from "../message/mq/constants.ts";
import { writeVersion1Head } from "../message/mq/version-1.ts";
import type { Facts } from "../router/facts.ts";
import type { Piece } from "../router/shard.ts";

export const MOST_HOPS = 10;

/** Says what to change in a message before it is sent, or why it is undeliverable. It may be asked again. */
export type Adapter = (message: Envelope, facts: Facts, sequence: number) => Edits | WaybillError | undefined;

const converted = new Envelope();
const scratch = new Writer();
const out = new Writer();

export class Outfitter {
  /** The piece to send, until the next call. */
  bytes: Buffer = EMPTY;
  start = 0;
  end = 0;
  /** Set while the data of a message goes out behind an MQMDE. */
  #walker: DataWalker | undefined;

  /** Throws a WaybillError if the message is undeliverable. */
  first(stored: Envelope, facts: Facts, adapted: Edits | undefined, knowsSegments: boolean): void {
    let message = stored;
    this.#walker = undefined;
    if (!knowsSegments && stored.hasMqProperties) {
      scratch.release();
      if (writeVersion1Head(scratch, stored, facts.dataBytes ?? dataBytesOf(stored))) {
        this.#walker = new DataWalker(stored);
        this.#walker.walk(stored.bytes, stored.bodyStart, stored.end, keepData);
        message = converted.read(scratch.bytes, 0, scratch.length);
      }
    }
    const edits = withOwnEdits(message, facts.journey?.hops, adapted);
    if (edits === undefined) {
      this.#point(message.bytes, message.start, message.end);
      return;
    }
    out.release();
    writeEdited(out, message, edits);
    this.#point(out.bytes, 0, out.length);
  }

  next({ bytes, start, end }: Piece): void {
    if (this.#walker === undefined) {
      this.#point(bytes, start, end);
      return;
    }
    scratch.release();
    this.#walker.walk(bytes, start, end, keepData);
    this.#point(scratch.bytes, 0, scratch.length);
  }

  #point(bytes: Buffer, start: number, end: number): void {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
  }
}

function keepData(bytes: Buffer, start: number, end: number): void {
  scratch.append(bytes, start, end);
}

function withOwnEdits(message: Envelope, hops: number | undefined, adapted: Edits | undefined): Edits | undefined {
  let edits = adapted;
  // Over there the message is the forwarder's, and a name from here would pass for one of that broker's users.
  if (message.has(Property.userId)) edits = { ...edits, fields: new Map(edits?.fields).set(Property.userId, null) };
  if (hops === undefined) return edits;
  if (hops >= MOST_HOPS) {
    const problem = `It has been forwarded ${hops} times, so it is going round in a loop.`;
    throw new WaybillError("REFUSED", `${problem} Check where the remote destinations lead.`, {
      reason: Reason.backedOut,
    });
  }
  const deliveryAnnotations = new Map<string, Value>(edits?.deliveryAnnotations).set(HOPS, scalar("uint", hops));
  return { ...edits, deliveryAnnotations };
}
