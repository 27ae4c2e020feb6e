// Loaded ahead of a broker. At SIGUSR2 it collects the garbage and prints what cannot be seen from outside.

import { readFileSync } from "node:fs";

// Time on a CPU, which a busy machine does not stretch.
const workedMs = () => Number.parseInt(readFileSync("/proc/thread-self/schedstat", "latin1"), 10) / 1e6;
let turnBeganAt = workedMs();
let longestTurnMs = 0;

function endTurn() {
  const now = workedMs();
  longestTurnMs = Math.max(longestTurnMs, now - turnBeganAt);
  turnBeganAt = now;
}

if (process.env.PROBE_TURNS) setInterval(endTurn, 10).unref();

process.on("SIGUSR2", () => {
  endTurn();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  const timers = process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length;
  console.log(`probe ${JSON.stringify({ heapUsed, external, timers, longestTurnMs })}`);
  turnBeganAt = workedMs();
  longestTurnMs = 0;
});
