// Notices edits to the files that a running broker depends on.
// It polls, because the system's notices miss network disks and the swapped links of a Kubernetes secret.

import { statSync } from "node:fs";
import type { Task } from "../base/clock.ts";
import { systemCode } from "../base/errors.ts";

const POLL_MS = 250;
/** A file that never stops changing must not keep a removed user connected. */
const MOST_POLLS_TO_SETTLE = 8;

export function fileState(path: string): { stamp: string; changedAt: number } {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return { stamp: "absent", changedAt: 0 };
    return { stamp: `${stats.ino} ${stats.size} ${stats.mtimeMs} ${stats.ctimeMs}`, changedAt: stats.ctimeMs };
  } catch (error) {
    return { stamp: `${systemCode(error)}`, changedAt: 0 };
  }
}

export class FileWatcher {
  readonly #timers: NodeJS.Timeout[] = [];

  /** Call it before the first read. A change counts once it has lasted a whole poll, so half a save is not read. */
  watch(paths: readonly string[], onChange: Task): void {
    const look = (): string => paths.map((path) => fileState(path).stamp).join();
    let reported = look();
    let seen = reported;
    let polls = 0;
    const poll = (): void => {
      const earlier = seen;
      seen = look();
      if (seen === reported || (seen !== earlier && ++polls < MOST_POLLS_TO_SETTLE)) return;
      polls = 0;
      reported = seen;
      onChange();
    };
    this.every(POLL_MS, poll);
  }

  every(intervalMs: number, task: Task): void {
    this.#timers.push(setInterval(task, intervalMs).unref());
  }

  stop(): void {
    for (const timer of this.#timers) clearInterval(timer);
  }
}
