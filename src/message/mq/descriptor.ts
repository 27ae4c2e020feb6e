// The fields of IBM MQ's message descriptor, as a message's properties give them.

import { decodeValue } from "../../amqp/decode.ts";
import { Reader } from "../../amqp/reader.ts";
import { numberOf, scalar, textOf, type Value } from "../../amqp/values.ts";
import { WaybillError } from "../../base/errors.ts";
import { type Envelope, enterMap, Property } from "../envelope.ts";
import { booleanOf, groupOf } from "../jms-fields.ts";
import {
  IDENTITY_PROPERTIES,
  impliedFlags,
  MessageFlag,
  MqProperty,
  REPORT_MESSAGE_TYPE,
  Reason,
  ReportLevels,
  ReportOption,
} from "./constants.ts";

export const GROUP_ID_BYTES = 24;
export const LARGEST_SEQUENCE_NUMBER = 999_999_999;
export const LARGEST_INT = 2 ** 31 - 1;
/** So that an offset and a length can be added exactly. */
const LARGEST_LENGTH = 2 ** 52 - 1;
const ENDS_GROUP = MessageFlag.lastInGroup | MessageFlag.inGroup;
const UNSUPPORTED_OPTIONS = 0x101f_8000;
/** IBM MQ's longest has 32 bytes, which a client that has only text gives in hexadecimal. */
const LONGEST_IDENTITY = 64;

export const REPORT_PROPERTIES: ReadonlyMap<string, readonly number[]> = new Map<string, readonly number[]>([
  ["JMS_IBM_Report_COA", ReportLevels.arrival],
  ["JMS_IBM_Report_COD", ReportLevels.delivery],
  ["JMS_IBM_Report_Expiration", ReportLevels.expiry],
  ["JMS_IBM_Report_Exception", ReportLevels.exception],
  ["JMS_IBM_Report_PAN", [ReportOption.positive]],
  ["JMS_IBM_Report_NAN", [ReportOption.negative]],
  ["JMS_IBM_Report_Pass_Msg_ID", [ReportOption.passMessageId]],
  ["JMS_IBM_Report_Pass_Correl_ID", [ReportOption.passCorrelationId]],
  ["JMS_IBM_Report_Discard_Msg", [ReportOption.discard]],
]);

export class MqDescriptor {
  report = 0;
  /** With the flags that others imply. */
  flags = 0;
  /** False if `flags` is not what the properties say. */
  flagsAreStated = true;
  /** From `JMS_IBM_MQMD_GroupId` alone. */
  groupId: Buffer | undefined = undefined;
  /** 0 if the message gives none. */
  sequenceNumber = 0;
  offset = 0;
  originalLength = -1;
  isReport = false;
  feedback = 0;
  format: string | undefined = undefined;
  encoding: number | undefined = undefined;
  characterSet: string | undefined = undefined;
  /** Those of IDENTITY_PROPERTIES that it has. */
  identity: Record<string, string | Buffer> | undefined = undefined;

  /** Whether a report would copy nothing of it. */
  get hasOnlyOptions(): boolean {
    const named = this.groupId ?? this.format ?? this.encoding ?? this.characterSet ?? this.identity;
    return named === undefined && this.flags + this.sequenceNumber + this.offset === 0;
  }

  has(flag: number): boolean {
    return (this.flags & flag) !== 0;
  }
}

/** The fields that version 2 of the descriptor added. */
export interface GroupFields {
  readonly groupId: Buffer | undefined;
  readonly sequenceNumber: number;
  readonly offset: number;
  readonly flags: number;
  readonly originalLength: number;
}

type FieldReader = (into: MqDescriptor, value: Value, name: string) => unknown;

