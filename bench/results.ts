// The record of a benchmark run, and how several runs of a load become one figure.
// Invariant: a load with a fault in any run has no figures.

import { faultsOf, type LoadReport } from "../test/support/tools/amqp-load.ts";
import type { BrokerId } from "./brokers.ts";
import type { DiskFloors } from "./disk-probe.ts";

const FIGURES = [
  "rate",
  "p50_us",
  "p99_us",
  "p999_us",
  "broker_cpu_us_per_msg",
  "broker_cpu",
  "client_cpu",
  "broker_rss_mb",
] as const;

export type Figures = Pick<LoadReport, (typeof FIGURES)[number]>;

/** One run: the client's report, or why it has none. */
export type Run = LoadReport | { error: string };

export type LoadResult = { runs: Run[] } & ({ median: Figures; fault?: never } | { median?: never; fault: string });

export interface BrokerResult {
  version: string;
  loads: Record<string, LoadResult>;
}

export interface Results {
  date: string;
  machine: string;
  seconds: number;
  repeats: number;
  /** Medians of a probe before each broker, when a load that the disk limits is in the run. */
  disk?: DiskFloors;
  brokers: Partial<Record<BrokerId, BrokerResult>>;
}

export function faultOf(run: Run): string | undefined {
  if ("error" in run) return run.error;
  return faultsOf(run).join(", ") || (run.rate > 0 ? undefined : "nothing was delivered");
}

/** Warm-up runs give no figures, but a message lost in one is still lost. */
export function summarise(runs: Run[], warmups: Run[]): LoadResult {
  const fault = [...warmups, ...runs].map(faultOf).find((found) => found !== undefined);
  if (fault !== undefined) return { fault, runs };
  const medians = FIGURES.map((figure) => [figure, median((runs as LoadReport[]).map((run) => run[figure]))]);
  return { median: Object.fromEntries(medians), runs };
}

export function summariseDisk(probes: DiskFloors[]): DiskFloors {
  const of = (figure: keyof DiskFloors) => median(probes.map((probe) => probe[figure]));
  return { p50_us: of("p50_us"), p99_us: of("p99_us"), bytes_per_second: of("bytes_per_second") };
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
}
