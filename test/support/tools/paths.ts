// Where the checkout is, and where built tools and throw-away data go.

import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const projectRoot = fileURLToPath(new URL("../../../", import.meta.url));

export function cachePath(...names: string[]): string {
  const cache = join(projectRoot, ".cache");
  mkdirSync(cache, { recursive: true });
  return join(cache, ...names);
}

export interface ScratchDirectory extends Disposable {
  readonly path: string;
}

const scratchPaths = new Set<string>();

function remove(path: string): void {
  rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  scratchPaths.delete(path);
}

process.on("exit", () => scratchPaths.forEach(remove));

/**
 * An empty directory that goes when it is disposed of, or when this process exits.
 * It is on the checkout's disk because /tmp is often in memory, where a sync proves and costs nothing.
 */
export function scratchDirectory(label: string): ScratchDirectory {
  mkdirSync(cachePath("scratch"), { recursive: true });
  const path = mkdtempSync(cachePath("scratch", `${label}-`));
  scratchPaths.add(path);
  return { path, [Symbol.dispose]: () => remove(path) };
}
