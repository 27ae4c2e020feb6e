// Builds and takes apart the messages that the tests send.

import { decodeValue } from "../../src/amqp/decode.ts";
import { Descriptor } from "../../src/amqp/descriptors.ts";
import { Reader } from "../../src/amqp/reader.ts";
import { map, symbol, textOf, type Value } from "../../src/amqp/values.ts";
import { Writer } from "../../src/amqp/writer.ts";
import { header } from "../../src/message/edit.ts";
import { Property } from "../../src/message/envelope.ts";

const FIELD_NAMES = Object.keys(Property);

export interface MessageParts {
  durable?: boolean;
  priority?: number;
  ttl?: number;
  annotations?: Record<string, Value>;
  fields?: Partial<Record<keyof typeof Property, Value>>;
  properties?: Record<string, Value>;
}

export function section(code: number, value: Value): Buffer {
  const out = new Writer();
  out.descriptor(code);
  out.value(value);
  return out.take();
}

/** Durable unless told otherwise. */
export function message(body: string | Uint8Array, parts: MessageParts = {}): Buffer {
  const { durable = true, priority, ttl, annotations, fields, properties } = parts;
  const out = new Writer();
  header.write(out, { durable, priority, ttl });
  const add = (code: number, value: Value) => out.append(section(code, value));
  if (annotations)
    add(Descriptor["message-annotations"], map(Object.entries(annotations).map(([k, v]) => [symbol(k), v])));
  if (fields)
    add(
      Descriptor.properties,
      FIELD_NAMES.map((name) => fields[name] ?? null),
    );
  if (properties) add(Descriptor["application-properties"], map(Object.entries(properties)));
  add(typeof body === "string" ? Descriptor["amqp-value"] : Descriptor.data, body);
  return out.take();
}

export function parseMessage(bytes: Buffer) {
  const reader = new Reader().reset(bytes);
  const sections = new Map();
  let bareStart = 0;
  while (reader.position < reader.end) {
    const code = reader.descriptor();
    sections.set(code, code === Descriptor.header ? header.readFields(reader) : decodeValue(reader));
    if (code < Descriptor.properties) bareStart = reader.position;
  }
  const record = (code) => {
    const entries = {};
    for (const [key, value] of sections.get(code)?.entries ?? []) entries[textOf(key)] = value;
    return entries;
  };
  const fields = {};
  for (const [index, name] of FIELD_NAMES.entries())
    fields[name] = sections.get(Descriptor.properties)?.[index] ?? null;
  return {
    deliveryCount: 0,
    ...sections.get(Descriptor.header),
    sections: [...sections.keys()],
    annotations: record(Descriptor["message-annotations"]),
    fields,
    properties: record(Descriptor["application-properties"]),
    body: sections.get(Descriptor.data) ?? sections.get(Descriptor["amqp-value"]),
    bare: bytes.subarray(bareStart),
  };
}
