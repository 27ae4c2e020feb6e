// Loaded ahead of a broker. At SIGUSR2 it collects the garbage and prints what cannot be seen from outside.

import { readFileSync } from "node:fs";
import { getHeapCodeStatistics } from "node:v8";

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

// Node lists only the timers that keep the process alive.
const timers = new Set();
function forgetEndedTimers() {
  for (const timer of timers) if (timer._destroyed) timers.delete(timer);
}
setInterval(forgetEndedTimers, 1000).unref();
for (const name of ["setTimeout", "setInterval"]) {
  const start = globalThis[name];
  globalThis[name] = (...parameters) => {
    const timer = start(...parameters);
    timers.add(timer);
    return timer;
  };
}

process.on("SIGUSR2", () => {
  endTurn();
  forgetEndedTimers();
  globalThis.gc();
  const { user, system } = process.cpuUsage();
  const { code_and_metadata_size: machineCode, bytecode_and_metadata_size: bytecode } = getHeapCodeStatistics();
  const figures = {
    ...process.memoryUsage(),
    code: machineCode + bytecode,
    timers: timers.size,
    sockets: process.getActiveResourcesInfo().filter((kind) => kind === "TCPSocketWrap").length,
    cpuSeconds: (user + system) / 1e6,
    longestTurnMs,
  };
  console.log(`probe ${JSON.stringify(figures)}`);
  turnBeganAt = workedMs();
  longestTurnMs = 0;
});
