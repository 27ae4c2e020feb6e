// The kinds of value that a setting can take.
// Each reads both its own type, from code, and text, which is all that a file, a variable or a flag gives.

import { z } from "zod";
import { bare, quote } from "../base/text.ts";
import { DURATION_FORM, formatDuration, formatSize, parseBoolean, parseDuration, parseSize } from "../base/units.ts";

/** What the reference page and the JSON Schema say of a setting. */
export interface SettingFacts {
  readonly description: string;
  /** Completes "must be ...". */
  readonly form: string;
  /** As it would be written in a settings file. */
  readonly default?: string | number | boolean | readonly never[] | undefined;
  /** In words, what holds for a setting that has no default and is left out. */
  readonly whenUnset?: string;
  readonly required?: boolean;
  /** For a list of entries, the keys of one. */
  readonly entry?: z.ZodObject;
  readonly jsonSchema: Record<string, unknown>;
  /** Writes a number with its unit. */
  readonly withUnit?: ((value: number) => string) | undefined;
}

type TypeFacts = Pick<SettingFacts, "form" | "jsonSchema" | "withUnit">;

export interface ValueType<Value> extends TypeFacts {
  fromText(text: string): unknown;
  accepts(value: unknown): value is Value;
}

export const settingFacts = new WeakMap<object, SettingFacts>();

export const NONE = { whenUnset: "none" };
export const NO_LIMIT = { whenUnset: "no limit" };

/** A setting that always has a value. */
export function setting<Value extends string | number | boolean>(
  type: ValueType<Value>,
  defaultValue: NoInfer<Value> | string,
  description: string,
) {
  return documented(valueSchema(type).prefault(defaultValue), type, { description, default: defaultValue });
}

/** A setting that stays undefined when it is left out. Its reader applies the fallback, which is only documented here. */
export function optional<Value>(
  type: ValueType<Value>,
  fallback: Pick<SettingFacts, "default" | "whenUnset">,
  description: string,
) {
  return documented(valueSchema(type).optional(), type, { description, ...fallback });
}

export function required<Value>(type: ValueType<Value>, description: string) {
  return documented(valueSchema(type), type, { description, required: true });
}

/** A list of values, which may also be written as one text with commas. */
export function list<Value>(item: ValueType<Value>, description: string) {
  const items = (given: readonly (Value | string)[] | string): unknown =>
    typeof given === "string" ? given.split(",").filter((part) => part.trim() !== "") : (given ?? []);
  const type = {
    form: `a list, each item ${item.form}`,
    jsonSchema: { type: ["array", "string", "null"], items: item.jsonSchema },
  };
  const schema = z.preprocess(items, z.array(valueSchema(item)));
  return {
    orEmpty: () => documented(schema.prefault([]), type, { description, default: [] }),
    orUnset: () => documented(schema.optional(), type, { description, default: [] }),
  };
}

/** A list whose entries each hold keys of their own. `checked` adds the rules that span keys and entries to `entry`. */
export function entryList<List extends z.ZodArray>(entry: z.ZodObject, checked: List, description: string) {
  const type = { form: "a list of entries", jsonSchema: { type: ["array", "null"] } };
  return documented(checked.prefault([] as never), type, { description, default: [], entry });
}

/** A rule for a list of entries: no two have the same identity, which `what` puts in words. */
export function distinct<Entry>(identityOf: (entry: Entry) => string, what: string) {
  return (entries: Entry[], context: z.RefinementCtx): void => {
    const seen = new Map<string, number>();
    entries.forEach((entry, index) => {
      const earlier = seen.get(identityOf(entry));
      if (earlier === undefined) seen.set(identityOf(entry), index);
      else
        context.addIssue({
          code: "custom",
          path: [index],
          message: `has the same ${what} as entry ${earlier + 1}. Merge the two`,
        });
    });
  };
}

function documented<Schema extends z.ZodType>(
  schema: Schema,
  { form, jsonSchema, withUnit }: TypeFacts,
  facts: Omit<SettingFacts, keyof TypeFacts>,
): Schema {
  settingFacts.set(schema, { form, jsonSchema, withUnit, ...facts });
  return schema;
}

function valueSchema<Value>({ form, fromText, accepts }: ValueType<Value>) {
  return z.custom<Value | string>().transform((given, context): Value => {
    const value = typeof given === "string" ? fromText(given.trim()) : given;
    if (accepts(value)) return value;
    context.addIssue({ code: "custom", message: `is ${describe(given)}, but must be ${form}` });
    return z.NEVER;
  });
}

function describe(given: unknown): string {
  if (given === undefined) return "missing";
  if (given === null || given === "") return "empty";
  if (typeof given === "object") return Array.isArray(given) ? "a list" : "a group of settings";
  // A URL may hold a password.
  return quote(String(given).replace(/\/\/.*@/s, "//...@"));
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

export const attempts = integer(1, 2000);

export function decimal(least: number): ValueType<number> {
  return {
    form: `a number of at least ${least}, such as 2 or 1.5`,
    jsonSchema: { type: "number", minimum: least },
    fromText: (text) => (/^\d+(\.\d+)?$/.test(text) ? Number(text) : undefined),
    accepts: (value): value is number => typeof value === "number" && Number.isFinite(value) && value >= least,
  };
}

export function size(leastBytes: number, mostBytes?: number): ValueType<number> {
  const most = mostBytes === undefined ? undefined : formatSize(mostBytes);
  return {
    form: `a size ${range(formatSize(leastBytes), most)}`,
    jsonSchema: { type: ["integer", "string"], minimum: leastBytes, maximum: mostBytes },
    fromText: parseSize,
    withUnit: formatSize,
    accepts: wholeNumberWithin(leastBytes, mostBytes),
  };
}

/** A number from code is milliseconds, as everywhere in JavaScript. Text has to name its unit. */
export function duration({ zero }: { zero: boolean }): ValueType<number> {
  return {
    form: zero ? `0, or ${DURATION_FORM}` : `${DURATION_FORM}, and more than 0`,
    jsonSchema: zero ? { anyOf: [{ type: "string" }, { const: 0 }] } : { type: "string" },
    fromText: parseDuration,
    withUnit: formatDuration,
    accepts: wholeNumberWithin(zero ? 0 : 1),
  };
}

export function oneOf<const Choice extends string>(...choices: Choice[]): ValueType<Choice> {
  return {
    form: choices.join(", ").replace(/, (?!.*, )/, " or "),
    jsonSchema: { enum: choices },
    fromText: (text) => choices.find((choice) => bare(choice) === bare(text)),
    accepts: (value): value is Choice => choices.includes(value as Choice),
  };
}

export const boolean: ValueType<boolean> = {
  form: "true or false",
  jsonSchema: { type: "boolean" },
  fromText: parseBoolean,
  accepts: (value) => typeof value === "boolean",
};

/** A name keeps its letter case. */
export const name: ValueType<string> = {
  form: "a name in printable characters",
  jsonSchema: { type: "string", minLength: 1 },
  fromText: (text) => text,
  accepts: (value): value is string => typeof value === "string" && /^[^\p{Cc}\ufffd]+$/u.test(value),
};

export const filePath: ValueType<string> = { ...name, form: "the path of a file" };

const hostSchema = z.union([z.ipv6(), z.hostname()]);

export const host: ValueType<string> = {
  form: "a host name or an IP address, without a port",
  jsonSchema: { type: "string" },
  fromText: (text) => text.toLowerCase(),
  accepts: (value): value is string => hostSchema.safeParse(value).success,
};
