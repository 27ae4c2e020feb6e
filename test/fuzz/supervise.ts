// Runs one target in a thread of its own, under caps on memory, and watches for an input that does not end.

import { Worker } from "node:worker_threads";
import { MIB } from "../../src/base/bytes.ts";
import { cpuSeconds } from "./cpu-seconds.ts";
import { CurrentInput } from "./current-input.ts";

const HEAP_MIB = 256;
/** Buffers are outside the heap. */
const MOST_GROWTH_MIB = 768;
const LONGEST_INPUT_SECONDS = 5;

export interface Job {
  readonly name: string;
  readonly seed: number;
  /** Of time on a processor. */
  readonly minutes: number;
  /** In place of the minutes. */
  readonly inputs?: number;
  /** Cases to run in place of a search. */
  readonly replay?: string;
}

export async function supervise(file: string, job: Job) {
  const current = new CurrentInput();
  const [startedAt, startBytes] = [cpuSeconds(), process.memoryUsage.rss()];
  const worker = new Worker(file, {
    workerData: { ...job, memory: current.memory },
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MIB, maxYoungGenerationSizeMb: 48, stackSizeMb: 1 },
  });
  let watchdog;
  let growthMib = 0;
  let isSeeded = false;
  const ending = await new Promise((resolve) => {
    const fail = (error: Error) => resolve({ failure: String(error?.stack ?? error) });
    let last = { count: 0, at: startedAt };
    watchdog = setInterval(() => {
      if (current.count !== last.count || current.count === 0) last = { count: current.count, at: cpuSeconds() };
      growthMib = Math.max(growthMib, (process.memoryUsage.rss() - startBytes) / MIB);
      if (growthMib > MOST_GROWTH_MIB) fail(new Error(`The process grew by over ${MOST_GROWTH_MIB} MiB.`));
      if (cpuSeconds() - last.at > LONGEST_INPUT_SECONDS)
        fail(new Error(`An input took over ${LONGEST_INPUT_SECONDS} s.`));
    }, 100);
    worker.on("error", fail).on("message", (message) => {
      if (message === "seeded") isSeeded = true;
      else resolve(message);
    });
    worker.on("exit", () => fail(new Error("An input waits for something that will never happen.")));
  });
  clearInterval(watchdog);
  await worker.terminate();
  return {
    ...ending,
    isSeeded,
    growthMib,
    inputs: current.count,
    last: current.get(),
    seconds: cpuSeconds() - startedAt,
  };
}
