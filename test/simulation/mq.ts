// Messages with IBM MQ's fields, and what the tests read from them.

import { numberOf, scalar } from "../../src/amqp/values.ts";
import { type MessageParts, message } from "./messages.ts";

export const [COA, COD, EXPIRATION, EXCEPTION, DISCARD] = [256, 2048, 2_097_152, 16_777_216, 134_217_728];
export const [WITH_DATA, WITH_FULL_DATA] = [3, 7];

/** Byte i is i mod 251. */
export function pattern(length: number, from = 0): Buffer {
  return Buffer.alloc(length + (from % 251), Buffer.from(Array.from({ length: 251 }, (_, i) => i))).subarray(
    from % 251,
  );
}

const NAMES = {
  report: "JMS_IBM_MQMD_Report",
  flags: "JMS_IBM_MQMD_MsgFlags",
  offset: "JMS_IBM_MQMD_Offset",
  number: "JMS_IBM_MQMD_MsgSeqNumber",
  length: "JMS_IBM_MQMD_OriginalLength",
  feedback: "JMS_IBM_Feedback",
  type: "JMS_IBM_MsgType",
  encoding: "JMS_IBM_Encoding",
  warning: "JMS_WAYBILL_WARNING",
  dataLength: "JMS_WAYBILL_DATA_LENGTH",
};

export type MqFields = Partial<Record<keyof typeof NAMES, number>> & {
  group?: string;
  id?: string;
  replyTo?: string | null;
};

/** Its reports go to `replies`. */
export function mqMessage(body: string | Uint8Array, mq: MqFields, parts: MessageParts = {}): Buffer {
  const { group, id = "original", replyTo = "replies", ...numbers } = mq;
  const typed = (number) => (number < 2 ** 31 ? scalar("int", number) : scalar("long", BigInt(number)));
  const properties = Object.entries(numbers).flatMap(([name, number]) =>
    number === undefined ? [] : [[NAMES[name], typed(number)]],
  );
  return message(body, {
    ...parts,
    fields: { messageId: id, replyTo, groupId: group, ...parts.fields },
    properties: { ...Object.fromEntries(properties), ...parts.properties },
  });
}

/** Bytes `[from, to)` of the pattern, as a segment of a message that has `total`. */
export function segment(from: number, to: number, total: number, mq: MqFields = {}, parts: MessageParts = {}): Buffer {
  const flags = (to === total ? 6 : 2) | (mq.flags ?? 0);
  return mqMessage(pattern(to - from, from), { group: "M", offset: from, ...mq, flags }, parts);
}

/** 2500 bytes, in segments of 1000, 1000 and 500. */
export function messageM(mq: MqFields = {}, parts: MessageParts = {}): Buffer[] {
  return [0, 1000, 2000].map((from) => segment(from, Math.min(2500, from + 1000), 2500, mq, parts));
}

/** Message `number` of a group that has `count`. Its body is the group's name and that number. */
export function inGroup(group: string, number: number, count: number, parts: MessageParts = {}): Buffer {
  return mqMessage(`${group}${number}`, { group, number, flags: number === count ? 24 : 8 }, parts);
}

/** The named fields of each message; `size` is that of its body. */
export function fieldsOf(messages, ...names: (keyof typeof NAMES | "size")[]) {
  const read = ({ body, properties }, name) =>
    name === "size" ? Buffer.byteLength(body) : numberOf(properties[NAMES[name]]);
  return messages.map((received) =>
    names.length === 1 ? read(received, names[0]) : names.map((name) => read(received, name)),
  );
}

/** IBM MQ's reason code in a refusal. */
export function reasonOf(refusal): number | undefined {
  return numberOf(refusal?.error?.info?.get("waybill:reason"));
}

/** An MQDLH and then an MQRFH2 of 120 bytes, in front of 1000 bytes of text. */
export function deadLetterData(): Buffer {
  const headers = Buffer.alloc(292);
  headers.write("DLH ", 0);
  headers.write("MQHRF2  ", 116);
  headers.write("RFH ", 172);
  headers.writeInt32BE(120, 180);
  headers.write("MQSTR   ", 192);
  return Buffer.concat([headers, pattern(1000)]);
}
