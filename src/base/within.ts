// Bounds a wait.

import type { Clock } from "./clock.ts";

/** Resolves as the work does, or with `otherwise` when the time is up. */
export function within<Result, Other>(clock: Clock, ms: number, work: Promise<Result>, otherwise: Other) {
  return new Promise<Result | Other>((resolve, reject) => {
    const timer = clock.after(ms, () => resolve(otherwise));
    work.then(resolve, reject).finally(() => timer.cancel());
  });
}
