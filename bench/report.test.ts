import { expect, test } from "vitest";
import type { LoadReport } from "../test/support/tools/amqp-load.ts";
import { drawChart } from "./chart.ts";
import { LOADS } from "./loads.ts";
import { formatReport } from "./report.ts";
import { type LoadResult, type Results, summarise } from "./results.ts";
import { judge } from "./targets.ts";

function report(changes: Partial<LoadReport>): LoadReport {
  const latency = { p50_us: 100, p99_us: 200, p999_us: 300, longest_us: 400 };
  const cost = { broker_cpu_us_per_msg: 1, broker_cpu: 1, client_cpu: 0.5, broker_rss_mb: 50 };
  const counts = { sent: 10, accepted: 10, received: 10 };
  const faults = { missing: 0, repeated: 0, disordered: 0, damaged: 0, misrouted: 0, early: 0 };
  return { rate: 1000, seconds: 1, ended_at_ms: 0, ...latency, ...cost, ...counts, ...faults, ...changes };
}

function resultsOfL1(waybill: LoadResult, rabbitmq: LoadResult): Results {
  const brokers = {
    waybill: { version: "1", loads: { L1: waybill } },
    rabbitmq: { version: "2", loads: { L1: rabbitmq } },
  };
  return { date: "2000-01-01", machine: "test", seconds: 1, repeats: 1, brokers };
}

const load = (id: string) => LOADS.find((candidate) => candidate.id === id)!;

test("a figure is the median of the measured runs", () => {
  const runs = (...rates: number[]) => rates.map((rate) => report({ rate }));
  expect(summarise(runs(900, 10_000, 1000), runs(1)).median?.rate).toBe(1000);
  expect(summarise(runs(100, 200), []).median?.rate).toBe(150);
});

test.each([
  [report({ missing: 3 }), "3 missing"],
  [report({ repeated: 1, disordered: 2 }), "1 repeated, 2 disordered"],
  [report({ damaged: 1 }), "1 damaged"],
  [report({ misrouted: 2, early: 1 }), "2 misrouted, 1 early"],
  [report({ accepted: 9 }), "1 unconfirmed"],
  [report({ rate: 0 }), "nothing was delivered"],
  [{ error: "closed by the broker" }, "closed by the broker"],
])("one bad run, even in the warm-up, leaves a load without figures (%#)", (bad, fault) => {
  const good = report({});
  expect(summarise([good, bad, good], [])).toEqual({ fault, runs: [good, bad, good] });
  expect(summarise([good], [bad])).toEqual({ fault, runs: [good] });
});

test("a load with a fault shows as one in the tables and the chart, never as a rate", () => {
  const results = resultsOfL1(summarise([report({ rate: 777_000, missing: 1 })], []), summarise([report({})], []));
  expect(formatReport(results)).toContain("FAULT in L1 on Waybill: 1 missing");
  expect(formatReport(results) + drawChart(results)).not.toContain("777");
  expect(drawChart(results)).toContain("1,000 msg/s");
});

test("the report says whether each target is met", () => {
  const against = (rate: number) => resultsOfL1(summarise([report({ rate })], []), summarise([report({})], []));
  expect(formatReport(against(12_000))).toContain("12 (12) met");
  expect(formatReport(against(11_000))).toContain("11 (12) MISSED");
});

test("a lower latency is the better one", () => {
  const verdict = judge(load("L7"), "p50_us", report({ p50_us: 250 }), "rabbitmq", report({ p50_us: 1000 }));
  expect(verdict).toEqual({ ratio: 4, target: 3, met: true });
});

test("the target against Artemis drops to a draw only where the disk or the client is the limit", () => {
  const target = (id: string, waybill: Partial<LoadReport>) =>
    judge(load(id), "rate", report(waybill), "artemis", report({})).target;
  expect(target("L1", { broker_cpu: 1, client_cpu: 0.95 })).toBe(2);
  expect(target("L1", { broker_cpu: 0.5, client_cpu: 0.6 })).toBe(2);
  expect(target("L1", { broker_cpu: 0.7, client_cpu: 0.99 })).toBe(1);
  expect(target("L3", {})).toBe(1);
  expect(target("L10", { broker_cpu: 0.7, client_cpu: 0.99 })).toBe(2);
});

test("a load that RabbitMQ does not run is judged against Artemis alone, and is no fault", () => {
  const [fast, slow] = [summarise([report({ rate: 3000 })], []), summarise([report({})], [])];
  const results = resultsOfL1(fast, slow);
  results.brokers.waybill!.loads.L8 = fast;
  results.brokers.artemis = { version: "3", loads: { L1: slow, L8: slow } };
  expect(formatReport(results)).toMatch(/L8 .*\| not run +\| 1,000 msg\/s \| +\| 3 \(2\) met/);
  expect(formatReport(results) + drawChart(results)).not.toMatch(/FAULT|failed/);
  expect(drawChart(results).match(/<rect class="rabbitmq"/g)).toHaveLength(1);
});

test("the bare disk's figures stand beside the loads that it limits", () => {
  const result = summarise([report({})], []);
  const results = resultsOfL1(result, result);
  Object.assign(results.brokers.waybill!.loads, { L6: result, L7: result });
  results.disk = { p50_us: 150, p99_us: 12_000, bytes_per_second: 9000 * 65536 };
  expect(formatReport(results)).toMatch(/L6 .* 9,000 msg\/s.*\n.*median.* 0\.15 ms.*\n.*p99.* 12 ms/);
  expect(drawChart(results).match(/<rect class="disk"/g)).toHaveLength(2);
});
