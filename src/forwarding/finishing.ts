// A clean stop waits for the answers to what is on its way, but never for long.

import type { Clock, Task } from "../base/clock.ts";

const PATIENCE_MS = 2000;
const LOOK_MS = 5;

export function waitBriefly(clock: Clock, isOver: () => boolean, done: Task): void {
  const deadline = clock.elapsed() + PATIENCE_MS;
  const look = (): void => {
    if (isOver() || clock.elapsed() >= deadline) done();
    else clock.after(LOOK_MS, look);
  };
  look();
}

/** They wait side by side. */
export function finishAll(parts: ReadonlyMap<string, { finish(done: Task): void }>, done: Task): void {
  let left = parts.size + 1;
  const onFinished = (): void => {
    if (--left === 0) done();
  };
  for (const part of parts.values()) part.finish(onFinished);
  onFinished();
}
