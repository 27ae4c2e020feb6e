// What a report takes from its original, and the head of one that the broker makes.

import { Descriptor } from "../../amqp/descriptors.ts";
import { FULL_CODES, NULL } from "../../amqp/format-codes.ts";
import { map, scalar, symbol, type Value } from "../../amqp/values.ts";
import { Writer } from "../../amqp/writer.ts";
import { copyBytes, writeU32 } from "../../base/bytes.ts";
import { writeHeader } from "../edit.ts";
import { type Envelope, Property } from "../envelope.ts";
import { JmsAnnotation } from "../jms-annotations.ts";
import { jmsTypeOf } from "../jms-fields.ts";
import { MqProperty, REPORT_MESSAGE_TYPE, ReportOption } from "./constants.ts";
import { groupFieldsOf, integerValue, type MqDescriptor } from "./descriptor.ts";

const BROKER_APPLICATION_TYPE = 7;

export interface Report {
  readonly feedback: number;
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

/** Each is followed by an int of full width, which is filled in for each report. */
const INT_FIELDS = [MqProperty.feedback, MqProperty.report, MqProperty.flags, MqProperty.sequenceNumber];
const [OFFSET, ORIGINAL_LENGTH] = [encoded(MqProperty.offset), encoded(MqProperty.originalLength)];
const FULL_WIDTH = scalar("int", 2 ** 30);
const ID_DIGITS = 16;
const [ZERO, NINE] = Buffer.from("09");

export class ReportWriter {
  /** The properties that all its reports have, encoded once. */
  readonly #template: Buffer;
  readonly #templateCount: number;
  /** Where the value of each of INT_FIELDS stands in it. */
  readonly #slots: number[];
  /** The encoded id of the last report. Its digits are counted up in place. */
  readonly #id: Buffer;

