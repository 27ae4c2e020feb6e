// Takes one page out of a long list, in one pass and in slices, without sorting the rest.
// A page ends at a key and not at a count, so what comes or goes meanwhile makes no other entry repeat or go missing.

import type { Clock } from "../base/clock.ts";
import { inSlices } from "../base/slice.ts";
import { badCursor } from "./audit-log.ts";

/** Compared by rank, and then by a name that no other entry has. */
export type SortKey = readonly [rank: number, name: string];

export interface Listing<Source, Item> {
  /** Undefined leaves the entry out. */
  keyOf(source: Source): SortKey | undefined;
  describe(source: Source): Item;
}

export async function pageOf<Source, Item>(
  clock: Clock,
  sources: Iterable<Source>,
  { limit, after }: { readonly limit: number; readonly after?: string | undefined },
  { keyOf, describe }: Listing<Source, Item>,
): Promise<{ items: Item[]; total: number; next: string | undefined }> {
  const from = after === undefined ? undefined : decodeKey(after);
  const best: { key: SortKey; source: Source }[] = [];
  let cutoff: SortKey | undefined;
  let total = 0;
  let following = 0;
  const trim = (): void => {
    best.sort((a, b) => compare(a.key, b.key)).splice(limit);
    cutoff = best[limit - 1]?.key;
  };
  await inSlices(clock, sources, (source) => {
    const key = keyOf(source);
    if (key === undefined) return;
    total++;
    if (from !== undefined && compare(key, from) <= 0) return;
    following++;
    if (cutoff !== undefined && compare(key, cutoff) > 0) return;
    if (best.push({ key, source }) === 2 * limit) trim();
  });
  trim();
  const items: Item[] = [];
  await inSlices(clock, best, ({ source }) => items.push(describe(source)));
  const next = following > limit ? Buffer.from(JSON.stringify(cutoff)).toString("base64url") : undefined;
  return { items, total, next };
}

export function pageByName<Source extends { readonly name: string }, Item>(
  clock: Clock,
  sources: Iterable<Source>,
  input: { limit: number; after?: string; search?: string },
  describe: (source: Source) => Item,
) {
  const matches = searchFor(input.search);
  return pageOf(clock, sources, input, { keyOf: ({ name }) => (matches(name) ? [0, name] : undefined), describe });
}

/** Whether any of the texts holds what is searched for, in any letter case. */
export function searchFor(search: string | undefined): (...texts: (string | undefined)[]) => boolean {
  const wanted = search?.toLowerCase();
  return (...texts) => !wanted || texts.some((text) => text?.toLowerCase().includes(wanted));
}

function compare([rankA, nameA]: SortKey, [rankB, nameB]: SortKey): number {
  return rankA - rankB || (nameA < nameB ? -1 : nameA > nameB ? 1 : 0);
}

function decodeKey(text: string): SortKey {
  try {
    const [rank, name] = JSON.parse(Buffer.from(text, "base64url").toString());
    if (typeof rank === "number" && typeof name === "string") return [rank, name];
  } catch {}
  throw badCursor();
}
