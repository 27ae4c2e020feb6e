// Runs any number of seeds: npm run simulate -- --seeds N [--cluster] [--from S] [--trace]

import { parseArgs } from "node:util";
import { ClusterSimulation } from "../cluster/seeded/simulation.ts";
import { describeFailure } from "./report.ts";
import { Simulation } from "./simulation.ts";

const { values } = parseArgs({
  options: {
    seeds: { type: "string", default: "1000" },
    from: { type: "string", default: "1" },
    cluster: { type: "boolean", default: false },
    trace: { type: "boolean", default: false },
  },
});
const [seeds, from] = [Number(values.seeds), Number(values.from)];
if (!Number.isSafeInteger(seeds) || seeds < 1 || !Number.isSafeInteger(from)) {
  console.error("--seeds and --from take whole numbers, and --seeds at least 1.");
  process.exit(2);
}

// A run makes thousands of small buffers, and each pool of the usual size is one more job for the collector.
Buffer.poolSize = 2 ** 18;

const totals = { failed: 0, messages: 0, faults: 0 };
for (let seed = from; seed < from + seeds; seed++) {
  const simulation = await new (values.cluster ? ClusterSimulation : Simulation)(seed, {
    isTraced: values.trace,
  }).run();
  if (values.trace) console.log(simulation.trace.join("\n"));
  totals.messages += simulation.messages.length;
  totals.faults += simulation.faults ?? simulation.restarts;
  if (simulation.violations.length === 0) continue;
  totals.failed++;
  console.log(describeFailure(seed, simulation, values.cluster));
}
console.log(
  `${totals.failed} of ${seeds} seeds failed, with ${totals.messages} messages and ${totals.faults} ${values.cluster ? "faults" : "restarts"}.`,
);
process.exitCode = totals.failed > 0 ? 1 : 0;
