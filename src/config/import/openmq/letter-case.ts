// Open MQ's rules told names apart by letter case. Waybill's do not, so a rule may reach someone whom it never meant.

import { quote } from "../../../base/text.ts";
import { folded } from "../../../security/authenticator.ts";
import type { Plan } from "../plan.ts";
import { planRules, type Rules } from "./access.ts";

/** Takes each name out of the allow rules by which it would admit another of the planned users. */
export function guardLetterCase(plan: Plan, files: ReadonlyMap<string, Rules>): void {
  const users = spellingsOf(plan.users.map(({ name }) => name));
  const groups = spellingsOf(plan.users.flatMap((user) => user.groups));
  for (const [file, rules] of files) {
    for (const [key, names] of rules) {
      const spellings = key.endsWith(".user") ? users : groups;
      const kept = new Set(names);
      const written = new Set(names);
      for (const name of written) {
        const other = spellings.get(folded(name))?.find((spelling) => !written.has(spelling));
        if (other === undefined) continue;
        const where = `${key} in ${file}`;
        if (/\.deny\.\w+$/.test(key)) {
          plan.add("refused", other, `${where} names ${quote(name)}, which now matches in any letter case.`);
          continue;
        }
        kept.delete(name);
        plan.add("changed", where, `${quote(name)} was left out, since it would now admit ${quote(other)}.`);
        plan.add("refused", name, `${where} names it no more. Give it a name that differs by more than letter case.`);
      }
      rules.set(key, [...kept]);
    }
    planRules(plan, file, rules);
  }
}

function spellingsOf(names: readonly string[]): Map<string, string[]> {
  const spellings = new Map<string, string[]>();
  for (const name of new Set(names)) spellings.set(folded(name), [...(spellings.get(folded(name)) ?? []), name]);
  return spellings;
}