const { flags, lastInGroup } = MqProperty;
const FIELD_READERS: readonly (readonly [string, FieldReader])[] = [
  ...Array.from(REPORT_PROPERTIES, ([name, allowed]) => [name, reportReader(allowed)] as const),
  [MqProperty.report, (into, value, name) => (into.report |= whole(value, name, 0, LARGEST_INT, Reason.reportOptions))],
  [flags, (into, value, name) => addFlags(into, whole(value, name, 0, 31, Reason.flags))],
  [lastInGroup, (into, value) => (into.flags |= booleanOf(value) ? ENDS_GROUP : 0)],
  [MqProperty.groupId, (into, value) => (into.groupId = readGroupId(value))],
  [
    MqProperty.sequenceNumber,
    (into, value, name) =>
      (into.sequenceNumber = whole(value, name, 1, LARGEST_SEQUENCE_NUMBER, Reason.sequenceNumber)),
  ],
  [MqProperty.offset, (into, value, name) => (into.offset = whole(value, name, 0, LARGEST_LENGTH, Reason.offset))],
  [
    MqProperty.originalLength,
    (into, value, name) => (into.originalLength = whole(value, name, -1, LARGEST_LENGTH, Reason.originalLength)),
  ],
  [MqProperty.feedback, (into, value, name) => (into.feedback = whole(value, name, 0, LARGEST_SEQUENCE_NUMBER))],
  [MqProperty.messageType, (into, value) => (into.isReport = integerOf(value) === REPORT_MESSAGE_TYPE)],
  [MqProperty.format, (into, value) => (into.format = textOf(value)?.trimEnd())],
  [MqProperty.encoding, (into, value) => (into.encoding = intOf(value))],
  [MqProperty.characterSet, (into, value) => (into.characterSet = textOf(value) ?? integerOf(value)?.toString())],
  ...IDENTITY_PROPERTIES.map((name) => [name, readIdentity] as const),
];

/** By the length of the name, so that a key is matched without becoming a string. */
const fieldsByLength: { name: string; key: Buffer; read: FieldReader }[][] = [];
for (const [name, read] of FIELD_READERS) {
  fieldsByLength[name.length] = [...(fieldsByLength[name.length] ?? []), { name, key: Buffer.from(name), read }];
}

const reader = new Reader();

/** Undefined if the message has none of the properties. Throws MESSAGE_INVALID if one makes no sense. */
export function readDescriptor(message: Envelope): MqDescriptor | undefined {
  if (!message.hasMqProperties) return undefined;
  let descriptor: MqDescriptor | undefined;
  reader.reset(message.bytes, message.applicationStart, message.bodyStart).descriptor();
  for (let count = enterMap(reader); count > 0; count -= 2) {
    const field = nextField();
    if (field === undefined) reader.skip();
    else if (!reader.skipNull()) {
      descriptor ??= new MqDescriptor();
      field.read(descriptor, decodeValue(reader), field.name);
    }
  }
  if (descriptor === undefined) return undefined;
  checkReportOptions(descriptor.report);
  descriptor.sequenceNumber ||= groupSequenceOf(message);
  descriptor.isReport ||= descriptor.feedback !== 0 && descriptor.originalLength >= 0;
  return descriptor;
}

/** 0 if there is none, or one that IBM MQ has no place for, such as the -1 with which ActiveMQ closes a group. */
export function groupSequenceOf(message: Envelope): number {
  const number = numberOf(message.property(Property.groupSequence)) ?? 0;
  return Number.isInteger(number) && number > 0 && number <= LARGEST_SEQUENCE_NUMBER ? number : 0;
}

/** A plain group-id puts a message in a group, unless its flags say that the id only joins its segments. */
export function isInGroup(message: Envelope, descriptor: MqDescriptor): boolean {
  if (descriptor.has(MessageFlag.inGroup) || descriptor.sequenceNumber > 1) return true;
  if (descriptor.has(MessageFlag.segment) || groupOf(message) === undefined) return false;
  return descriptor.flags === 0 || descriptor.sequenceNumber === 1;
}

/** With all that the message's plain group-id implies. */
export function groupFieldsOf(message: Envelope, descriptor: MqDescriptor, originalLength: number): GroupFields {
  const group = groupOf(message);
  const groupId = descriptor.groupId ?? (group === undefined ? undefined : groupIdBytes(group));
  return {
    groupId,
    sequenceNumber: descriptor.sequenceNumber || 1,
    offset: descriptor.offset,
    flags: descriptor.flags | (groupId !== undefined && isInGroup(message, descriptor) ? MessageFlag.inGroup : 0),
    originalLength,
  };
}

