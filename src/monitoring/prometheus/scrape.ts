// Writes the metrics in Prometheus's text format, a slice at a time, so that many destinations hold up no delivery.

import { METRICS_PREFIX } from "../../base/name-pattern.ts";
import type { Destination } from "../../router/destination.ts";
import { figuresOf } from "../../router/operator/figures.ts";
import { brokerFamilies, destinationFamilies, type Labels, type ScrapeSources } from "./families.ts";

export const CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8";
/** Few, because the first scrape runs code that has not been compiled yet. */
const DESTINATIONS_PER_SLICE = 100;
const CHUNK_LENGTH = 32_768;

/** The figures of some destinations: for each in turn, one value of each family. */
interface Page {
  readonly labels: string[];
  readonly values: number[];
}

const labelsOf = new WeakMap<Destination, string>();

export async function* scrape(sources: ScrapeSources, pause: () => Promise<unknown>): AsyncGenerator<string> {
  yield brokerFamilies
    .map(([name, help, read]) => {
      const value = read(sources);
      const samples =
        typeof value === "number" ? [` ${value}`] : value.map(([labels, own]) => `${written(labels)} ${own}`);
      return headOf(name, help) + samples.map((sample) => `${name}${sample}\n`).join("");
    })
    .join("");

  // The lines of a family must stand together, so the figures are all read first.
  const { catalogue, clock } = sources.router;
  const pages: Page[] = [];
  // A copy, or one that is deleted and made again meanwhile would come twice.
  const destinations = [...catalogue.destinations()];
  for (let start = 0; start < destinations.length; start += DESTINATIONS_PER_SLICE) {
    await pause();
    pages.push(pageOf(destinations.slice(start, start + DESTINATIONS_PER_SLICE), clock.now()));
  }
  for (const [column, [name, help]] of destinationFamilies.entries()) {
    let text = headOf(name, help);
    for (const { labels, values } of pages) {
      for (let i = 0; i < labels.length; i++)
        text += `${name}${labels[i]}${values[i * destinationFamilies.length + column]}\n`;
      if (text.length < CHUNK_LENGTH) continue;
      yield text;
      text = "";
      await pause();
    }
    if (text !== "") yield text;
  }
}

function pageOf(destinations: readonly Destination[], now: number): Page {
  const page: Page = { labels: [], values: [] };
  for (const destination of destinations) {
    const { kind, name, tenancy } = destination;
    // Each temporary name would be a new series in Prometheus for ever.
    if (tenancy !== undefined || name.startsWith(METRICS_PREFIX)) continue;
    if (!labelsOf.has(destination)) labelsOf.set(destination, `${written({ kind, name })} `);
    page.labels.push(labelsOf.get(destination)!);
    const figures = figuresOf(destination);
    for (const [, , read] of destinationFamilies) page.values.push(read(figures, destination, now));
  }
  return page;
}

function headOf(name: string, help: string): string {
  return `# HELP ${name} ${help}\n# TYPE ${name} ${name.endsWith("_total") ? "counter" : "gauge"}\n`;
}

function written(labels: Labels): string {
  const escaped = (value: string) => value.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n");
  return `{${Object.entries(labels).map(([label, value]) => `${label}="${escaped(value)}"`)}}`;
}
