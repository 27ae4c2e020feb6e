// Plans how stored messages become one delivery: which bytes of each go where, and what the result says of itself.

import { scalar, type Value } from "../../amqp/values.ts";
import type { Writer } from "../../amqp/writer.ts";
import {
  type BodyKind,
  bodyKindOf,
  dataBytesOf,
  dataIn,
  wholeCharacters,
  writeBodyStart,
} from "../../message/body-data.ts";
import { type Edits, writeEdited } from "../../message/edit.ts";
import type { Envelope } from "../../message/envelope.ts";
import { JmsAnnotation } from "../../message/jms-annotations.ts";
import { JMS_BYTES } from "../../message/jms-fields.ts";
import { MessageFlag, MqProperty, Reason } from "../../message/mq/constants.ts";
import { integerValue, readDescriptor } from "../../message/mq/descriptor.ts";
import { WHOLE, WHOLE_KEY } from "./measure.ts";
import type { Part } from "./parts.ts";

/** The data of one row, less its first `skip` bytes, starts `at` this place in the result. */
export interface Source {
  readonly sequence: number;
  readonly at: number;
  readonly skip: number;
}

export interface Parcel {
  /** Every row that it stands for, the one that gives it its head first. */
  readonly sequences: readonly number[];
  readonly sources: readonly Source[];
  readonly kind: BodyKind;
  readonly dataBytes: number;
  /** Set if it was joined from segments: how much of the logical message it covers. */
  readonly joined?: { readonly length: number; readonly isLast: boolean; readonly warning: number | undefined };
  /** Whether it is all of its logical message. */
  readonly isWhole: boolean;
}

export interface Truncation {
  readonly limit: number;
  /** The reason code that a message which is cut short carries. */
  readonly warning: number;
}

/** Joins the first of the segments, which are in order, and as many as follow it without a hole or a change of coding. */
export function joinSegments(inOrder: readonly Part[]): Parcel {
  const first = inOrder[0]!.segment;
  const sequences: number[] = [];
  const sources: Source[] = [];
  let { kind, offset: reach } = first;
  let dataBytes = 0;
  let isLast = false;
  let warning: number | undefined;
  for (const { sequence, segment } of inOrder) {
    if (segment.characterSet !== first.characterSet) warning = Reason.mixedCharacterSets;
    else if (segment.encoding !== first.encoding) warning = Reason.mixedEncodings;
    if (warning !== undefined || segment.offset > reach) break;
    const start = first.headerBytes + segment.offset - first.offset;
    const end = start + segment.carriedBytes;
    const isFirst = sequences.push(sequence) === 1;
    if (isFirst ? end > 0 : segment.carriedBytes > 0 && end > dataBytes) {
      if (segment.kind !== kind) kind = "data";
      sources.push(isFirst ? { sequence, at: 0, skip: 0 } : { sequence, at: start, skip: segment.headerBytes });
      dataBytes = end;
    }
    reach = Math.max(reach, segment.offset + segment.length);
    isLast ||= segment.isLast;
  }
  const isWhole = isLast && first.offset === 0;
  const joined = { length: reach - first.offset, isLast, warning };
  return { sequences, sources, kind: isWhole ? kind : "data", dataBytes, joined, isWhole };
}

/** `dataBytes` is given for a large message, of which the envelope holds only the beginning. */
export function parcelOf(sequence: number, message: Envelope, dataBytes = dataBytesOf(message)): Parcel {
  const sources = [{ sequence, at: 0, skip: 0 }];
  return { sequences: [sequence], sources, kind: bodyKindOf(message), dataBytes, isWhole: true };
}

/** What is left of a body that is cut short. Text stays text if the cut can be moved to the start of a character. */
export function cutShort(
  { kind, dataBytes }: Parcel,
  first: Envelope,
  limit: number,
): { kind: BodyKind; dataBytes: number } {
  if (dataBytes <= limit) return { kind, dataBytes };
  const beginning = kind === "text" ? dataIn(first) : undefined;
  if (beginning === undefined || beginning.length <= limit) return { kind: "data", dataBytes: limit };
  return { kind, dataBytes: wholeCharacters(beginning, limit) };
}

/** Writes all that goes before the parcel's data, and returns how much data is to follow. */
export function writeParcelHead(
  out: Writer,
  first: Envelope,
  parcel: Parcel,
  truncation: Truncation,
  { deliveryCount, ttlLeft }: Pick<Edits, "deliveryCount" | "ttlLeft">,
): number {
  const { kind, dataBytes } = cutShort(parcel, first, truncation.limit);
  const properties = new Map<string, Value>();
  const annotations = new Map<string, Value | undefined>();
  const { joined } = parcel;
  if (joined !== undefined) {
    const flags = readDescriptor(first)!.flags | (joined.isLast ? MessageFlag.lastSegment : 0);
    properties.set(MqProperty.flags, scalar("int", flags)).set(MqProperty.originalLength, integerValue(joined.length));
    if (joined.warning !== undefined) properties.set(MqProperty.warning, scalar("int", joined.warning));
    const whole = first.annotation(WHOLE_KEY);
    if (Array.isArray(whole) && parcel.isWhole)
      annotations.set(WHOLE, undefined).set(JmsAnnotation.type, whole[1] ?? undefined);
  }
  const isCut = dataBytes < parcel.dataBytes;
  if (isCut) {
    properties.set(MqProperty.warning, scalar("int", truncation.warning));
    properties.set(MqProperty.dataLength, integerValue(parcel.dataBytes));
  }
  const isMereBytes = kind === "data" && (isCut || !parcel.isWhole || bodyKindOf(first) !== "data");
  if (isMereBytes) annotations.set(JmsAnnotation.type, JMS_BYTES);
  writeEdited(out, first, {
    deliveryCount,
    ttlLeft,
    annotations: annotations.size > 0 ? annotations : undefined,
    applicationProperties: properties,
    withoutBody: true,
  });
  writeBodyStart(out, kind, dataBytes);
  return dataBytes;
}
