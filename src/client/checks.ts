// Checks the objects that a program passes in, so that a misspelt or mistyped field is never ignored.
// A schema library would cost more to import than the whole client. No error repeats a value, which may be a secret.

import { type ErrorCode, WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";

export interface Rule {
  readonly wanted: string;
  accepts(value: unknown): boolean;
}

export type Rules<T> = { readonly [Name in keyof T]-?: Rule };

export function rule(wanted: string, accepts: (value: unknown) => boolean): Rule {
  return { wanted, accepts };
}

export const flag = rule("true or false", (value) => typeof value === "boolean");
export const text = rule("a string that is not empty", (value) => typeof value === "string" && value !== "");

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): Rule {
  const wanted = `a whole number from ${least}${most > 2 ** 32 ? "" : ` to ${most}`}`;
  return rule(wanted, (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most);
}

export function fieldsOf(rules: Readonly<Record<string, Rule>>): Rule {
  return rule("an object", (value) => {
    check(value, rules, "A set of delivery options");
    return true;
  });
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  // The second test also passes an object from another realm, such as a test runner's.
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function check(
  fields: unknown,
  rules: Readonly<Record<string, Rule>>,
  subject: string,
  code: ErrorCode = "USAGE",
): void {
  if (!isPlainObject(fields)) throw new WaybillError(code, `${subject} must be described by a plain object.`);
  for (const name in fields) {
    if (!Object.hasOwn(rules, name)) {
      const known = Object.keys(rules).join(", ");
      throw new WaybillError(code, `${subject} has no field ${quote(name)}. Use one of: ${known}.`);
    }
    const value = fields[name];
    if (value !== undefined && !rules[name]!.accepts(value)) {
      throw new WaybillError(code, `${subject} has a bad ${name}. Give ${rules[name]!.wanted}.`);
    }
  }
}
