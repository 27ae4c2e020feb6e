// The log's levels, how a set of them is written, and their numbers in syslog.

export const LEVELS = ["debug", "info", "warn", "error"] as const;
export type Level = (typeof LEVELS)[number];

export const SEVERITIES: Record<Level, number> = { debug: 7, info: 6, warn: 4, error: 3 };

export const FACILITIES = {
  user: 1,
  daemon: 3,
  local0: 16,
  local1: 17,
  local2: 18,
  local3: 19,
  local4: 20,
  local5: 21,
  local6: 22,
  local7: 23,
} as const;

/** Reads `all`, `none`, `warn, error` and Open MQ's `ERROR|WARNING`. Undefined for anything else. */
export function parseLevels(text: string): readonly Level[] | undefined {
  const words = text.toLowerCase().match(/[^\s,|]+/g) ?? [""];
  if (words.join() === "all") return LEVELS;
  if (words.join() === "none") return [];
  const levels = words.map((word) => (word === "warning" ? "warn" : word) as Level);
  return levels.every((level) => LEVELS.includes(level)) ? levels : undefined;
}
