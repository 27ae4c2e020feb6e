// A stored message as an operator sees it.

import { decodeValue } from "../amqp/decode.ts";
import { Reader } from "../amqp/reader.ts";
import { type AmqpMap, textOf, typeOf, type Value } from "../amqp/values.ts";
import { KIB } from "../base/bytes.ts";
import { bodyKindOf, dataIn, wholeCharacters } from "../message/body-data.ts";
import { type Envelope, Property } from "../message/envelope.ts";
import { vendorProperty } from "../message/jms-fields.ts";
import { headerText, jsonText } from "../protocols/text/value-text.ts";
import { DeathProperty } from "../router/death.ts";
import { stateOf } from "../router/operator/scan.ts";
import type { Queue } from "../router/queue.ts";
import type { Router } from "../router/router.ts";
import { idText } from "../selector/headers.ts";
import { type Row, RowFlag } from "../store/row.ts";
import { refOf } from "./places.ts";
import type { OutputOf } from "./table/index.ts";

type Summary = OutputOf<"message.list">["items"][number];
type Details = Omit<OutputOf<"message.show">, keyof Summary>;

const PREVIEW_BYTES = 80;
const BODY_BYTES = 64 * KIB;
const LONGEST_VALUE = 4096;
const LONGEST_IN_LIST = 256;
const DEATH_KEYS = new Map(Object.entries(DeathProperty).map(([fact, name]) => [fact, Buffer.from(name)]));

const reader = new Reader();
const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function deathFact(message: Envelope, name: keyof typeof DeathProperty): Value | undefined {
  return vendorProperty(message, DEATH_KEYS.get(name)!);
}

export function idOfMessage(message: Envelope): string | undefined {
  return idText(message.property(Property.messageId), "")?.slice(0, LONGEST_VALUE);
}

export function summaryOf(router: Router, queue: Queue, row: Row, message: Envelope): Summary {
  const causes = [deathFact(message, "comment"), deathFact(message, "exception")].flatMap((part) => textOf(part) ?? []);
  const state = stateOf(row, router.clock.now());
  return {
    ref: refOf(router, queue, row.sequence),
    id: idOfMessage(message),
    state,
    size: row.size,
    priority: row.priority,
    persistent: row.has(RowFlag.persistent),
    arrivedAt: queue.arrivalOf(row.sequence),
    dueAt: (row.has(RowFlag.delayed) && row.dueAt) || undefined,
    expiresAt: row.expiresAt || undefined,
    failures: row.failures,
    unit: row.key?.name,
    diedIn: textOf(deathFact(message, "destination"))?.slice(0, LONGEST_VALUE),
    diedOf: causes.join(" ").slice(0, LONGEST_IN_LIST) || undefined,
    preview: (bodyKindOf(message) !== "encoded" && asText(dataIn(message), PREVIEW_BYTES)) || "",
  };
}

export function detailsOf(row: Row, message: Envelope): Details {
  const headers = Object.entries(Property).filter(([, place]) => message.has(place));
  return {
    headers: headers.map(([name, place]) => field(name, message.property(place))),
    properties: fieldsIn(message.bytes, message.applicationStart, message.bodyStart),
    annotations: fieldsIn(message.bytes, message.annotationsStart, message.propertiesStart),
    ...bodyOf(message, row.has(RowFlag.pieces)),
  };
}

function bodyOf(message: Envelope, isPart: boolean): Pick<Details, "body" | "bodyEncoding" | "bodyIsCut"> {
  const data = dataIn(message);
  const bodyIsCut = isPart || data.length > BODY_BYTES;
  if (bodyKindOf(message) !== "encoded") {
    const body = asText(data, BODY_BYTES);
    if (body !== undefined) return { bodyEncoding: "text", bodyIsCut, body };
  } else if (!bodyIsCut) {
    const sections: string[] = [];
    for (reader.reset(data, 0, data.length); reader.position < data.length; ) {
      reader.descriptor();
      sections.push(jsonText(decodeValue(reader)));
    }
    return { bodyEncoding: "json", bodyIsCut, body: sections.join("\n") };
  }
  return { bodyEncoding: "base64", bodyIsCut, body: data.toString("base64", 0, BODY_BYTES) };
}

/** Undefined for bytes that are not text. */
function asText(data: Buffer, most: number): string | undefined {
  try {
    const text = strictUtf8.decode(data.subarray(0, wholeCharacters(data, most)));
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

function fieldsIn(bytes: Buffer, start: number, end: number): Details["headers"] {
  if (start === end) return [];
  reader.reset(bytes, start, end).descriptor();
  const section = decodeValue(reader) as AmqpMap | null;
  return (section?.entries ?? []).slice(0, 1000).map(([key, value]) => field(headerText(key), value));
}

function field(name: string, value: Value): Details["headers"][number] {
  return { name, type: typeOf(value), value: headerText(value).slice(0, LONGEST_VALUE) };
}
