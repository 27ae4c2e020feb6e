import { expect, test } from "vitest";
import { CachedRuns, Extent, PageCache, SLAB_BYTES } from "./page-cache.ts";

/** How many slabs of a cache of 32 hold anything after 100 have been filled. */
function slabsKept(isRead: boolean): number {
  const cache = new PageCache(32 * SLAB_BYTES);
  const runs = new CachedRuns();
  for (let i = 0; i < 100; i++) {
    const slab = cache.take(1);
    new Extent(runs, slab, i * SLAB_BYTES, true).grow(SLAB_BYTES);
    if (isRead) {
      cache.pinForReading(slab);
      cache.unpin(slab);
    }
    cache.unpin(slab);
  }
  return runs.extents.length;
}

test("the cache fills while bodies are read, and stays small while they are only written", () => {
  expect([slabsKept(true), slabsKept(false)]).toEqual([32, 8]);
});
