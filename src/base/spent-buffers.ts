// Frees the buffers that Node makes for each read of TLS or a WebSocket.
// Left alone, they make V8 collect the whole heap for every 64 MiB, which costs more the more queues there are.

import { MIB } from "./bytes.ts";
import type { Task } from "./clock.ts";

const BYTES_PER_COLLECTION = MIB;

let collect: Task | undefined;
let spentBytes = 0;

/** For a process that is the broker's alone. The task collects the young generation. */
export function collectSpentBuffersWith(task: Task): void {
  collect = task;
}

export function onBufferSpent(bytes: number): void {
  spentBytes += bytes;
  if (spentBytes < BYTES_PER_COLLECTION) return;
  spentBytes = 0;
  collect?.();
}
