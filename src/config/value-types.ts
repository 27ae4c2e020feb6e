// The kinds of value that a setting can take.
// Each reads both its own type, from code, and text, which is all that a file, a variable or a flag gives.

import { z } from "zod";
import { quote } from "../base/text.ts";
import { DURATION_FORM, formatSize, parseDuration, parseSize } from "./units.ts";

/** What the reference page and the JSON Schema say of a setting. */
export interface SettingFacts {
  readonly description: string;
  /** Completes "must be ...". */
  readonly form: string;
  /** As it would be written in a settings file. */
  readonly default: string | number | boolean;
  readonly jsonSchema: Record<string, unknown>;
}

interface ValueType<Value> extends Pick<SettingFacts, "form" | "jsonSchema"> {
  fromText(text: string): unknown;
  accepts(value: unknown): value is Value;
}

export const settingFacts = z.registry<SettingFacts>();

export function setting<Value extends string | number | boolean>(
  { form, jsonSchema, fromText, accepts }: ValueType<Value>,
  defaultValue: NoInfer<Value> | string,
  description: string,
) {
  const schema = z
    .custom<Value | string>()
    .transform((given, context): Value => {
      const value = typeof given === "string" ? fromText(given.trim()) : given;
      if (accepts(value)) return value;
      context.addIssue({ code: "custom", message: `is ${describe(given)}, but must be ${form}` });
      return z.NEVER;
    })
    .prefault(defaultValue);
  settingFacts.add(schema, { description, form, jsonSchema, default: defaultValue });
  return schema;
}

function describe(given: unknown): string {
  if (given === null || given === "") return "empty";
  if (typeof given === "object") return Array.isArray(given) ? "a list" : "a group of settings";
  return quote(String(given));
}

function wholeNumberWithin(least: number, most = Number.MAX_SAFE_INTEGER) {
  return (value: unknown): value is number =>
    typeof value === "number" && Number.isInteger(value) && value >= least && value <= most;
}

function range(least: string | number, most: string | number | undefined): string {
  return most === undefined ? `of at least ${least}` : `from ${least} to ${most}`;
}

export function integer(least: number, most?: number): ValueType<number> {
  return {
    form: `a whole number ${range(least, most)}, in plain digits`,
    jsonSchema: { type: "integer", minimum: least, maximum: most },
    fromText: (text) => (/^\d+(_\d+)*$/.test(text) ? Number(text.replaceAll("_", "")) : undefined),
    accepts: wholeNumberWithin(least, most),
  };
}

export function size(leastBytes: number, mostBytes?: number): ValueType<number> {
  const most = mostBytes === undefined ? undefined : formatSize(mostBytes);
  return {
    form: `a size ${range(formatSize(leastBytes), most)}`,
    jsonSchema: { type: ["integer", "string"], minimum: leastBytes, maximum: mostBytes },
    fromText: parseSize,
    accepts: wholeNumberWithin(leastBytes, mostBytes),
  };
}

/** A number from code is milliseconds, as everywhere in JavaScript. Text has to name its unit. */
export function duration({ zero }: { zero: boolean }): ValueType<number> {
  return {
    form: zero ? `0, or ${DURATION_FORM}` : `${DURATION_FORM}, and more than 0`,
    jsonSchema: zero ? { anyOf: [{ type: "string" }, { const: 0 }] } : { type: "string" },
    fromText: parseDuration,
    accepts: wholeNumberWithin(zero ? 0 : 1),
  };
}

export function oneOf<const Choice extends string>(...choices: Choice[]): ValueType<Choice> {
  return {
    form: `${choices.slice(0, -1).join(", ")} or ${choices.at(-1)}`,
    jsonSchema: { enum: choices },
    fromText: (text) => text.toLowerCase(),
    accepts: (value): value is Choice => choices.includes(value as Choice),
  };
}

export const boolean: ValueType<boolean> = {
  form: "true or false",
  jsonSchema: { type: "boolean" },
  fromText: (text) => (/^(true|yes|on|1)$/i.test(text) ? true : /^(false|no|off|0)$/i.test(text) ? false : undefined),
  accepts: (value) => typeof value === "boolean",
};

const hostSchema = z.union([z.ipv6(), z.hostname()]);

export const host: ValueType<string> = {
  form: "a host name or an IP address, without a port",
  jsonSchema: { type: "string" },
  fromText: (text) => text.toLowerCase(),
  accepts: (value): value is string => hostSchema.safeParse(value).success,
};
