// Sizes, durations and switches as people write them.

const BYTES_PER_UNIT: Record<string, number> = { "": 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30, t: 2 ** 40 };
const SIZE = /^(\d+(?:\.\d{1,2})?)\s*(?:([kmgt])(?:i?b|i)?|b|bytes?)?$/i;

const DURATION_UNITS: readonly [spelling: RegExp, milliseconds: number][] = [
  [/^(ms|milliseconds?)$/i, 1],
  [/^(s|secs?|seconds?)$/i, 1000],
  [/^(m|mins?|minutes?)$/i, 60_000],
  [/^(h|hrs?|hours?)$/i, 3_600_000],
  [/^(d|days?)$/i, 86_400_000],
];
const DURATION = /^(\d+(?:\.\d+)?)\s*([a-z]*)$/i;

export const DURATION_FORM = "a duration with its unit, such as 60s, 500ms or 2min";

/**
 * Bytes, or undefined when the text is no size. Every prefix is a power of 1024, as in Java's and Docker's options.
 * Three decimals are refused, because `1.024 KiB` is a thousand times more to a German reader.
 */
export function parseSize(text: string): number | undefined {
  const match = SIZE.exec(text.trim());
  if (!match) return undefined;
  const [, amount, prefix = ""] = match;
  const bytes = Number(amount) * BYTES_PER_UNIT[prefix.toLowerCase()]!;
  return prefix === "" && !Number.isInteger(bytes) ? undefined : Math.round(bytes);
}

export function formatSize(bytes: number): string {
  const [prefix, unit] = Object.entries(BYTES_PER_UNIT).findLast(
    ([, unit]) => bytes % unit === 0 && unit <= Math.max(1, bytes),
  )!;
  return prefix === "" ? String(bytes) : `${bytes / unit}${prefix.toUpperCase()}iB`;
}

/** For people to read, not to be read back. */
export function approximateSize(bytes: number): string {
  const [prefix = "", unit = 1] = Object.entries(BYTES_PER_UNIT).findLast(([, unit]) => bytes >= unit) ?? [];
  return prefix === "" ? `${bytes} B` : `${(bytes / unit).toFixed(1)} ${prefix.toUpperCase()}iB`;
}

/** Milliseconds, or undefined when the text is no duration. Only 0 means the same in every unit, and so needs none. */
export function parseDuration(text: string): number | undefined {
  const match = DURATION.exec(text.trim());
  if (!match) return undefined;
  const amount = Number(match[1]);
  if (amount === 0 && match[2] === "") return 0;
  const unit = DURATION_UNITS.find(([spelling]) => spelling.test(match[2]!));
  // A fraction of a millisecond must not round to 0, which means "never".
  return unit && Math.max(Math.round(amount * unit[1]), Math.sign(amount));
}

/** In the largest unit that keeps it exact. */
export function formatDuration(ms: number): string {
  const units = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000, ms: 1 });
  const [name, unit] = units.find(([, unit]) => ms % unit === 0)!;
  return ms === 0 ? "0" : `${ms / unit}${name}`;
}

export function parseBoolean(text: string): boolean | undefined {
  return /^(true|yes|on|1)$/i.test(text) ? true : /^(false|no|off|0)$/i.test(text) ? false : undefined;
}
