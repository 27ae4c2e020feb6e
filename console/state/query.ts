// Reads that keep themselves up to date. Each has one request under way at most, and none in a hidden tab.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import type { WaybillError } from "../../src/base/errors.ts";
import { hasCode, type InputOf, type ItemOf, type ListName, manage, type OperationName, type OutputOf } from "./api.ts";
import { Cell, useCell } from "./cell.ts";

export const LIVE_MS = 2000;
export const ONCE = Number.POSITIVE_INFINITY;
const ROWS_PER_PAGE = 50;

const changes = new Cell(0);

export function refreshAll(): void {
  changes.set(changes.value + 1);
}

export interface Query<Data> {
  /** While a new answer is awaited, or the broker is unreachable, this is the one before. */
  readonly data: Data | undefined;
  readonly error: WaybillError | undefined;
  /** Whether `data` answers an earlier input. */
  readonly isBehind: boolean;
}

export function useQuery<Name extends OperationName>(name: Name, input: InputOf<Name>, everyMs = LIVE_MS) {
  return usePoll<OutputOf<Name>>(JSON.stringify([name, input]), (signal) => manage(name, input, signal), everyMs);
}

/** `load` is taken anew when `key` changes. */
export function usePoll<Data>(key: string, load: (signal: AbortSignal) => Promise<Data>, everyMs: number): Query<Data> {
  const [state, setState] = useState<{ key?: string; data?: Data; error?: WaybillError }>({});
  const round = useCell(changes);
  useLayoutEffect(() => {
    const ended = new AbortController();
    const { signal } = ended;
    const poll = async () => {
      while (!signal.aborted) {
        const { data, error } = await load(signal).then(
          (data) => ({ data, error: undefined }),
          (error: WaybillError) => ({ data: undefined, error }),
        );
        if (signal.aborted) return;
        const isUnreachable = hasCode(error, "CONNECTION_FAILED");
        setState((earlier) => (isUnreachable && earlier.key === key && earlier.data ? earlier : { key, data, error }));
        if (everyMs === ONCE && !isUnreachable) return;
        await rest(isUnreachable ? LIVE_MS : everyMs, signal);
      }
    };
    poll();
    return () => ended.abort();
  }, [key, round, everyMs]);
  return { data: state.data, error: state.error, isBehind: state.key !== key };
}

export interface Page<Item> {
  readonly items: readonly Item[];
  readonly total?: number;
  readonly next?: string;
}

export interface List<Item> extends Query<Page<Item>> {
  /** How many rows the pages before this one had. */
  readonly skipped: number;
  readonly back: (() => void) | undefined;
  readonly forward: (() => void) | undefined;
}

export function useList<Name extends ListName>(
  name: Name,
  input: InputOf<Name>,
  everyMs = LIVE_MS,
): List<ItemOf<Name>> {
  const filter = JSON.stringify([name, input]);
  const [turned, setTurned] = useState({ filter, pages: [] as { after: string; skipped: number }[] });
  const pages = turned.filter === filter ? turned.pages : [];
  const { after, skipped = 0 } = pages.at(-1) ?? {};
  useEffect(() => setTurned({ filter, pages }), [filter]);
  const query = usePoll(filter + after, (signal) => nextRows(name, input, after, signal), everyMs);
  const { next, items = [] } = query.data ?? {};
  const turn = (to: typeof pages) => () => query.isBehind || setTurned({ filter, pages: to });
  return {
    ...query,
    skipped,
    back: pages.length > 0 ? turn(pages.slice(0, -1)) : undefined,
    forward: next === undefined ? undefined : turn([...pages, { after: next, skipped: skipped + items.length }]),
  };
}

/** A search of a long queue gives empty pages until it finds something. */
async function nextRows<Name extends ListName>(
  name: Name,
  input: InputOf<Name>,
  from: string | undefined,
  signal: AbortSignal,
) {
  for (let after = from; ; ) {
    const page = (await manage(name, { limit: ROWS_PER_PAGE, ...input, after }, signal)) as Page<ItemOf<Name>>;
    if (page.items.length > 0 || page.next === undefined) return page;
    after = page.next;
  }
}

async function rest(ms: number, signal: AbortSignal): Promise<void> {
  await new Promise((resume) => setTimeout(resume, ms));
  if (!document.hidden) return;
  await new Promise((resume) => document.addEventListener("visibilitychange", resume, { once: true, signal }));
}
