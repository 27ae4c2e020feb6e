// Figures and tables as text.

import type { Metric } from "./loads.ts";

/** Three significant digits, which is already more than two runs agree on. */
export function formatNumber(value: number): string {
  return value.toLocaleString("en-US", { maximumSignificantDigits: 3 });
}

export function formatMetric(metric: Metric, value: number): string {
  return metric === "rate" ? `${formatNumber(value)} msg/s` : `${formatNumber(value / 1000)} ms`;
}

export function formatVerdict(what: string, value: number, limit: number, unit: string): string {
  return `${what}: ${formatNumber(value)} ${unit} (under ${limit} ${unit}) ${value < limit ? "met" : "MISSED"}`;
}

/** A Markdown table with its columns lined up, so that it reads in a terminal and pastes into a page. */
export function formatTable(header: string[], rows: string[][]): string {
  const widths = header.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  return [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => `| ${widths.map((width, column) => (row[column] ?? "").padEnd(width)).join(" | ")} |`)
    .join("\n");
}
