// How much memory the process may use, and how much of that it does.

import { totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";

// The rest is for code, stacks and socket buffers, and for the garbage collector to work in.
const USABLE_MEMORY = 0.7;
const USABLE_HEAP = 0.85;

/** The machine's, or the container's if that is less. */
export function memoryLimitBytes(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
}

/** Resident size would not do: it seldom falls when messages are consumed. */
export function memoryShare(): number {
  const heap = getHeapStatistics();
  const ofMemory = (heap.used_heap_size + heap.external_memory) / (USABLE_MEMORY * memoryLimitBytes());
  return Math.max(ofMemory, heap.used_heap_size / (USABLE_HEAP * heap.heap_size_limit));
}
