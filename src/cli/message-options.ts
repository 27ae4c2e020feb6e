// The flags that describe a message, and the client's fields that they stand for.

import { type Command, InvalidArgumentError } from "commander";
import { messageOf } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { DURATION_FORM, parseDuration } from "../base/units.ts";
import type { MessageFields, Primitive } from "../client/index.ts";
import { notEmpty } from "./common-options.ts";
import { scalarFromJson } from "./typed-json.ts";

export interface MessageOptions extends Pick<MessageFields, (typeof SAME_NAMES)[number]> {
  readonly property?: ReadonlyMap<string, Primitive>;
  readonly nonPersistent?: boolean;
  readonly ttl?: number;
  readonly delay?: number;
}

const SAME_NAMES = [
  "priority",
  "unitOfOrder",
  "messageId",
  "correlationId",
  "replyTo",
  "subject",
  "contentType",
  "groupId",
] as const;
const PROPERTY_TYPES = ["string", "boolean", "byte", "short", "int", "long", "float", "double", "binary"];

export function addMessageOptions(command: Command): Command {
  return command
    .option(
      "-p, --property <name[:type]=value>",
      "a property, such as region=EU or total:int=7 (repeatable)",
      addProperty,
    )
    .option("--non-persistent", "do not keep the message through a restart of the broker")
    .option("--priority <n>", "from 0 to 9, which goes first (default: 4)", parsePriority)
    .option("--ttl <duration>", "expire this long after the send", parseTime)
    .option("--delay <duration>", "stay hidden for this long", parseTime)
    .option("--unit-of-order <name>", "handle in order with the others of this unit", notEmpty)
    .option("--message-id <id>", "in place of a new id", notEmpty)
    .option("--correlation-id <id>", "the id of the message that this answers", notEmpty)
    .option("--reply-to <address>", "where answers go", notEmpty)
    .option("--subject <text>", "what JMS shows as JMSType", notEmpty)
    .option("--content-type <type>", "such as application/json", notEmpty)
    .option("--group-id <id>", "what JMS shows as JMSXGroupID", notEmpty);
}

/** Holds only what was given. */
export function messageFieldsOf(options: MessageOptions): MessageFields {
  const fields = {
    ...Object.fromEntries(SAME_NAMES.map((name) => [name, options[name]])),
    properties: options.property && Object.fromEntries(options.property),
    persistent: options.nonPersistent ? false : undefined,
    timeToLiveMs: options.ttl,
    delayMs: options.delay,
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

function addProperty(text: string, earlier: MessageOptions["property"]): Map<string, Primitive> {
  const [, name, type = "string", value] = /^([^=]+?)(?::([^:=]*))?=(.*)$/s.exec(text) ?? [];
  if (name === undefined || name !== name.trim())
    throw new InvalidArgumentError("Write name=value, or name:type=value.");
  if (!PROPERTY_TYPES.includes(type.toLowerCase())) {
    throw new InvalidArgumentError(`There is no type ${quote(type)}. Use one of ${PROPERTY_TYPES.join(", ")}.`);
  }
  if (earlier?.has(name)) throw new InvalidArgumentError(`${quote(name)} is given twice. Remove one of them.`);
  try {
    return new Map(earlier).set(name, scalarFromJson(value!, type.toLowerCase()) as Primitive);
  } catch (error) {
    throw new InvalidArgumentError(messageOf(error));
  }
}

function parsePriority(text: string): number {
  if (!/^\d$/.test(text)) throw new InvalidArgumentError("Give a whole number from 0 to 9.");
  return Number(text);
}

function parseTime(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds === undefined) throw new InvalidArgumentError(`Give ${DURATION_FORM}.`);
  return milliseconds;
}
