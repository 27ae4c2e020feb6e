// Start-up overrides: attributes from the environment or from code that outrank the stored ones.

import { quote } from "../base/text.ts";
import type { ObjectType } from "./attributes.ts";
import { type Attributes, fieldsOf } from "./definition.ts";
import { type Field, nameKey } from "./place.ts";

/** Attributes by the object's name. Those under `*` are for every factory. */
export type Overrides = Readonly<Record<string, Attributes>>;

const PREFIX = "WAYBILL_OVERRIDE_";

/** The changes to one object, weakest first. */
export function overridesFor(name: string, type: ObjectType, env: NodeJS.ProcessEnv, given: Overrides): Field[][] {
  const general: Field[] = [];
  const particular: Field[] = [];
  for (const [variable, text] of Object.entries(env)) {
    // Compose files and unit files pass on a variable that is unset as an empty one.
    if (!text || !variable.startsWith(PREFIX)) continue;
    const parts = variable.slice(PREFIX.length).split("__");
    const field = { key: parts.pop()!, text, origin: `Variable ${quote(variable)}` };
    if (parts.length === 0) general.push(field);
    else if (lettersOf(parts.join("")) === lettersOf(name)) particular.push(field);
  }
  const fromCode = (wanted: string): Field[] =>
    Object.entries(given).flatMap(([target, attributes]) =>
      nameKey(target) === nameKey(wanted) ? fieldsOf(attributes, `The override for ${quote(target)}`) : [],
    );
  return type === "factory" ? [general, particular, fromCode("*"), fromCode(name)] : [particular, fromCode(name)];
}

/** A variable's name cannot hold the `/` of `jms/Orders`, so only letters and digits are compared. */
function lettersOf(name: string): string {
  return nameKey(name).replace(/[^\p{L}\p{N}]/gu, "");
}
