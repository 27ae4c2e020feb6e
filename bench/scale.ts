// Runs each scenario on Waybill at two sizes, and reports how its time grew and how long other clients waited.

import { formatNumber, formatTable, formatVerdict } from "./format.ts";
import { SCENARIOS, type Scenario, type ScenarioId } from "./scale-scenarios.ts";
import { type Timing, Trial, type TrialPlan } from "./scale-trial.ts";

export interface ScalePlan extends Omit<TrialPlan, "count"> {
  counts: readonly [number, number];
  scenarios: readonly ScenarioId[];
}

export interface SizeResult {
  count: number;
  timings: Timing[];
  faults: string[];
}

const TARGET_WAIT_MS = 50;

export async function measureScale(plan: ScalePlan): Promise<[SizeResult, SizeResult]> {
  const resultFor = (count: number): SizeResult => ({ count, timings: [], faults: [] });
  const results: [SizeResult, SizeResult] = [resultFor(plan.counts[0]), resultFor(plan.counts[1])];
  for (const id of plan.scenarios) {
    const scenario: Scenario = SCENARIOS[id];
    for (const { count, timings, faults } of results) {
      console.error(`${id}, ${count} messages`);
      try {
        await using trial = new Trial({ ...plan, count }, scenario.queueSettings);
        await scenario.run(trial, await trial.start());
        timings.push(...trial.timings);
      } catch (error) {
        faults.push(`FAULT in ${id} at ${count} messages: ${describe(error as Error)}`);
      }
    }
  }
  return results;
}

// When a broker dies, both the work and the clean-up fail, and the two errors come wrapped in one.
function describe({ message, error, suppressed }: Error & { error?: Error; suppressed?: Error }): string {
  return error && suppressed ? `${describe(suppressed)}\n${describe(error)}` : message;
}

export function formatScale(results: readonly [SizeResult, SizeResult], size: number): string {
  const counts = results.map(({ count }) => count.toLocaleString("en-US"));
  const timings = results.flatMap((result) => result.timings);
  const faults = results.flatMap((result) => result.faults);
  const row = (step: string) => {
    const [small, large] = results.map((result) => result.timings.find((timing) => timing.step === step));
    const cells = (figure: Exclude<keyof Timing, "step">) =>
      [small, large].map((timing) => (timing ? `${formatNumber(timing[figure])} ms` : "FAULT"));
    const ratio = small && large ? formatNumber(large.ms / small.ms) : "no ratio";
    return [step, ...cells("ms"), ratio, cells("transientWaitMs").join(", "), cells("durableWaitMs").join(", ")];
  };
  const growth = formatNumber(results[1].count / results[0].count);
  const header = ["Work", ...counts, `Ratio (work: ${growth})`, "Transient round trip", "Durable round trip"];
  const longestWaitMs = Math.max(...timings.flatMap((timing) => [timing.transientWaitMs, timing.durableWaitMs]));
  return [
    `Durable messages of ${size} bytes. Delivery is timed from when they fall due, and expiry from when the first goes.\n` +
      "Round trips are the longest, at each size, of two clients that meanwhile send and receive on other queues.",
    formatTable(header, [...new Set(timings.map(({ step }) => step))].map(row)),
    faults.join("\n") || formatVerdict("Longest round trip", longestWaitMs, TARGET_WAIT_MS, "ms"),
  ].join("\n\n");
}
