// Writes the metrics in Prometheus's text format, a slice at a time, so that many destinations hold up no delivery.

import { METRICS_PREFIX } from "../../base/name-pattern.ts";
import type { Destination } from "../../router/destination.ts";
import { figuresOf } from "../../router/operator/figures.ts";
import type { Router } from "../../router/router.ts";
import {
  clusterFamilies,
  destinationFamilies,
  type Labels,
  processFamilies,
  type ScrapeSources,
  shardFamilies,
} from "./families.ts";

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
  const { router: own, cluster } = sources;
  const routers = cluster === undefined ? [own] : Array.from(cluster.view.local.values(), ({ router }) => router);
  yield [
    ...processFamilies.map(([name, help, read]) => headOf(name, help) + linesOf(name, read(sources))),
    ...(cluster === undefined ? [] : clusterFamilies).map(
      ([name, help, read]) => headOf(name, help) + linesOf(name, read(cluster!.view)),
    ),
    ...shardFamilies.flatMap(([name, help, read]) => [
      headOf(name, help),
      ...routers.map((router) => linesOf(name, read({ router }), shardLabel(router))),
    ]),
  ].join("");

  // The lines of a family must stand together, so the figures are all read first.
  const pages: Page[] = [];
  for (const router of routers) {
    // A copy, or one that is deleted and made again meanwhile would come twice.
    const destinations = [...router.catalogue.destinations()];
    // Every shard has an empty one for a destination that has settings.
    const isMember = (destination: Destination) =>
      cluster?.front.placements.find(destination)?.members.some(({ shard }) => shard === router.shard) !== false ||
      cluster.front.placements.scopeOf(destination) === "here";
    for (let start = 0; start < destinations.length; start += DESTINATIONS_PER_SLICE) {
      await pause();
      pages.push(pageOf(destinations.slice(start, start + DESTINATIONS_PER_SLICE).filter(isMember), router));
    }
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

function linesOf(name: string, value: number | (readonly [Labels, number])[], more: Labels = {}): string {
  const samples = typeof value === "number" ? [[{}, value] as const] : value;
  return samples.map(([labels, own]) => `${name}${written({ ...labels, ...more })} ${own}\n`).join("");
}

function shardLabel({ shard }: Router): Labels {
  return shard === undefined ? {} : { shard };
}

function pageOf(destinations: readonly Destination[], router: Router): Page {
  const now = router.clock.now();
  const page: Page = { labels: [], values: [] };
  for (const destination of destinations) {
    const { kind, name, tenancy } = destination;
    // Each temporary name would be a new series in Prometheus for ever.
    if (tenancy !== undefined || name.startsWith(METRICS_PREFIX)) continue;
    if (!labelsOf.has(destination)) labelsOf.set(destination, `${written({ kind, name, ...shardLabel(router) })} `);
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
  if (Object.keys(labels).length === 0) return "";
  const escaped = (value: string) => value.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n");
  return `{${Object.entries(labels).map(([label, value]) => `${label}="${escaped(value)}"`)}}`;
}
