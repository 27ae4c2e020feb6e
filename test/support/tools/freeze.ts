// Makes a process hang (Linux only).

import { readdirSync, readFileSync } from "node:fs";

/** Returns once every thread has stopped: after SIGSTOP itself, one may still answer a request. */
export function freeze(pid: number): void {
  process.kill(pid, "SIGSTOP");
  const pause = new Int32Array(new SharedArrayBuffer(4));
  while (!readdirSync(`/proc/${pid}/task`).every((thread) => isStill(pid, thread))) Atomics.wait(pause, 0, 0, 1);
}

function isStill(pid: number, thread: string): boolean {
  try {
    return /^State:\s+[TZ]/m.test(readFileSync(`/proc/${pid}/task/${thread}/status`, "utf8"));
  } catch (error) {
    if (error.code === "ENOENT" || error.code === "ESRCH") return true;
    throw error;
  }
}
