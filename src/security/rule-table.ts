// The access rules for one action on one kind of resource, indexed so that a check need not read them all.

import { isPattern, RESERVED_PREFIX } from "../base/name-pattern.ts";

/** As a resource or in a list of names, this stands for all. */
export const ALL = "*";

export interface Rule {
  readonly line: number;
  /** As it was written. */
  readonly text: string;
  readonly allows: boolean;
  readonly about: "user" | "group";
  /** Folded. */
  readonly names: ReadonlySet<string>;
}

export class RuleTable {
  readonly byResource = new Map<string, Rule[]>();
  /** Each list has the most specific first. */
  readonly #patternsByStem = new Map<string, string[]>();
  /** By each stem that they begin with: the names and patterns that a wildcard there may reach. */
  readonly #below = new Map<string, string[]>();

  /** Returns the rule that had the same key, and no longer counts. */
  add(resource: string, rule: Rule): Rule | undefined {
    if (!this.byResource.has(resource)) this.#index(resource);
    const rules = listAt(this.byResource, resource);
    const same = rules.findIndex(({ allows, about }) => allows === rule.allows && about === rule.about);
    rules.push(rule);
    return same < 0 ? undefined : rules.splice(same, 1)[0];
  }

  /** Call it after the last `add`. */
  sort(): void {
    for (const list of [...this.#patternsByStem.values(), ...this.#below.values()]) list.sort(bySpecificity);
  }

  /** By rank, the resources that may have something in common with a name or pattern, leaving out `ALL`. */
  resourcesNear(wanted: string): string[] {
    const stems = stemsOf(wanted);
    const own = isPattern(wanted) ? (this.#below.get(stems.pop()!) ?? []) : [wanted];
    return own.concat(stems.reverse().flatMap((stem) => this.#patternsByStem.get(stem) ?? []));
  }

  #index(resource: string): void {
    if (resource === ALL || resource.startsWith(RESERVED_PREFIX)) return;
    const stems = stemsOf(resource);
    if (isPattern(resource)) listAt(this.#patternsByStem, stems.at(-1)!).push(resource);
    for (const stem of stems) listAt(this.#below, stem).push(resource);
  }
}

function listAt<Item>(lists: Map<string, Item[]>, key: string): Item[] {
  if (!lists.has(key)) lists.set(key, []);
  return lists.get(key)!;
}

/** Its beginnings that have no wildcard, shortest first. For `a.b.*` and for `a.b.c` they are ``, `a.` and `a.b.`. */
function stemsOf(name: string): string[] {
  const stems = [""];
  for (const level of name.split(".").slice(0, -1)) {
    if (isPattern(level)) break;
    stems.push(`${stems.at(-1)}${level}.`);
  }
  return stems;
}

/** A name outranks any pattern. Then, from the left, a named level outranks `*`, which outranks `>`. */
function bySpecificity(a: string, b: string): number {
  const [left, right] = [rankOf(a), rankOf(b)];
  return Number(left > right) - Number(left < right);
}

function rankOf(resource: string): string {
  const levels = isPattern(resource) ? resource.split(".") : [];
  return levels.map((level) => ["*", ">"].indexOf(level) + 1).join("");
}
