// Loaded into the broker's process by the soak. At a signal it collects garbage, and prints what the process holds.

import { getHeapCodeStatistics } from "node:v8";

const timers = new Set();
for (const name of ["setTimeout", "setInterval"]) {
  const start = globalThis[name];
  globalThis[name] = (...parameters) => {
    const timer = start(...parameters);
    timers.add(timer);
    return timer;
  };
}

function forgetEndedTimers() {
  for (const timer of timers) if (timer._destroyed) timers.delete(timer);
}
setInterval(forgetEndedTimers, 1000).unref();

process.on("SIGUSR2", () => {
  forgetEndedTimers();
  globalThis.gc();
  // Buffers are freed a little after the collection that finds them.
  setImmediate(() => {
    globalThis.gc();
    const { user, system } = process.cpuUsage();
    const sockets = process.getActiveResourcesInfo().filter((kind) => kind === "TCPSocketWrap").length;
    const { code_and_metadata_size: machineCode, bytecode_and_metadata_size: bytecode } = getHeapCodeStatistics();
    const figures = {
      ...process.memoryUsage(),
      code: machineCode + bytecode,
      timers: timers.size,
      sockets,
      cpuSeconds: (user + system) / 1e6,
    };
    console.log(`probe ${JSON.stringify(figures)}`);
  });
});
