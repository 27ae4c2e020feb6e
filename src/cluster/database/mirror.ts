// A node's copy of the mirrored spaces.

import type { Task } from "../../base/clock.ts";
import type { Changes, StoredFact } from "./cluster-database.ts";
import { type Fact, type FactWatcher, MIRRORED_SPACES } from "./registry.ts";

interface Copy {
  readonly facts: Map<string, Fact<unknown>>;
  readonly watchers: Set<FactWatcher<unknown>>;
}

export function factOf(stored: StoredFact | undefined): Fact<unknown> | undefined {
  if (stored?.json === undefined) return undefined;
  return { key: stored.key, value: JSON.parse(stored.json), version: stored.version, holder: stored.holder };
}

export class Mirror {
  /** Undefined until it has been filled. */
  revision: number | undefined;
  readonly #copies = new Map<string, Copy>(
    MIRRORED_SPACES.map((name) => [name, { facts: new Map(), watchers: new Set() }]),
  );

  has(space: string): boolean {
    return this.#copies.has(space);
  }

  factsOf(space: string): ReadonlyMap<string, Fact<unknown>> {
    return this.#copies.get(space)!.facts;
  }

  watch(space: string, watcher: FactWatcher<unknown>): Task {
    const { watchers } = this.#copies.get(space)!;
    watchers.add(watcher);
    return () => void watchers.delete(watcher);
  }

  /** Watchers are told once all is in place, so that none sees half of a change. */
  apply({ revision, isWhole, facts }: Changes): void {
    const notices: Task[] = [];
    const put = (copy: Copy, key: string, fact: Fact<unknown> | undefined): void => {
      const before = copy.facts.get(key);
      if (before?.version === fact?.version && !(isWhole && differs(before, fact))) return;
      if (fact === undefined) copy.facts.delete(key);
      else copy.facts.set(key, fact);
      notices.push(() => {
        for (const watcher of [...copy.watchers]) watcher(key, fact, before);
      });
    };
    for (const [space, copy] of isWhole ? this.#copies : []) {
      const kept = new Set(facts.filter((fact) => fact.space === space).map(({ key }) => key));
      for (const key of copy.facts.keys()) if (!kept.has(key)) put(copy, key, undefined);
    }
    for (const stored of facts) {
      // A newer release may have spaces that this one does not know.
      const copy = this.#copies.get(stored.space);
      if (copy !== undefined) put(copy, stored.key, factOf(stored));
    }
    this.revision = revision;
    for (const notice of notices) notice();
  }
}

/** A database that has gone back in time gives the same versions again. */
function differs(a: Fact<unknown> | undefined, b: Fact<unknown> | undefined): boolean {
  return JSON.stringify(a) !== JSON.stringify(b);
}
