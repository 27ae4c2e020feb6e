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
export function memoryUse(): { readonly usedBytes: number; readonly share: number } {
  const heap = getHeapStatistics();
  const usedBytes = heap.used_heap_size + heap.external_memory;
  const ofMemory = usedBytes / (USABLE_MEMORY * memoryLimitBytes());
  return { usedBytes, share: Math.max(ofMemory, heap.used_heap_size / (USABLE_HEAP * heap.heap_size_limit)) };
}

export function memoryShare(): number {
  return memoryUse().share;
}
