// The thread in which a target runs, with the counters of bundle.ts. Any failure ends it with an error.

import assert from "node:assert";
import { parentPort, workerData } from "node:worker_threads";
import { MIB } from "../../src/base/bytes.ts";
import { campaign, type Runner } from "./campaign.ts";
import { cpuSeconds } from "./cpu-seconds.ts";
import { CurrentInput, casesFromText, casesToText } from "./current-input.ts";
import { sizeOf } from "./mutate.ts";
import { TARGETS } from "./targets/index.ts";

/** What one input may cost: a fixed part, mostly for the broker around the parser, and a part for each of its bytes. */
const MOST_BRANCHES = { fixed: 5_000_000, perByte: 500 };
const MOST_BUFFER_BYTES = { fixed: 64 * MIB, perByte: 500 };
/** What an input costs apart from its branches, in branches. */
const OVERHEAD = 5000;

const { name, seed, minutes, inputs, replay, memory } = workerData;
const target = TARGETS[name];
const current = new CurrentInput(memory);
const hits: Uint32Array = globalThis.__hits;
/** For each harness and branch, a bit for each order of magnitude of the times that one input took it. */
const seen = Object.fromEntries(Object.keys(target.harnesses).map((key) => [key, new Uint8Array(hits.length)]));
const counts = Object.fromEntries(Object.keys(target.harnesses).map((key) => [key, 0]));
let bufferBytesLeft = Number.POSITIVE_INFINITY;
let overdraft: Error | undefined;

// A buffer that is never touched does not show in the size of the process, so each is counted as it is asked for.
for (const method of ["alloc", "allocUnsafe", "allocUnsafeSlow"]) {
  const allocate = Buffer[method];
  Buffer[method] = (size: number, ...rest) => {
    bufferBytesLeft -= size;
    if (bufferBytesLeft >= 0) return allocate(size, ...rest);
    // Reporting it takes buffers too, and the product may catch what is thrown.
    bufferBytesLeft = Number.POSITIVE_INFINITY;
    overdraft = new Error(`A buffer of ${size} bytes took the input past its share of memory.`);
    throw overdraft;
  };
}

const run: Runner = async (harness, input) => {
  const size = sizeOf(input);
  current.set({ harness, input });
  counts[harness]++;
  hits.fill(0);
  bufferBytesLeft = MOST_BUFFER_BYTES.fixed + MOST_BUFFER_BYTES.perByte * size;
  await target.harnesses[harness].run(input);
  assert.ifError(overdraft);
  bufferBytesLeft = Number.POSITIVE_INFINITY;

  const known = seen[harness];
  let branches = 0;
  let isNovel = false;
  for (let i = 0; i < hits.length; i++) {
    const times = hits[i];
    if (times === 0) continue;
    const magnitude = times === 1 ? 1 : times < 8 ? 2 : times < 128 ? 4 : 8;
    branches += times;
    isNovel ||= (known[i] & magnitude) === 0;
    known[i] |= magnitude;
  }
  assert(branches <= MOST_BRANCHES.fixed + MOST_BRANCHES.perByte * size, `${size} bytes took ${branches} branches.`);
  return { isNovel, cost: OVERHEAD + branches + size };
};

const deadline = cpuSeconds() + minutes * 60;
let corpus = [];
if (replay === undefined) {
  const lanes = await campaign(target, seed, run, (done) => {
    if (done === 0) parentPort!.postMessage("seeded");
    return inputs ? done < inputs : cpuSeconds() < deadline;
  });
  corpus = lanes.flatMap((lane) => lane.corpus.map((input) => ({ harness: lane.name, input })));
} else {
  for (const { harness, input } of casesFromText(replay)) await run(harness, input);
}
const reached = Array.from(hits, (_, i) => Object.values(seen).some((known) => known[i] !== 0));
parentPort!.postMessage({ counts, reached, files: target.files, corpus: casesToText(corpus) });
