// Converts messages for, and from, a peer that knows no segments: the group fields travel in an MQMDE before the data.
// Each function writes all that goes before the data, so that a large message can follow piece by piece.

import { scalar, textOf, type Value } from "../../amqp/values.ts";
import type { Writer } from "../../amqp/writer.ts";
import { type BodyKind, bodyKindOf, dataIn, writeBodyStart } from "../body-data.ts";
import { writeEdited } from "../edit.ts";
import type { Envelope } from "../envelope.ts";
import { JmsAnnotation } from "../jms-annotations.ts";
import { JMS_BYTES, jmsTypeOf } from "../jms-fields.ts";
import { MessageFlag, MqProperty, REPORT_MESSAGE_TYPE, withExcerpts } from "./constants.ts";
import { groupFieldsOf, integerValue, readDescriptor } from "./descriptor.ts";
import { writeExtension } from "./extension.ts";
import { EXTENSION_BYTES, EXTENSION_FORMAT, walkHeaders } from "./header-chain.ts";
import { layoutOf } from "./layout.ts";
import { codingProperties, fieldProperties, reportEdits } from "./properties.ts";

/** The kind of body and the JMS type that a message had before the MQMDE made bytes of it. */
const FORMER_BODY = "x-opt-waybill-former-body";
const FORMER_BODY_KEY = Buffer.from(FORMER_BODY);
const KINDS: readonly unknown[] = ["text", "binary", "encoded"];
const VERSION_2_PROPERTIES = ["groupId", "sequenceNumber", "offset", "flags", "originalLength", "lastInGroup"] as const;

/**
 * The caller adds the message's `dataBytes` of data. Returns false, having written nothing, if the message needs no
 * MQMDE. Throws MESSAGE_INVALID if it cannot have one.
 */
export function writeVersion1Head(out: Writer, message: Envelope, dataBytes: number): boolean {
  const descriptor = readDescriptor(message);
  if (descriptor === undefined || descriptor.flags === 0) return false;
  const isSegment = descriptor.has(MessageFlag.segment);
  const length = dataBytes - walkHeaders(dataIn(message), descriptor).headerBytes;
  const originalLength = descriptor.isReport ? descriptor.originalLength : length;
  const extension = writeExtension({ ...descriptor, ...groupFieldsOf(message, descriptor, originalLength) });

  // A report from there says which segment it is about only if it quotes the MQMDE.
  const properties = reportEdits(descriptor.report, isSegment ? withExcerpts(descriptor.report) : descriptor.report);
  for (const field of VERSION_2_PROPERTIES) properties.set(MqProperty[field], undefined);
  properties.set(MqProperty.format, EXTENSION_FORMAT);
  if (descriptor.isReport) properties.set(MqProperty.messageType, scalar("int", REPORT_MESSAGE_TYPE));
  const annotations = new Map<string, Value>()
    .set(FORMER_BODY, [bodyKindOf(message), jmsTypeOf(message) ?? null])
    .set(JmsAnnotation.type, JMS_BYTES);
  writeEdited(out, message, { annotations, applicationProperties: properties, withoutBody: true });
  writeBodyStart(out, "data", EXTENSION_BYTES + dataBytes);
  out.append(extension);
  return true;
}

/**
 * Returns how many of the message's `dataBytes` the caller is to skip before it adds the rest; or undefined, having
 * written nothing, if there is no MQMDE to take in. Throws MESSAGE_INVALID if that is broken. The result is the
 * peer's word, so its body must be checked like that of any message which arrives.
 */
export function writeVersion2Head(out: Writer, message: Envelope, dataBytes: number): number | undefined {
  if (readDescriptor(message)?.format !== EXTENSION_FORMAT) return undefined;
  const { hasExtension, fields, coding, data } = layoutOf(message, dataIn(message));
  if (!hasExtension && fields !== undefined) return undefined;
  // A report whose headers were cut keeps its news, but loses what is left of them.
  const skipped = data.length === 0 ? dataBytes : EXTENSION_BYTES;
  const properties = new Map<string, Value | undefined>();
  const stated = { ...(fields && fieldProperties(fields)), ...codingProperties(coding) };
  // Beside a plain group-id, a stated number would put it in a group that never ends.
  if (fields?.flags === MessageFlag.maySplit && fields.sequenceNumber === 1)
    stated[MqProperty.sequenceNumber] = undefined;
  for (const [name, value] of Object.entries(stated)) {
    properties.set(name, typeof value === "number" ? integerValue(value) : value);
  }
  const former = message.annotation(FORMER_BODY_KEY);
  const [formerKind = null, jmsType] = Array.isArray(former) ? former : [];
  const annotations = Array.isArray(former)
    ? new Map([
        [FORMER_BODY, undefined],
        [JmsAnnotation.type, jmsType ?? undefined],
      ])
    : undefined;
  const kind = KINDS.includes(textOf(formerKind)) ? (textOf(formerKind) as BodyKind) : "data";
  writeEdited(out, message, { annotations, applicationProperties: properties, withoutBody: true });
  writeBodyStart(out, kind, dataBytes - skipped);
  return skipped;
}
