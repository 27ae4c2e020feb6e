// Asking for reports in words, and the IBM MQ properties that this comes to.

import { MessageFlag, MqProperty, ReportLevels, ReportOption } from "../../message/mq/constants.ts";
import { check, flag, type Rules, rule } from "../checks.ts";
import type { Primitive } from "../typed-values.ts";

/** `true` asks for the report with none of the message's data, and `excerpt` with its first 100 bytes. */
export type ReportLevel = boolean | "excerpt" | "all";

/** What to be told at `replyTo`. */
export interface ReportOptions {
  /** It is in its queue. */
  readonly arrival?: ReportLevel | undefined;
  /** A consumer has acknowledged it. */
  readonly delivery?: ReportLevel | undefined;
  readonly expiry?: ReportLevel | undefined;
  /** It has died. */
  readonly exception?: ReportLevel | undefined;
  /** The consuming program's word that its work succeeded, or failed. */
  readonly positive?: boolean | undefined;
  readonly negative?: boolean | undefined;
  /** A report has the message's id, not a new one. */
  readonly passMessageId?: boolean | undefined;
  /** A report's correlation id is the message's correlation id, not its id. */
  readonly passCorrelationId?: boolean | undefined;
  /** If the message dies it is dropped, not moved to the dead message queue. */
  readonly discard?: boolean | undefined;
  /** A report takes over `discard`, and the lifetime that is left. */
  readonly passDiscardAndExpiry?: boolean | undefined;
}

export interface ReportFields {
  readonly reports?: ReportOptions | undefined;
  /** Lets the broker split it into segments if it is too large for its queue. */
  readonly allowSplit?: boolean | undefined;
}

type Properties = Readonly<Record<string, Primitive | undefined>>;

const LEVELS: readonly unknown[] = [true, "excerpt", "all"];
const level = rule('true, false, "excerpt" or "all"', (value) => value === false || LEVELS.includes(value));
const RULES = Object.fromEntries([
  ...Object.keys(ReportLevels).map((name) => [name, level]),
  ...Object.keys(ReportOption).map((name) => [name, flag]),
]);

export const REPORT_FIELD_RULES: Rules<ReportFields> = {
  reports: rule("an object", (value) => {
    check(value, RULES, "A message's reports", "MESSAGE_INVALID");
    return true;
  }),
  allowSplit: flag,
};

export function maskOf(options: ReportOptions): number {
  let mask = 0;
  for (const [name, levels] of Object.entries(ReportLevels)) {
    mask |= levels[LEVELS.indexOf(options[name as keyof ReportOptions])] ?? 0;
  }
  for (const [name, bit] of Object.entries(ReportOption)) if (options[name as keyof ReportOptions]) mask |= bit;
  return mask;
}

/** The message's own properties, with those that its fields stand for. */
export function propertiesOf(
  fields: ReportFields & { readonly properties?: Properties | undefined },
): Properties | undefined {
  const { properties, reports, allowSplit } = fields;
  if (reports === undefined && !allowSplit) return properties;
  const all = { ...properties };
  if (reports !== undefined) all[MqProperty.report] = bitsOf(all[MqProperty.report]) | maskOf(reports);
  if (allowSplit) all[MqProperty.flags] = bitsOf(all[MqProperty.flags]) | MessageFlag.maySplit;
  return all;
}

/** A property's value as text, however the program typed it. */
export function textIn(value: Primitive | undefined): string | undefined {
  if (value === undefined || value === null) return undefined;
  return String(typeof value === "object" && "value" in value ? value.value : value);
}

function bitsOf(value: Primitive | undefined): number {
  return Number(textIn(value) ?? 0);
}
