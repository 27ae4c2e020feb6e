// Notices edits to the files that a running broker depends on.
// It polls, because the system's notices miss network disks and the swapped links of a Kubernetes secret.

import { statSync } from "node:fs";
import type { Task } from "../base/clock.ts";
import { systemCode } from "../base/errors.ts";

const POLL_MS = 250;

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
    const poll = (): void => {
      const earlier = seen;
      seen = look();
      if (seen === reported || seen !== earlier) return;
      reported = seen;
      onChange();
    };
    this.#timers.push(setInterval(poll, POLL_MS).unref());
  }

  stop(): void {
    for (const timer of this.#timers) clearInterval(timer);
  }
}