/** As `readDescriptor`, but a message with none of the properties has the defaults. */
export function descriptorOf(message: Envelope): MqDescriptor {
  return readDescriptor(message) ?? Object.assign(new MqDescriptor(), { sequenceNumber: groupSequenceOf(message) });
}

export function groupIdText(id: Buffer): string {
  return `ID:${id.toString("hex")}`;
}

/** As IBM's JMS client makes the id from `JMSXGroupID`. */
export function groupIdBytes(text: string): Buffer {
  const id = Buffer.alloc(GROUP_ID_BYTES);
  const hex = /^ID:((?:[0-9a-f]{2})+)$/i.exec(text)?.[1];
  (hex === undefined ? Buffer.from(text) : Buffer.from(hex, "hex")).copy(id);
  return id;
}

/** An int where that will do, since JMS cannot read a long as one. */
export function integerValue(number: number): Value {
  return number <= LARGEST_INT ? scalar("int", number) : scalar("long", BigInt(number));
}

export function invalidMessage(problem: string, reason?: number): WaybillError {
  return new WaybillError("MESSAGE_INVALID", problem, { reason });
}

function nextField(): (typeof fieldsByLength)[number][number] | undefined {
  const { bytes } = reader;
  const at = reader.take(reader.width(reader.byte()));
  for (const field of fieldsByLength[reader.position - at] ?? []) {
    let i = field.key.length - 1;
    while (i >= 0 && bytes[at + i] === field.key[i]) i--;
    if (i < 0) return field;
  }
  return undefined;
}

/** Text is all that STOMP and HTTP can give. */
function integerOf(value: Value): number | undefined {
  const number = typeof value === "string" && /^-?\d+$/.test(value) ? Number(value) : numberOf(value);
  return Number.isInteger(number) ? number : undefined;
}

function intOf(value: Value): number | undefined {
  const number = integerOf(value);
  return number !== undefined && Math.abs(number) <= LARGEST_INT ? number : undefined;
}

function whole(value: Value, name: string, least: number, most: number, reason?: number): number {
  const number = integerOf(value);
  if (number !== undefined && number >= least && number <= most) return number;
  throw invalidMessage(`The property ${name} is not valid. Give it a whole number from ${least} to ${most}.`, reason);
}

function reportReader(allowed: readonly number[]): FieldReader {
  return (into, value, name) => {
    const option = integerOf(value) ?? -1;
    if (option !== 0 && !allowed.includes(option)) {
      throw invalidMessage(`The property ${name} is not valid. Give it ${allowed.join(" or ")}.`, Reason.reportOptions);
    }
    into.report |= option;
  };
}

function addFlags(into: MqDescriptor, stated: number): void {
  const implied = impliedFlags(stated);
  into.flags |= stated | implied;
  into.flagsAreStated = (stated | implied) === stated;
}

function readGroupId(value: Value): Buffer | undefined {
  if (typeof value !== "string" && !(value instanceof Uint8Array && value.length <= GROUP_ID_BYTES)) {
    throw invalidMessage(`The property ${MqProperty.groupId} is not valid. Give it up to 24 bytes.`, Reason.groupId);
  }
  const id = typeof value === "string" ? groupIdBytes(value) : Buffer.concat([value], GROUP_ID_BYTES);
  return id.some((byte) => byte !== 0) ? id : undefined;
}

function readIdentity(into: MqDescriptor, value: Value, name: string): void {
  const given = value instanceof Uint8Array ? Buffer.from(value) : textOf(value);
  if (given === undefined || given.length > LONGEST_IDENTITY) {
    throw invalidMessage(`The property ${name} is not valid. Give it up to ${LONGEST_IDENTITY} characters or bytes.`);
  }
  into.identity = { ...into.identity, [name]: given };
}

const LEVELS: readonly (readonly number[])[] = Object.values(ReportLevels);

function checkReportOptions(options: number): void {
  let isSound = (options & UNSUPPORTED_OPTIONS) === 0;
  for (const levels of LEVELS) {
    const level = options & levels[2]!;
    isSound &&= level === 0 || level === levels[0] || level === levels[1] || level === levels[2];
  }
  if (isSound) return;
  const problem = `The report options ${options} are not valid. Add up only known options, with one level of data for each report.`;
  throw invalidMessage(problem, Reason.reportOptions);
}
