// The properties and annotations by which a sender asks the broker for something.

import { RELOADED, TOPIC } from "../amqp/extensions.ts";
import { numberOf, scalar, textOf, type Value } from "../amqp/values.ts";
import { Writer } from "../amqp/writer.ts";
import { type Envelope, Property } from "./envelope.ts";
import { JmsKey, JmsType } from "./jms-annotations.ts";

export const UNIT_OF_ORDER = "JMS_BEA_UnitOfOrder";
export const DUPLICATE_ID = "_AMQ_DUPL_ID";
export const JMS_BYTES = scalar("byte", JmsType.bytes);

const UNIT_KEY = Buffer.from(UNIT_OF_ORDER);
const DUPLICATE_ID_KEY = Buffer.from(DUPLICATE_ID);
const RABBIT_MQ_DUPLICATE_ID_KEY = Buffer.from("x-deduplication-header");
const RELOADED_KEY = Buffer.from(RELOADED);
const TOPIC_KEY = Buffer.from(TOPIC);
const WISHES = {
  keep: Buffer.from("JMS_SUN_PRESERVE_UNDELIVERED"),
  truncate: Buffer.from("JMS_SUN_TRUNCATE_MSG_BODY"),
  log: Buffer.from("JMS_SUN_LOG_DEAD_MESSAGES"),
};

export function vendorProperty(message: Envelope, key: Buffer): Value | undefined {
  return message.hasVendorProperties ? message.applicationProperty(key) : undefined;
}

export function namedUnitOf(message: Envelope): string | undefined {
  return textOf(vendorProperty(message, UNIT_KEY)) || undefined;
}

export function groupOf(message: Envelope): string | undefined {
  return (message.has(Property.groupId) && textOf(message.property(Property.groupId))) || undefined;
}

/** The address of the topic that the message names. The broker sees to it that a wildcard subscriber can trust this. */
export function topicOf(message: Envelope): string | undefined {
  const named = textOf(message.annotation(TOPIC_KEY)) ?? textOf(message.property(Property.to));
  return named === undefined || named.startsWith("/topic/") ? named : `/topic/${named}`;
}

export function jmsTypeOf(message: Envelope): Value | undefined {
  return message.annotation(JmsKey.type);
}

/** When the message may first be delivered, if it arrives `now`; 0 is at once. */
export function dueAtOf(message: Envelope, now: number): number {
  if (!message.mayBeDelayed) return 0;
  const dueAt =
    numberOf(message.annotation(JmsKey.deliveryTime)) ??
    now + (numberOf(message.annotation(JmsKey.deliveryDelay)) ?? 0);
  return dueAt > now ? dueAt : 0;
}

/** The id as text, in which values of different types differ, and so do the segments of one message. */
export function duplicateIdOf(message: Envelope, orMessageId: boolean, offset = 0): string | undefined {
  const id =
    vendorProperty(message, DUPLICATE_ID_KEY) ??
    vendorProperty(message, RABBIT_MQ_DUPLICATE_ID_KEY) ??
    (orMessageId ? message.property(Property.messageId) : null);
  if (id === null || id === "" || message.deliveryAnnotation(RELOADED_KEY) === true) return undefined;
  const place = offset === 0 ? "" : `${offset}@`;
  if (typeof id === "string") return `${place}"${id}`;
  const encoded = new Writer();
  encoded.value(id);
  return place + encoded.take().toString("base64");
}

/** What the sender asks for in case the message dies, if it has said. */
export function deathWishOf(message: Envelope, wish: keyof typeof WISHES): boolean | undefined {
  return booleanOf(vendorProperty(message, WISHES[wish]));
}

/** Text is all that STOMP and HTTP can give, and Python writes "True". */
export function booleanOf(value: Value | undefined): boolean | undefined {
  if (typeof value !== "string") return typeof value === "boolean" ? value : undefined;
  const word = value.toLowerCase();
  return word === "true" ? true : word === "false" ? false : undefined;
}