  constructor(brokerName: string, uniqueName: string) {
    const entries: Value[] = [
      MqProperty.messageType,
      scalar("int", REPORT_MESSAGE_TYPE),
      "JMS_IBM_PutApplType",
      scalar("int", BROKER_APPLICATION_TYPE),
      "JMS_IBM_MQMD_PutApplName",
      brokerName,
    ];
    this.#slots = INT_FIELDS.map((name) => {
      entries.push(name, FULL_WIDTH);
      return encoded(...entries).length - 4;
    });
    this.#template = encoded(...entries);
    this.#templateCount = entries.length;
    this.#id = encoded(`ID:${uniqueName}-${"0".repeat(ID_DIGITS)}`);
  }

  /** The body is the caller's to add. */
  writeHead(out: Writer, original: Envelope, descriptor: MqDescriptor, report: Report): void {
    writeHeader(out, original, report.ttl || undefined, 0);
    const jmsType = report.hasWholeBody ? jmsTypeOf(original) : undefined;
    if (jmsType !== undefined) {
      out.descriptor(Descriptor["message-annotations"]);
      out.value(map([[symbol(JmsAnnotation.type), jmsType]]));
    }
    this.#writeFields(out, original, descriptor.report, report);
    this.#writeProperties(out, original, descriptor, report);
  }

  /**
   * Turns a report that it wrote into the same one on another message, in place. Both originals are in no group and
   * have these options and no other field of IBM MQ's. False, with the report spoilt, if a field does not fit.
   */
  rewriteHead(report: Envelope, original: Envelope, options: number, now: number, originalLength: number): boolean {
    const passesId = (options & ReportOption.passMessageId) !== 0;
    const fits =
      report.durable === original.durable &&
      report.priority === original.priority &&
      (!passesId || overwrite(report, Property.messageId, original, Property.messageId)) &&
      overwrite(report, Property.userId, original, Property.userId) &&
      overwrite(report, Property.to, original, Property.replyTo) &&
      overwrite(report, Property.correlationId, original, correlatedBy(options)) &&
      overwrite(report, Property.groupId, original, Property.groupId) &&
      overwrite(report, Property.groupSequence, original, Property.groupSequence);
    if (!fits) return false;
    const { bytes } = report;
    if (!passesId) {
      const id = this.#nextId();
      const digits = id.length - ID_DIGITS;
      copyBytes(id, digits, id.length, bytes, report.startOf(Property.messageId) + digits);
    }
    writeU32(bytes, writeU32(bytes, report.startOf(Property.creationTime) + 1, now / 2 ** 32), now);
    writeU32(bytes, report.bodyStart - 4, originalLength);
    return true;
  }

  #writeFields(out: Writer, original: Envelope, options: number, { hasWholeBody, now }: Report): void {
    out.descriptor(Descriptor.properties);
    const start = out.beginCompound("list");
    if (options & ReportOption.passMessageId) original.copyProperty(Property.messageId, out);
    else out.append(this.#nextId());
    original.copyProperty(Property.userId, out);
    original.copyProperty(Property.replyTo, out); // as its "to"
    out.byte(NULL); // subject
    out.byte(NULL); // reply-to
    original.copyProperty(correlatedBy(options), out);
    for (let property: number = Property.contentType; property <= Property.contentEncoding; property++) {
      if (hasWholeBody) original.copyProperty(property, out);
      else out.byte(NULL);
    }
    out.byte(NULL); // absolute-expiry-time
    out.byte(FULL_CODES.timestamp);
    out.u32(now / 2 ** 32);
    out.u32(now);
    original.copyProperty(Property.groupId, out);
    original.copyProperty(Property.groupSequence, out);
    out.endCompound(start, Property.groupSequence + 1);
  }

  #writeProperties(out: Writer, original: Envelope, descriptor: MqDescriptor, report: Report): void {
    const { format, encoding, characterSet, identity } = descriptor;
    const place = groupFieldsOf(original, descriptor, report.originalLength);
    const values = [report.feedback, optionsOfReport(descriptor.report), place.flags, place.sequenceNumber];
    for (let i = 0; i < values.length; i++) writeU32(this.#template, this.#slots[i]!, values[i]!);
    out.descriptor(Descriptor["application-properties"]);
    const start = out.beginCompound("map");
    out.append(this.#template);
    const count =
      writeInteger(out, OFFSET, place.offset) +
      writeIfAny(out, MqProperty.groupId, place.groupId) +
      writeIfAny(out, MqProperty.format, format) +
      writeIfAny(out, MqProperty.encoding, encoding === undefined ? undefined : integerValue(encoding)) +
      writeIfAny(out, MqProperty.characterSet, characterSet) +
      (identity === undefined ? 0 : writeAll(out, identity)) +
      writeIfAny(out, MqProperty.comment, report.comment) +
      // Last, where `rewriteHead` finds it.
      writeInteger(out, ORIGINAL_LENGTH, place.originalLength);
    out.endCompound(start, this.#templateCount + count);
  }

  #nextId(): Buffer {
    const id = this.#id;
    let at = id.length - 1;
    while (id[at] === NINE) id[at--] = ZERO!;
    id[at]!++;
    return id;
  }
}

function correlatedBy(options: number): number {
  return options & ReportOption.passCorrelationId ? Property.correlationId : Property.messageId;
}

/** False if the new value has another size than the old. */
function overwrite(report: Envelope, field: number, original: Envelope, source: number): boolean {
  if (!original.has(source) || !report.has(field)) return original.has(source) === report.has(field);
  const start = original.startOf(source);
  const end = original.endOf(source);
  if (report.startOf(field) + end - start !== report.endOf(field)) return false;
  copyBytes(original.bytes, start, end, report.bytes, report.startOf(field));
  return true;
}

// These return how many keys and values they wrote.

function writeInteger(out: Writer, key: Buffer, value: number): number {
  out.append(key);
  if (value >= 2 ** 31) {
    out.value(integerValue(value));
  } else {
    out.byte(FULL_CODES.int);
    out.u32(value);
  }
  return 2;
}

function writeAll(out: Writer, properties: Record<string, Value>): number {
  return Object.entries(properties).reduce((count, [name, value]) => count + writeIfAny(out, name, value), 0);
}

function writeIfAny(out: Writer, name: string, value: Value | undefined): number {
  if (value === undefined) return 0;
  out.value(name);
  out.value(value);
  return 2;
}
