// What an entry's text means: a checked definition of one object.

import { nameProblem } from "../base/name-pattern.ts";
import { bare, quote } from "../base/text.ts";
import { type AttributeValue, findAttribute, keyMeantBy, OBJECT_TYPES, type ObjectType } from "./attributes.ts";
import { type Entry, type Field, invalidObject } from "./place.ts";

export interface Definition {
  /** The name that clients look up. */
  readonly name: string;
  readonly type: ObjectType;
  readonly readOnly: boolean;
  /** By dotted key, such as `defaults.priority`. A duration is in milliseconds. */
  readonly attributes: Readonly<Record<string, AttributeValue>>;
  /** It has a password, which was left out of `attributes`. */
  readonly passwordHidden?: true;
  /** Why it cannot be looked up, if it is another provider's. */
  readonly problem?: string;
}

const NEEDED: Record<ObjectType, readonly [key: string, example: string]> = {
  factory: ["url", "amqp://127.0.0.1:5672"],
  queue: ["name", "orders"],
  topic: ["name", "prices"],
  server: ["url", "file:/var/jndi/"],
  foreign: ["server", "head-office"],
};

/**
 * Attributes as code gives them: nested as the client's options are, or by dotted key.
 * Any value may be given as text. In a change, `null` removes an attribute.
 */
export interface Attributes {
  readonly [key: string]: AttributeValue | Attributes | null | undefined;
}

/** The empty text stands for `null`. */
export function fieldsOf(attributes: Attributes, origin: string, prefix = ""): Field[] {
  return Object.entries(attributes).flatMap(([name, value]) => {
    if (value === undefined) return [];
    const key = prefix + name;
    const isGroup = typeof value === "object" && value !== null && !Array.isArray(value);
    if (!isGroup) return [{ key, text: String(value ?? ""), origin }];
    if (prefix !== "" || value instanceof Uint8Array) {
      throw invalidObject(origin, `${quote(key)} must be text, a number, true, false or a list of texts.`);
    }
    return fieldsOf(value as Attributes, origin, `${key}.`);
  });
}

/** The entry with those attributes replaced, added or, where their text is empty, removed. The rest stay as written. */
export function withChanges(entry: Entry, changes: readonly Field[]): Entry {
  const kept = entry.fields.filter(({ key }) => !changes.some((change) => keyMeantBy(change.key) === keyMeantBy(key)));
  const type = typeOf({ ...entry, fields: [...changes, ...entry.fields] });
  const written = changes.flatMap((change) => {
    const current = entry.fields.find(({ key }) => bare(key) === bare(change.key));
    // An attribute that is there can be removed even if it is unknown, since that mends the entry.
    if (change.text === "" && current) return [];
    const { spelling } = findAttribute(type, change);
    return change.text === "" ? [] : [{ ...change, key: current?.key ?? spelling }];
  });
  return { ...entry, fields: [...kept, ...written] };
}

export function define(entry: Entry): Definition {
  const type = typeOf(entry);
  if (entry.problem) return { name: entry.name, type, readOnly: true, attributes: {}, problem: entry.problem.message };
  const values: Record<string, AttributeValue> = {};
  const origins = new Map<string, string>();
  for (const field of entry.fields) {
    const { key, spelling, kind } = findAttribute(type, field);
    const { text } = field;
    const earlier = origins.get(key);
    if (earlier) throw invalidObject(field.origin, `${spelling} is already set at ${earlier}. Remove one of them.`);
    origins.set(key, field.origin);
    const value = text === "" ? undefined : kind.parse(text);
    if (value === undefined) {
      const shown = text === "" ? "is empty, but " : kind.secret ? "" : `is ${quote(text)}, but `;
      throw invalidObject(field.origin, `${spelling} of ${quote(entry.name)} ${shown}must be ${kind.form}.`);
    }
    values[key] = value;
  }
  const { type: _, readOnly = false, ...attributes } = values;
  const [needed, example] = NEEDED[type];
  if ((attributes.urls ?? attributes[needed]) === undefined) {
    const what = `the ${type === "foreign" ? "foreign object" : type} ${quote(entry.name)}`;
    throw invalidObject(entry.origin, `${what} needs a ${needed}, such as ${example}. Add one.`);
  }
  const problem = needed === "name" ? nameProblem(String(attributes.name), type === "topic") : undefined;
  if (problem)
    throw invalidObject(origins.get("name")!, `${quote(String(attributes.name))} cannot name a ${type}. ${problem}.`);
  return { name: entry.name, type, readOnly: readOnly as boolean, attributes };
}

function typeOf({ name, origin, fields }: Entry): ObjectType {
  const field = fields.find(({ key }) => bare(key) === "type");
  const type = OBJECT_TYPES.find((type) => type === bare(field?.text ?? ""));
  if (type) return type;
  throw invalidObject(
    field?.origin ?? origin,
    `${quote(name)} must have the type factory, queue, topic, server or foreign.`,
  );
}
