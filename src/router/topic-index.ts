// Finds the topics that a pattern matches, and the patterns that match a topic, without trying every pair.
// Both are filed by stem: the first levels of a name, or those of a pattern before its first wildcard.

import { isPattern, matchesPattern } from "../base/name-pattern.ts";

/** Bounds what a name of very many levels costs. */
const DEEPEST_STEM = 6;

export class TopicIndex<Named extends { readonly name: string }> {
  readonly #topics = new Map<string, Set<Named>>();
  readonly #patterns = new Map<string, Set<Named>>();

  add(named: Named): void {
    const [file, stems] = this.#placesOf(named);
    for (const stem of stems) file.set(stem, (file.get(stem) ?? new Set<Named>()).add(named));
  }

  delete(named: Named): void {
    const [file, stems] = this.#placesOf(named);
    for (const stem of stems) if (file.get(stem)?.delete(named) && file.get(stem)!.size === 0) file.delete(stem);
  }

  topicsMatching(pattern: string): Named[] {
    return [...(this.#topics.get(stemOf(pattern)) ?? [])].filter(({ name }) => matchesPattern(pattern, name));
  }

  patternsMatching(topic: string): Named[] {
    const candidates = stemsOf(topic).flatMap((stem) => [...(this.#patterns.get(stem) ?? [])]);
    return candidates.filter(({ name }) => matchesPattern(name, topic));
  }

  #placesOf({ name }: Named): [Map<string, Set<Named>>, string[]] {
    return isPattern(name) ? [this.#patterns, [stemOf(name)]] : [this.#topics, stemsOf(name)];
  }
}

/** Each but the first, which is empty, ends with a dot. */
function stemsOf(name: string): string[] {
  const stems = [""];
  for (let dot = name.indexOf("."); dot >= 0 && stems.length <= DEEPEST_STEM; dot = name.indexOf(".", dot + 1))
    stems.push(name.slice(0, dot + 1));
  return stems;
}

function stemOf(pattern: string): string {
  return stemsOf(pattern.slice(0, pattern.search(/[*>]/))).at(-1)!;
}
