// One entry of the log as a line. Whatever users' text it holds, it stays one line that a terminal only shows.

import { printable } from "../../base/text.ts";
import type { Level } from "./levels.ts";

export type Format = "text" | "json";

export interface Entry {
  readonly level: Level;
  readonly time: string;
  readonly msg: string;
  readonly [field: string]: unknown;
}

const HIDDEN = "[Redacted]";
const SECRET_FIELD = /pass(word|phrase)$|secret$|^(token|authorization|cookie)$/i;
const PASSWORD_IN_URL = /(:\/\/[^\s:/]*:)[^\s/]*@/g;

/** Leaves out passwords, in fields at any depth and inside URLs. */
export function entryOf(json: string): Entry {
  return JSON.parse(json, (key, value) => {
    if (SECRET_FIELD.test(key)) return HIDDEN;
    return typeof value === "string" ? value.replace(PASSWORD_IN_URL, `$1${HIDDEN}@`) : value;
  });
}

/** Text for syslog and the journal has no time or level, since they add their own. */
export function render(entry: Entry, format: Format, isStamped = false): string {
  // In JSON an unprintable character can only be inside a string, where its escape means the same.
  if (format === "json") return printable(JSON.stringify(entry));
  const { time, level, msg, ...fields } = entry;
  const pairs = Object.entries(fields).map(([name, value]) => `${name}=${fieldText(value)}`);
  return printable([...(isStamped ? [] : [time, level.toUpperCase().padEnd(5)]), msg, ...pairs].join(" "));
}

/** Anything that could pass for another field is quoted. */
function fieldText(value: unknown): string {
  return typeof value === "string" && /^[\w.:/@[\]-]+$/.test(value) ? value : JSON.stringify(value);
}

/** Writes times as RFC 3339 does, with their offset. Without a zone, the host's is meant. */
export function timeWriter(timeZone: string | undefined): (now: Date) => string {
  const zone = timeZone && new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  return (now) => {
    const minutes = zone ? offsetIn(zone.format(now)) : -now.getTimezoneOffset();
    const local = new Date(now.getTime() + minutes * 60_000).toISOString();
    const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
    return minutes === 0 ? local : local.replace("Z", (minutes < 0 ? "-" : "+") + offset);
  };
}

function offsetIn(text: string): number {
  const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(text) ?? [];
  return (sign === "-" ? -1 : 1) * (60 * Number(hours) + Number(minutes));
}
