// What one user may do under one set of access rules, and which rule says so.

import { patternOverlap, RESERVED_PREFIX, RETURN_PREFIX, TEMPORARY_PREFIX } from "../base/name-pattern.ts";
import type { AccessRules } from "./access-file.ts";
import { folded, type Identity } from "./authenticator.ts";
import { ALL, type Rule, RuleTable } from "./rule-table.ts";

export type Action = "produce" | "consume" | "browse" | "create";

export interface Decision {
  readonly allowed: boolean;
  /** The rule that decides or, in words, what does in its place. */
  readonly by: Rule | string;
}

const LOCAL: Decision = { allowed: true, by: "the local login is not subject to rules" };
const TEMPORARY: Decision = { allowed: true, by: "temporary destinations are not subject to rules" };
const RETURN: Decision = { allowed: true, by: "a reply-to from another site carries its own right" };
const NO_FILE: Decision = { allowed: true, by: "there is no access file" };
const NO_RULE: Decision = { allowed: false, by: "no rule allows it" };
const RESERVED = `names that begin with "${RESERVED_PREFIX}" are for administrators`;
const NO_RULES = new RuleTable();

export class Rights {
  readonly user: Identity;
  readonly #rules: AccessRules | undefined;

  constructor(user: Identity, rules: AccessRules | undefined) {
    this.user = user;
    this.#rules = rules;
  }

  equals(other: Rights): boolean {
    return this.#rules === other.#rules && this.user.groups.join("\n") === other.user.groups.join("\n");
  }

  toConnect(service: "NORMAL" | "ADMIN"): Decision {
    if (this.user.origin === "local") return LOCAL;
    if (this.#rules === undefined) return NO_FILE;
    const table = this.#table("connection.");
    return this.#verdict(table, service) ?? this.#verdict(table, ALL) ?? NO_RULE;
  }

  /** A pattern is allowed only if every name that it could ever match is. */
  to(action: Action, kind: "queue" | "topic", name: string): Decision {
    if (this.user.origin === "local") return LOCAL;
    if (name.startsWith(TEMPORARY_PREFIX)) return TEMPORARY;
    if (name.startsWith(RETURN_PREFIX)) return RETURN;
    const table = this.#table(`${kind}.${action}`);
    if (name.startsWith(RESERVED_PREFIX)) {
      // Nobody creates these, so that right is never what is missing.
      return this.#verdict(table, name) ?? { allowed: this.user.admin || action === "create", by: RESERVED };
    }
    if (this.#rules === undefined) return NO_FILE;
    return this.#decide(table, name) ?? this.#verdict(table, ALL) ?? NO_RULE;
  }

  /** Goes through the resources by rank, until one denies a part of what is wanted or allows all of it. */
  #decide(table: RuleTable, wanted: string): Decision | undefined {
    const allowed: string[] = [];
    for (const resource of table.resourcesNear(wanted)) {
      const shared = patternOverlap(resource, wanted);
      const verdict = shared === undefined ? undefined : this.#verdict(table, resource);
      if (verdict === undefined) continue;
      if (verdict.allowed ? shared === wanted : !allowed.some((part) => patternOverlap(part, shared!) === shared))
        return verdict;
      if (verdict.allowed) allowed.push(resource);
    }
    return undefined;
  }

  #table(heading: string): RuleTable {
    return this.#rules?.tables.get(heading) ?? NO_RULES;
  }

  /** The user by name, then the user's groups, then all users, then all groups. Within one step, deny wins. */
  #verdict(table: RuleTable, resource: string): Decision | undefined {
    const rules = table.byResource.get(resource);
    if (rules === undefined) return undefined;
    const { name, groups } = this.user;
    const steps = [
      ["user", [name]],
      ["group", groups],
      ["user", [ALL]],
      ["group", groups.length > 0 ? [ALL] : []],
    ] as const;
    for (const [about, names] of steps) {
      const fitting = rules.filter((rule) => rule.about === about && names.some((one) => rule.names.has(folded(one))));
      const rule = fitting.find(({ allows }) => !allows) ?? fitting[0];
      if (rule !== undefined) return { allowed: rule.allows, by: rule };
    }
    return undefined;
  }
}
