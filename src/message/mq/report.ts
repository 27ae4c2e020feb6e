// What a report takes from its original, and the head of one that the broker makes.

import { Descriptor } from "../../amqp/descriptors.ts";
import { FULL_CODES, NULL } from "../../amqp/format-codes.ts";
import { map, scalar, symbol, type Value } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";
import { writeHeader } from "../edit.ts";
import { type Envelope, Property } from "../envelope.ts";
import { JMS_TYPE, jmsTypeOf } from "../jms-fields.ts";
import { MqProperty, REPORT_MESSAGE_TYPE, ReportOption } from "./constants.ts";
import { groupFieldsOf, integerValue, type MqDescriptor } from "./descriptor.ts";

const BROKER_APPLICATION_TYPE = 7;

export interface Report {
  readonly feedback: number;
  /** For a report that does not take the original's. */
  readonly messageId: string;
  readonly now: number;
  /** 0 is for ever. */
  readonly ttl: number;
  readonly originalLength: number;
  /** Whether the original's body follows as it is. */
  readonly hasWholeBody: boolean;
  readonly comment?: string | undefined;
}

/** A report asks for no reports of its own. */
export function optionsOfReport(originalOptions: number): number {
  return originalOptions & ReportOption.passDiscardAndExpiry ? originalOptions & ReportOption.discard : 0;
}

function encoded(...values: Value[]): Buffer {
  const out = new Writer();
  for (const value of values) out.value(value);
  return out.take();
}

const [FEEDBACK, OPTIONS, FLAGS, SEQUENCE_NUMBER, OFFSET, ORIGINAL_LENGTH] = (
  ["feedback", "report", "flags", "sequenceNumber", "offset", "originalLength"] as const
).map((field) => encoded(MqProperty[field])) as [Buffer, Buffer, Buffer, Buffer, Buffer, Buffer];

export class ReportWriter {
  /** The properties that all its reports share, encoded once. */
  readonly #constant: Buffer;
  readonly #constantCount: number;

  constructor(brokerName: string) {
    const entries: Value[] = [
      MqProperty.messageType,
      scalar("int", REPORT_MESSAGE_TYPE),
      "JMS_IBM_PutApplType",
      scalar("int", BROKER_APPLICATION_TYPE),
      "JMS_IBM_MQMD_PutApplName",
      brokerName,
    ];
    this.#constant = encoded(...entries);
    this.#constantCount = entries.length;
  }

  /** The body is the caller's to add. */
  writeHead(out: Writer, original: Envelope, descriptor: MqDescriptor, report: Report): void {
    writeHeader(out, original, report.ttl || undefined, 0);
    const jmsType = report.hasWholeBody ? jmsTypeOf(original) : undefined;
    if (jmsType !== undefined) {
      out.descriptor(Descriptor["message-annotations"]);
      out.value(map([[symbol(JMS_TYPE), jmsType]]));
    }
    writeFields(out, original, descriptor.report, report);
    out.descriptor(Descriptor["application-properties"]);
    const start = out.beginCompound("map");
    out.append(this.#constant);
    out.endCompound(start, this.#constantCount + writeDescriptor(out, original, descriptor, report));
  }
}

function writeFields(out: Writer, original: Envelope, options: number, report: Report): void {
  const copy = (property: number, wanted = true): void =>
    wanted ? original.copyProperty(property, out) : out.byte(NULL);
  out.descriptor(Descriptor.properties);
  const start = out.beginCompound("list");
  if (options & ReportOption.passMessageId) copy(Property.messageId);
  else out.value(report.messageId);
  copy(Property.userId);
  copy(Property.replyTo); // as its "to"
  copy(Property.subject, false);
  copy(Property.replyTo, false);
  copy(options & ReportOption.passCorrelationId ? Property.correlationId : Property.messageId);
  copy(Property.contentType, report.hasWholeBody);
  copy(Property.contentEncoding, report.hasWholeBody);
  copy(Property.absoluteExpiryTime, false);
  out.byte(FULL_CODES.timestamp);
  out.u32(report.now / 2 ** 32);
  out.u32(report.now);
  copy(Property.groupId);
  copy(Property.groupSequence);
  out.endCompound(start, Property.groupSequence + 1);
}

/** Returns how many keys and values it wrote. */
function writeDescriptor(out: Writer, original: Envelope, descriptor: MqDescriptor, report: Report): number {
  let count = 0;
  const number = (key: Buffer, value: number): void => {
    out.append(key);
    out.value(integerValue(value));
    count += 2;
  };
  const optional = (name: string, value: Value | undefined): void => {
    if (value === undefined) return;
    out.value(name);
    out.value(value);
    count += 2;
  };
  const place = groupFieldsOf(original, descriptor, report.originalLength);
  number(FEEDBACK, report.feedback);
  number(OPTIONS, optionsOfReport(descriptor.report));
  number(FLAGS, place.flags);
  number(SEQUENCE_NUMBER, place.sequenceNumber);
  number(OFFSET, place.offset);
  number(ORIGINAL_LENGTH, place.originalLength);
  optional(MqProperty.groupId, place.groupId);
  optional(MqProperty.format, descriptor.format);
  optional(MqProperty.encoding, descriptor.encoding === undefined ? undefined : integerValue(descriptor.encoding));
  optional(MqProperty.characterSet, descriptor.characterSet);
  optional(MqProperty.comment, report.comment);
  return count;
}
