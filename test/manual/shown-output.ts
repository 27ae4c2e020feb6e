// Compares the output that a page shows with what was really printed.

/** What differs from run to run. */
const VARYING: readonly RegExp[] = [
  /\d{4}-\d\d-\d\dT[\d:.]+Z/g,
  /\b\d+(\.\d+){3}:\d+\b|(?<=:)\d{4,5}\b/g,
  /\b(\d+(ms|s|min|h) ?)+\b/g,
  /(?<![\w.])\/(home|srv|tmp|var)\/[^\s"]*(?=\/data\b)/g,
  /\b[0-9a-f]{4}-\d+\b/g,
  /(?<=\b(connection|[Cc]onsumer|close) )[\d.]*\d/g,
];

/** The shown lines that were not printed. Spacing does not count, and `...` stands for anything. */
export function linesMissing(shown: string, printed: string, alsoVarying: readonly RegExp[] = []): string[] {
  const steady = (line: string) =>
    [...VARYING, ...alsoVarying]
      .reduce((text, pattern) => text.replace(pattern, "~"), line)
      .replace(/\s+/g, " ")
      .trim();
  const left = printed.split("\n").map(steady);
  return shown.split("\n").filter((line) => {
    if (["", "..."].includes(line.trim())) return false;
    const parts = steady(line).split("...");
    const pattern = new RegExp(`^${parts.map((part) => part.replace(/[$(-+.?[-^{-}]/g, "\\$&")).join(".*")}$`);
    const found = left.findIndex((one) => pattern.test(one));
    if (found >= 0) left.splice(found, 1);
    return found < 0;
  });
}
