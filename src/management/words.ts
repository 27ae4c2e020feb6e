// Quantities as they stand in a sentence or a column.

const SPANS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
] as const;

/** To two units at most, such as "3min 12s". */
export function spanText(ms: number): string {
  const first = SPANS.findIndex(([, unit]) => ms >= unit);
  if (first < 0) return `${Math.max(0, Math.round(ms))}ms`;
  const [[large, largeMs], [small, smallMs] = ["", Number.POSITIVE_INFINITY]] = [SPANS[first]!, SPANS[first + 1]];
  const rest = Math.floor((ms % largeMs) / smallMs);
  return `${Math.floor(ms / largeMs)}${large}${rest > 0 ? ` ${rest}${small}` : ""}`;
}

/** For the start of a sentence. */
export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
