// npm run soak -- [--minutes N] [--rate VISITS-A-SECOND]

import { parseArgs } from "node:util";
import { TOLERANCES } from "./levels.ts";
import { soak } from "./soak.ts";

const { values } = parseArgs({
  options: { minutes: { type: "string", default: "20" }, rate: { type: "string", default: "5" } },
});
const [seconds, visitsPerSecond] = [60 * Number(values.minutes), Number(values.rate)];
if (!(seconds > 0 && visitsPerSecond > 0)) {
  console.error("--minutes and --rate take numbers above 0.");
  process.exit(2);
}

const COLUMNS = [...Object.keys(TOLERANCES), "CPU seconds"];
function print(when: string, row): void {
  const cell = (name) => String(typeof row[name] === "number" ? Number(row[name].toFixed(1)) : (row[name] ?? ""));
  console.log([when.padEnd(10), ...COLUMNS.map((name) => cell(name).padStart(name.length))].join("  "));
}

// So that the broker is ended too.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
print("", Object.fromEntries(COLUMNS.map((name) => [name, name])));
const warmUpSeconds = Math.min(59, seconds / 2);
const { problems, visits, messages, repeats } = await soak({
  seconds,
  warmUpSeconds,
  visitsPerSecond,
  onLevels: print,
  onProblem: console.log,
});
print("tolerance", TOLERANCES);
console.log(`${visits} visits, ${messages} audited messages, ${repeats} repeats, ${problems.length} problems.`);
// Clients that were cut off may still have timers.
process.exit(problems.length > 0 ? 1 : 0);
