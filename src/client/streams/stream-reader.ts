// Joins the segments of one message as they come in logical order, and leaves out whatever they repeat.
// Invariant: it ends without an error only if every byte up to the end of the last segment has been given.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { MessageFlag, Reason } from "../../message/mq/constants.ts";
import { descriptorOf, type GroupFields, groupFieldsOf } from "../../message/mq/descriptor.ts";
import { walkHeaders } from "../../message/mq/header-chain.ts";
import type { Delivery } from "../delivery.ts";
import { MessageView, receivedData } from "../message-view.ts";
import type { Intake } from "./intake.ts";
import { Reader } from "./reader.ts";
import type { StreamContent } from "./stream-types.ts";

export interface Segment extends GroupFields {
  readonly delivery: Delivery;
  /** With any IBM MQ headers. */
  readonly data: Buffer;
  readonly headerBytes: number;
  readonly isLast: boolean;
}

/** A message without segments is its own last one. */
export function segmentOf(delivery: Delivery): Segment {
  const envelope = MessageView.envelopeOf(delivery);
  const descriptor = descriptorOf(envelope);
  const data = receivedData(envelope);
  const { headerBytes } = walkHeaders(data, descriptor);
  const isSegment = descriptor.has(MessageFlag.segment);
  const fields = groupFieldsOf(envelope, descriptor, data.length - headerBytes);
  const isLast = !isSegment || descriptor.has(MessageFlag.lastSegment);
  return { ...fields, offset: isSegment ? fields.offset : 0, delivery, data, headerBytes, isLast };
}

export function sharesGroup(a: Segment, b: Segment): boolean {
  return a.groupId !== undefined && b.groupId?.equals(a.groupId) === true;
}

export function incomplete({ delivery }: Segment, lacking: string, reason: number): WaybillError {
  const cause =
    "It may have expired or been taken by another consumer, or the queue's consumerFlowLimit may be too low.";
  return new WaybillError("INCOMPLETE", `${quote(delivery.groupId ?? "")} lacks ${lacking}. ${cause}`, { reason });
}

export class StreamReader extends Reader<Buffer> implements StreamContent {
  readonly first: Segment;
  /** Of the data that has been fetched, without headers. */
  length: number;
  readonly #intake: Intake;
  #hasBegun = false;
  #hasLast: boolean;

  /** The first segment is held already. */
  constructor(intake: Intake, first: Segment) {
    super();
    this.#intake = intake;
    this.first = first;
    this.length = first.originalLength;
    this.#hasLast = first.isLast;
  }

  get head(): Delivery {
    return this.first.delivery;
  }

  get sequenceNumber(): number {
    return this.first.sequenceNumber;
  }

  /** A message of one segment may just as well have been read through its head. */
  get isRead(): boolean {
    return this.#hasLast;
  }

  protected async read(): Promise<Buffer | undefined> {
    if (!this.#hasBegun) {
      this.#hasBegun = true;
      if (this.first.data.length > 0) return this.first.data;
    }
    while (!this.#hasLast) {
      const segment = await this.#take(true);
      if (segment === undefined || segment.offset > this.length) {
        throw incomplete(this.first, `its bytes from ${this.length} on`, Reason.incompleteMessage);
      }
      const fresh = segment.data.subarray(segment.headerBytes + this.length - segment.offset);
      // Repeats of the end would otherwise be left behind.
      if (segment.isLast) while (await this.#take(false));
      this.length += fresh.length;
      this.#hasLast = segment.isLast;
      if (fresh.length > 0) return fresh;
    }
    return undefined;
  }

  /** The next delivery, if it is more of this message. */
  async #take(isDue: boolean): Promise<Segment | undefined> {
    const delivery = await this.#intake.following(isDue);
    if (delivery === undefined) return undefined;
    const segment = segmentOf(delivery);
    const isMore = sharesGroup(this.first, segment) && segment.sequenceNumber === this.sequenceNumber;
    if (isMore && segment.flags & MessageFlag.segment && (isDue || segment.offset > 0)) {
      this.#intake.hold(delivery);
      return segment;
    }
    this.#intake.putBack(delivery);
    return undefined;
  }
}
