// The results as tables: Waybill against its targets, then what each load cost each broker.

import { BROKER_IDS, BROKERS, type BrokerId } from "./brokers.ts";
import { ARRIVALS_PER_SECOND, type DiskFloors } from "./disk-probe.ts";
import { formatMetric, formatNumber, formatTable } from "./format.ts";
import { LOADS, type Load, type Metric, metricsOf } from "./loads.ts";
import type { LoadResult, Results } from "./results.ts";
import { judge, limitOf, type RivalId } from "./targets.ts";

const METRIC_SUFFIXES: Record<Metric, string> = { rate: "", p50_us: ", median", p99_us: ", p99" };

export function formatReport(results: Results): string {
  const brokers = BROKER_IDS.filter((id) => results.brokers[id]);
  const loads = loadsIn(results);
  const faults = faultsIn(results);
  return [
    `${results.machine}. Medians of ${results.repeats} × ${results.seconds} s.`,
    brokers.map((id) => `${BROKERS[id].name} ${results.brokers[id]!.version}`).join("; "),
    comparisonTable(results, brokers, loads),
    ...(results.disk ? [describeDisk(results.disk)] : []),
    costTable(results, loads),
    ...(faults.length > 0 ? [faults.join("\n")] : []),
  ].join("\n\n");
}

export function faultsIn(results: Results): string[] {
  return BROKER_IDS.flatMap((id) =>
    Object.entries(results.brokers[id]?.loads ?? {}).flatMap(([loadId, { fault }]) =>
      fault === undefined ? [] : [`FAULT in ${loadId} on ${BROKERS[id].name}: ${fault}`],
    ),
  );
}

export function resultOf(results: Results, broker: BrokerId, load: Load): LoadResult | undefined {
  return results.brokers[broker]?.loads[load.id];
}

export function brokersOf(results: Results, load: Load): BrokerId[] {
  return BROKER_IDS.filter((id) => resultOf(results, id, load));
}

export function loadsIn(results: Results): Load[] {
  return LOADS.filter((load) => brokersOf(results, load).length > 0);
}

/** The figure of a broker that cost nothing but its writes, on a load that has such a floor. */
export function bareDiskFigure({ disk }: Results, load: Load, metric: Metric): number | undefined {
  if (!disk || !load.diskFloor) return undefined;
  return metric === "rate" ? disk.bytes_per_second / load.options.size! : disk[metric];
}

function describeDisk({ bytes_per_second }: DiskFloors): string {
  const arrivals = formatNumber(ARRIVALS_PER_SECOND);
  return [
    "Bare disk: O_DSYNC overwrites, one at a time, with no broker; medians of a probe before each broker.",
    `Its rate is from writes of 1 MiB, which ran at ${formatNumber(bytes_per_second / 1e6)} MB/s.`,
    `Its latency is from arrival to durable, with each write of 4 KiB serving all that wait of ${arrivals} arrivals a second.`,
  ].join("\n");
}

function comparisonTable(results: Results, brokers: BrokerId[], loads: Load[]): string {
  const rivals = brokers.includes("waybill") ? brokers.filter((id): id is RivalId => id !== "waybill") : [];
  const row = (load: Load, metric: Metric) => {
    const medianOf = (id: BrokerId) => resultOf(results, id, load)?.median;
    const figureCell = (id: BrokerId) => {
      if (!resultOf(results, id, load)) return "not run";
      const figures = medianOf(id);
      return figures ? formatMetric(metric, figures[metric]) : "FAULT";
    };
    const verdictCell = (id: RivalId) => {
      if (!resultOf(results, id, load)) return "";
      const [ours, theirs] = [medianOf("waybill"), medianOf(id)];
      if (!ours || !theirs) return "no ratio";
      const { ratio, target, met } = judge(load, metric, ours, id, theirs);
      return `${formatNumber(ratio)} (${target}) ${met ? "met" : "MISSED"}`;
    };
    const title = `${load.id} ${load.title}${METRIC_SUFFIXES[metric]}`;
    const floor = bareDiskFigure(results, load, metric);
    const diskCell = results.disk ? [floor === undefined ? "" : formatMetric(metric, floor)] : [];
    return [title, ...brokers.map(figureCell), ...diskCell, ...rivals.map(verdictCell)];
  };
  return formatTable(
    [
      "Load",
      ...brokers.map((id) => BROKERS[id].name),
      ...(results.disk ? ["Bare disk"] : []),
      ...rivals.map((id) => `× ${BROKERS[id].name} (target)`),
    ],
    loads.flatMap((load) => metricsOf(load).map((metric) => row(load, metric))),
  );
}

function costTable(results: Results, loads: Load[]): string {
  const percent = (share: number) => `${Math.round(share * 100)}%`;
  const cells = (load: Load, result: LoadResult) => {
    if (!result.median) return ["FAULT"];
    const { median } = result;
    const metric = metricsOf(load)[0]!;
    const values = result.runs.flatMap((run) => ("error" in run ? [] : [run[metric]]));
    return [
      `${formatNumber(median.broker_cpu_us_per_msg)} µs`,
      percent(median.broker_cpu),
      percent(median.client_cpu),
      limitOf(load, median) ?? "",
      `${median.broker_rss_mb} MiB`,
      percent((Math.max(...values) - Math.min(...values)) / median[metric]),
    ];
  };
  return formatTable(
    ["Load", "Broker", "CPU per message", "Broker CPU", "Client CPU", "Limit", "Memory", "Spread of runs"],
    loads.flatMap((load) =>
      brokersOf(results, load).map((id) => [load.id, BROKERS[id].name, ...cells(load, resultOf(results, id, load)!)]),
    ),
  );
}
