// A value that many components show and anything may change.

import { useLayoutEffect, useState } from "preact/hooks";

export class Cell<T> {
  #value: T;
  readonly #watchers = new Set<() => void>();

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    if (Object.is(value, this.#value)) return;
    this.#value = value;
    for (const watcher of this.#watchers) watcher();
  }

  /** Returns what ends the watch. */
  watch(watcher: () => void): () => void {
    this.#watchers.add(watcher);
    return () => this.#watchers.delete(watcher);
  }
}

export function useCell<T>(cell: Cell<T>): T {
  const [, show] = useState(cell.value);
  useLayoutEffect(() => {
    const update = () => show(() => cell.value);
    update();
    return cell.watch(update);
  }, [cell]);
  return cell.value;
}

/** Kept by the browser, and the same in all its tabs. Where storage is switched off, it lasts as long as the page. */
export function storedCell<T extends string>(key: string): Cell<T | undefined> {
  const cell = new Cell<T | undefined>(undefined);
  try {
    const load = () => cell.set((localStorage.getItem(key) as T | null) ?? undefined);
    load();
    addEventListener("storage", load);
    cell.watch(() => (cell.value === undefined ? localStorage.removeItem(key) : localStorage.setItem(key, cell.value)));
  } catch {}
  return cell;
}
