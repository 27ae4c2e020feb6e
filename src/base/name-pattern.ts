// Destination names, and patterns over them: `*` stands for one dot-separated level, and a final `>` for the rest.
// A subscriber may also use Open MQ's forms: `**` for one or more levels, and `name>` for a name and all below it.

export const RESERVED_PREFIX = "mq.";
export const METRICS_PREFIX = "mq.metrics.";
export const TEMPORARY_PREFIX = "$temp.";
/** Of the addresses that lead back to another site. */
export const RETURN_PREFIX = "$return.";
export const BROKERS_PREFIXES = [RESERVED_PREFIX, TEMPORARY_PREFIX, RETURN_PREFIX];
export const LONGEST_NAME = 1024;
// The replacement character stands for bytes that were not UTF-8, which would make different names look alike.
const FORBIDDEN = /[?\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\ufffd]/u;
const AND_BELOW = /[^.*>]>$/;

export function isPattern(name: string): boolean {
  return /[*>]/.test(name);
}

/** What to do about a name that is not valid. */
export function nameProblem(name: string, allowPattern: boolean): string | undefined {
  if (name.length === 0 || name.length > LONGEST_NAME || FORBIDDEN.test(name) || (!allowPattern && isPattern(name))) {
    return `Use a name of 1 to ${LONGEST_NAME} printable characters, without ${allowPattern ? "?" : "?, * or >"}`;
  }
  const levels = name.split(".");
  const isSound = (level: string, i: number) =>
    !isPattern(level) || level === "*" || (level === ">" && i === levels.length - 1);
  return levels.every(isSound) ? undefined : "Use * for a whole dot-separated level, and > only as the last";
}

/** No pattern matches the broker's own destinations, or temporary ones. */
export function matchesPattern(pattern: string, name: string): boolean {
  if (name.startsWith(RESERVED_PREFIX) || name.startsWith(TEMPORARY_PREFIX)) return false;
  if (AND_BELOW.test(pattern)) return withAllBelow(pattern).some((part) => matchesPattern(part, name));
  const wanted = pattern.split(".");
  const levels = name.split(".");
  if (wanted.includes("**")) return matchesAtAnyDepth(wanted, levels);
  if (wanted.at(-1) === ">" ? levels.length < wanted.length : levels.length !== wanted.length) return false;
  return wanted.every((level, i) => level === "*" || level === ">" || level === levels[i]);
}

/** Follows every way of matching at once, so the time is at most the product of the two lengths. */
function matchesAtAnyDepth(wanted: readonly string[], levels: readonly string[]): boolean {
  // For each number of levels, whether the pattern so far can match so many.
  let reaches = [true, ...levels.map(() => false)];
  for (const part of wanted) {
    const first = reaches.indexOf(true);
    if (first < 0) return false;
    const isDeep = part === "**" || part === ">";
    reaches = [
      false,
      ...levels.map((level, i) => (isDeep ? i >= first : reaches[i]! && (part === "*" || part === level))),
    ];
  }
  return reaches.at(-1)!;
}

function withAllBelow(pattern: string): string[] {
  return [pattern.slice(0, -1), `${pattern.slice(0, -1)}.>`];
}

/** A subscriber's pattern with Open MQ's forms made into the nearest plain ones, which is enough to tell if it is valid. */
export function plainForm(pattern: string): string {
  return (AND_BELOW.test(pattern) ? withAllBelow(pattern)[1]! : pattern).replace(/(?<=^|\.)\*\*(?=\.|$)/g, "*");
}

/** Plain names and patterns that between them match all that a subscriber's pattern does. */
export function coveringPatterns(pattern: string): string[] {
  const deep = pattern.indexOf("**");
  if (deep >= 0) return [`${pattern.slice(0, deep)}>`];
  return AND_BELOW.test(pattern) ? withAllBelow(pattern) : [pattern];
}

/** The name or pattern that matches just what both of these do, or undefined if they have nothing in common. */
export function patternOverlap(a: string, b: string): string | undefined {
  const [left, right] = [a.split("."), b.split(".")];
  const shared: string[] = [];
  for (let i = 0; i < Math.min(left.length, right.length); i++) {
    const [x, y] = [left[i]!, right[i]!];
    if (x === ">" || y === ">") return [...shared, ...(x === ">" ? right : left).slice(i)].join(".");
    if (x !== y && x !== "*" && y !== "*") return undefined;
    shared.push(x === "*" ? y : x);
  }
  return left.length === right.length ? shared.join(".") : undefined;
}

/** The destination that a metrics topic is about, if it is about one. */
export function subjectOfMetrics(topic: string): { kind: "queue" | "topic"; name: string } | undefined {
  const [, kind, name] = /^destination\.(queue|topic)\.(.+)$/s.exec(topic.slice(METRICS_PREFIX.length)) ?? [];
  return name === undefined ? undefined : { kind: kind as "queue" | "topic", name };
}
