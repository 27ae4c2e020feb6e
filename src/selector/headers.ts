// The names in a selector that mean a JMS header, and where an AMQP message keeps each.

import { isTagged, numberOf, textOf, uuidText, type Value } from "../amqp/values.ts";
import { type Envelope, Property } from "../message/envelope.ts";
import { FALSE, Kind, type Operand, TRUE } from "./operand.ts";

export type HeaderReader = (into: Operand, message: Envelope, deliveryCount: number) => unknown;

const HIGHEST_PRIORITY = 9;
const ID_MARKER = /^ID:AMQP_(UUID|ULONG|BINARY|STRING|NO_PREFIX):/;

export const HEADERS: ReadonlyMap<string, HeaderReader> = new Map<string, HeaderReader>([
  ["JMSDeliveryMode", (into, message) => into.setText(message.durable ? "PERSISTENT" : "NON_PERSISTENT")],
  ["JMSPriority", (into, message) => into.set(Kind.EXACT, Math.min(message.priority, HIGHEST_PRIORITY))],
  ["JMSMessageID", textField(Property.messageId, (id) => idText(id, "ID:AMQP_NO_PREFIX:"))],
  ["JMSCorrelationID", textField(Property.correlationId, (id) => idText(id, ""))],
  ["JMSTimestamp", timeField(Property.creationTime)],
  ["JMSExpiration", timeField(Property.absoluteExpiryTime)],
  ["JMSType", textField(Property.subject, textOf)],
  ["JMSXGroupID", textField(Property.groupId, textOf)],
  ["JMSXGroupSeq", readGroupSequence],
  [
    "JMSXUserID",
    textField(Property.userId, (id) => (id instanceof Uint8Array ? Buffer.from(id).toString() : textOf(id))),
  ],
  ["JMSXDeliveryCount", (into, _, deliveryCount) => into.set(Kind.EXACT, deliveryCount + 1)],
  ["JMSRedelivered", (into, _, deliveryCount) => into.setTruth(deliveryCount > 0 ? TRUE : FALSE)],
]);

function textField(property: number, render: (value: Value) => string | undefined): HeaderReader {
  return (into, message) => {
    if (!message.has(property)) return into.set(Kind.NULL);
    const text = render(message.property(property));
    return text === undefined ? into.set(Kind.FOREIGN) : into.setText(text);
  };
}

function timeField(property: number): HeaderReader {
  return (into, message) => {
    if (!message.has(property)) return into.set(Kind.EXACT, 0);
    const time = message.property(property);
    if (isTagged(time) && time.type === "timestamp") return into.setInteger(time.value);
    const number = numberOf(time);
    return Number.isSafeInteger(number) ? into.set(Kind.EXACT, number) : into.set(Kind.FOREIGN);
  };
}

/** AMQP's is unsigned, and JMS shows the same bits as an int. */
function readGroupSequence(into: Operand, message: Envelope): Operand {
  if (!message.has(Property.groupSequence)) return into.set(Kind.NULL);
  const sequence = numberOf(message.property(Property.groupSequence));
  return sequence === undefined ? into.set(Kind.FOREIGN) : into.set(Kind.EXACT, sequence | 0);
}

/** An id as a JMS client shows it. `plainPrefix` goes before a string that does not begin with `ID:`. */
export function idText(id: Value, plainPrefix: string): string | undefined {
  const text = textOf(id);
  if (text !== undefined) {
    if (!text.startsWith("ID:")) return plainPrefix + text;
    return ID_MARKER.test(text) ? `ID:AMQP_STRING:${text}` : text;
  }
  if (id instanceof Uint8Array) return `ID:AMQP_BINARY:${Buffer.from(id).toString("hex").toUpperCase()}`;
  if (!isTagged(id)) return undefined;
  if (id.type === "ulong") return `ID:AMQP_ULONG:${id.value}`;
  return id.type === "uuid" ? `ID:AMQP_UUID:${uuidText(id.value)}` : undefined;
}
