// Finds the setting that a written key means, or the one that it most likely meant.

import { distance } from "fastest-levenshtein";
import { z } from "zod";
import { WaybillError } from "../base/errors.ts";
import { bare, quote } from "../base/text.ts";
import { type SettingFacts, settingFacts } from "./value-types.ts";

export interface KnownKey {
  /** Dotted, such as `services.amqp.port`. */
  readonly key: string;
  /** Absent for a section, which only holds other keys. */
  readonly facts: SettingFacts | undefined;
}

export interface Assignment {
  /** A known setting, in the schema's spelling. */
  readonly key: string;
  readonly value: unknown;
  readonly origin: string;
  /** For a list, where its parts were written, by paths such as `destinations.0.name`. */
  readonly innerOrigins?: ReadonlyMap<string, string>;
}

const LONGEST_COMPARED_KEY = 200;

/** Every section and setting of a schema, each section before what it holds. */
export function listKeys(section: z.ZodObject, prefix = ""): KnownKey[] {
  return Object.entries(section.shape).flatMap(([name, schema]) => {
    const key = prefix + name;
    const inner = schema instanceof z.ZodPrefault ? schema.unwrap() : schema;
    const below = inner instanceof z.ZodObject ? listKeys(inner, `${key}.`) : [];
    return [{ key, facts: settingFacts.get(schema) }, ...below];
  });
}

export function findKey(keys: readonly KnownKey[], written: string): KnownKey | undefined {
  return keys.find(({ key }) => bare(key) === bare(written));
}

export function nearestKey(keys: readonly KnownKey[], written: string): string {
  const wanted = bare(written.slice(0, LONGEST_COMPARED_KEY));
  // The ends of a key count too, so that `port` finds `services.amqp.port`.
  const gaps = keys.map(({ key }) =>
    Math.min(...key.split(".").map((_, start, parts) => distance(wanted, bare(parts.slice(start).join(""))))),
  );
  return keys[gaps.indexOf(Math.min(...gaps))]!.key;
}

export function variableName(key: string): string {
  return `WAYBILL_${key.replace(/\.|(?=[A-Z])/g, "_").toUpperCase()}`;
}

/** The origin says where the setting was written: a file and line, a variable or a flag. */
export function settingError(origin: string, problem: string): WaybillError {
  return new WaybillError("SETTING_INVALID", `${origin}: ${problem}`);
}

/** Says which entry of a list is meant, such as `destinations entry 2 ("orders")`. */
export function entryLabel(listKey: string, index: number, name: unknown): string {
  return `${listKey} entry ${index + 1}${typeof name === "string" && name !== "" ? ` (${quote(name)})` : ""}`;
}

export function unknownKeyError(origin: string, written: string, nearest: string): WaybillError {
  return settingError(origin, `there is no setting ${quote(written)}. Did you mean ${nearest}?`);
}

/** The key is in the schema's spelling, never the user's. Sections are made as they are needed. */
export function setAt(settings: object, key: string, value: unknown): void {
  const names = key.split(".");
  let section = settings as Record<string, unknown>;
  for (const name of names.slice(0, -1)) {
    section[name] ??= {};
    section = section[name] as Record<string, unknown>;
  }
  section[names.at(-1)!] = value;
}
