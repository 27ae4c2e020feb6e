// Draws the results as an SVG: a group of bars for each load, each group on its own scale.

import { BROKER_IDS, BROKERS, type BrokerId } from "./brokers.ts";
import { formatMetric } from "./format.ts";
import { type Load, metricsOf } from "./loads.ts";
import { bareDiskFigure, brokersOf, loadsIn, resultOf } from "./report.ts";
import type { Results } from "./results.ts";

const WIDTH = 800;
const MARGIN = 20;
const HEADER_HEIGHT = 72;
const BAR_LEFT = 305;
const LONGEST_BAR = 360;
const BAR_PITCH = 17;
const GROUP_GAP = 16;
// The title and the note under it.
const LEAST_ROWS = 2;

// The chart paints its own background, so it stays legible when the page's theme is not the system's.
const STYLE = `
  text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
  .card { fill: #ffffff; stroke: #d0d7de }
  .heading { font-size: 16px; font-weight: 600 }
  .load { font-size: 13px; font-weight: 600 }
  .note { fill: #59636e }
  rect.waybill { fill: #0969da }
  rect.rabbitmq { fill: #d9822b }
  rect.artemis { fill: #8c959f }
  rect.disk { fill: none; stroke: #8c959f; stroke-dasharray: 3 2 }
  @media (prefers-color-scheme: dark) {
    text { fill: #e6edf3 }
    .card { fill: #0d1117; stroke: #3d444d }
    .note { fill: #9198a1 }
    rect.waybill { fill: #4493f8 }
  }`;

interface Bar {
  style: BrokerId | "disk";
  name: string;
  /** Undefined after a fault. */
  value: number | undefined;
}

export function drawChart(results: Results): string {
  const groups: string[] = [];
  let top = HEADER_HEIGHT;
  for (const load of loadsIn(results)) {
    const bars = barsOf(results, load);
    groups.push(...group(load, bars, top));
    top += Math.max(bars.length, LEAST_ROWS) * BAR_PITCH + GROUP_GAP;
  }
  const footerTop = top + 8;
  const height = footerTop + 36;
  const heading = "AMQP 1.0 on one core, with every durable message synced to disk";
  const method = `Medians of ${results.repeats} runs of ${results.seconds} s. Each load has its own scale.`;
  const versions = BROKER_IDS.map((id) => `${BROKERS[id].name} ${results.brokers[id]?.version}`).join(", ");
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${heading}</title>`,
    `<style>${STYLE}\n</style>`,
    `<rect class="card" x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="6"/>`,
    text(MARGIN, 32, heading, 'class="heading"'),
    text(MARGIN, 51, method, 'class="note"'),
    ...groups,
    text(MARGIN, footerTop, versions, 'class="note"'),
    text(MARGIN, footerTop + 18, results.machine, 'class="note"'),
    "</svg>\n",
  ].join("\n");
}

function barsOf(results: Results, load: Load): Bar[] {
  const metric = metricsOf(load)[0]!;
  const bars: Bar[] = brokersOf(results, load).map((id) => ({
    style: id,
    name: BROKERS[id].name,
    value: resultOf(results, id, load)?.median?.[metric],
  }));
  const value = bareDiskFigure(results, load, metric);
  return value === undefined ? bars : [...bars, { style: "disk", name: "Bare disk", value }];
}

function group(load: Load, bars: Bar[], top: number): string[] {
  const metric = metricsOf(load)[0]!;
  const largest = Math.max(...bars.map(({ value }) => value ?? 0));
  const bar = ({ style, name, value }: Bar, index: number) => {
    const y = top + index * BAR_PITCH;
    const label = text(BAR_LEFT - 8, y + 11, name, 'class="note" text-anchor="end"');
    if (value === undefined) return [label, text(BAR_LEFT, y + 11, "failed the client's checks")];
    const length = Math.max(1, Math.round((value / largest) * LONGEST_BAR));
    return [
      label,
      `<rect class="${style}" x="${BAR_LEFT}" y="${y}" width="${length}" height="${BAR_PITCH - 3}" rx="2"/>`,
      text(BAR_LEFT + length + 6, y + 11, formatMetric(metric, value)),
    ];
  };
  return [
    text(MARGIN, top + 11, load.title, 'class="load"'),
    text(MARGIN, top + 28, `${load.id}, ${metric === "rate" ? "longer" : "median, shorter"} is better`, 'class="note"'),
    ...bars.flatMap(bar),
  ];
}

function text(x: number, y: number, content: string, attributes = ""): string {
  const escaped = content.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<text ${`x="${x}" y="${y}" ${attributes}`.trim()}>${escaped}</text>`;
}
