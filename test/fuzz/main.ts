// npm run fuzz -- [TARGET...] [--minutes N | --inputs N] [--seed S] [--replay FILE] [--planted] [--unreached]

import { randomInt } from "node:crypto";
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { parseArgs } from "node:util";
import { bundle, ROOT } from "./bundle.ts";
import { casesToText } from "./current-input.ts";
import { PLANTED_BUGS } from "./planted.ts";
import { type Job, supervise } from "./supervise.ts";

const FINDINGS = join(ROOT, ".cache/fuzz");
const WORKER = join(FINDINGS, `worker-${process.pid}.mjs`);
const ALL = Object.keys(PLANTED_BUGS);
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    minutes: { type: "string", default: "1" },
    inputs: { type: "string", default: "0" },
    seed: { type: "string", default: String(randomInt(1_000_000)) },
    replay: { type: "string" },
    planted: { type: "boolean", default: false },
    unreached: { type: "boolean", default: false },
  },
});
const [minutes, inputs, seed] = [values.minutes, values.inputs, values.seed].map(Number);
if (!(minutes > 0 && inputs >= 0 && Number.isSafeInteger(seed)) || positionals.some((name) => !ALL.includes(name))) {
  console.error(`The targets are ${ALL.join(", ")}. --minutes, --inputs and --seed take numbers.`);
  process.exit(2);
}

function save(name: string, text: string): string {
  writeFileSync(join(FINDINGS, name), text);
  return relative(".", join(FINDINGS, name));
}

async function fuzz(job: Job): Promise<boolean> {
  const { failure, last, inputs, seconds, growthMib, counts, reached, files, corpus } = await supervise(WORKER, job);
  const effort = `${job.name}, seed ${seed}: ${inputs} inputs, ${seconds.toFixed(0)} s of CPU, ${growthMib.toFixed(0)} MiB`;
  if (failure !== undefined) {
    const file = values.replay ?? save(`${job.name}-${seed}-${inputs}.json`, casesToText([last]));
    console.log(`${effort}. FAILED in "${last.harness}":\n${failure}`);
    console.log(`Replay it with: npm run fuzz -- ${job.name} --replay ${file}`);
    return false;
  }
  if (job.replay === undefined) save(`${job.name}-corpus.json`, corpus);
  const own = places.filter((place) => files.test(place));
  const unreached = places.filter((place, i) => files.test(place) && !reached[i]);
  const shares = Object.entries(counts).map(([harness, count]) => `${harness} ${count}`);
  console.log(
    `${effort}. No fault. ${own.length - unreached.length} of ${own.length} branches (${shares.join(", ")}).`,
  );
  if (values.unreached) console.log([...new Set(unreached)].join("\n"));
  return true;
}

async function catchPlantedBugs(job: Job): Promise<boolean> {
  let missed = 0;
  for (const bug of PLANTED_BUGS[job.name]) {
    await bundle(WORKER, bug);
    const { failure, inputs, isSeeded } = await supervise(WORKER, job);
    if (!isSeeded) throw new Error(`A valid input fails already, which proves nothing: ${failure}`);
    const verdict = failure === undefined ? "MISSED" : `caught (${failure.split("\n")[0].slice(0, 110)})`;
    console.log(`${job.name}, ${bug.what}: ${verdict} after ${inputs} inputs.`);
    if (failure === undefined) missed++;
  }
  return missed === 0;
}

mkdirSync(FINDINGS, { recursive: true });
process.on("exit", () => rmSync(WORKER, { force: true }));
const places = values.planted ? [] : await bundle(WORKER);
const replay = values.replay && readFileSync(values.replay, "utf8");
for (const name of positionals.length > 0 ? positionals : ALL) {
  if (!(await (values.planted ? catchPlantedBugs : fuzz)({ name, seed, minutes, inputs, replay })))
    process.exitCode = 1;
}
