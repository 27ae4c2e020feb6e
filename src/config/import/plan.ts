// What an import would put into a data directory. Nothing enters a plan that the broker would refuse to start with.

import { WaybillError } from "../../base/errors.ts";
import { checkedObject } from "../../directory/directory.ts";
import { nameKey } from "../../directory/place.ts";
import type { User } from "../../security/users-file.ts";
import { setAt } from "../setting-keys.ts";
import { resolveSettings, type SettingsInput } from "../settings.ts";
import { Findings, type Heading } from "./findings.ts";

export type Value = string | number | boolean | readonly string[];
/** What is undefined is left out. */
export type Values = Readonly<Record<string, Value | undefined>>;
export type Entry = Values & { readonly name: string };
export type ListKey = {
  [Key in keyof SettingsInput]-?: NonNullable<SettingsInput[Key]> extends readonly unknown[] ? Key : never;
}[keyof SettingsInput];

export class Plan extends Findings {
  /** By dotted key. */
  readonly settings = new Map<string, Value>();
  /** Each list's entries, by name. */
  readonly lists = new Map<ListKey, Map<string, Entry>>();
  readonly objects = new Map<string, { readonly name: string; readonly texts: ReadonlyMap<string, string> }>();
  readonly users: User[] = [];
  /** By their paths within the data directory. */
  readonly files = new Map<string, Buffer>();

  /** Takes all of the values or none, and says which. */
  set(subject: string, given: Values, heading: Heading = "carried", remark = ""): boolean {
    const values = defined(given);
    return this.#try(subject, () => {
      const input = {};
      for (const [key, value] of [...this.settings, ...Object.entries(values)]) setAt(input, key, value);
      resolveSettings(input);
      for (const [key, value] of Object.entries(values)) this.settings.set(key, value);
      this.add(heading, subject, `${describe(values)}${remark && `. ${remark}`}`);
    });
  }

  /** Adds to the entry of that name, or makes it. */
  setEntry(subject: string, list: ListKey, { name, ...given }: Entry): boolean {
    const entries = this.lists.get(list) ?? new Map<string, Entry>();
    const values = defined(given);
    const entry = { ...entries.get(name), name, ...values };
    return this.#try(subject, () => {
      resolveSettings({ [list]: [entry] });
      this.lists.set(list, entries.set(name, entry));
      this.add("carried", subject, `${list} ${name}${Object.keys(values).length > 0 ? ` (${describe(values)})` : ""}`);
    });
  }

  addObject(subject: string, name: string, attributes: Values & { readonly type: string }): boolean {
    return this.#try(subject, () => {
      const texts = checkedObject(name, attributes);
      const earlier = this.objects.get(nameKey(name));
      if (earlier) throw new WaybillError("IN_USE", `There is already an object ${earlier.name}.`);
      this.objects.set(nameKey(name), { name, texts });
      const { type, ...rest } = defined(attributes);
      this.add("carried", subject, `object ${name}, a ${type} (${describe(rest)})`);
    });
  }

  #try(subject: string, work: () => void): boolean {
    try {
      work();
      return true;
    } catch (error) {
      if (!(error instanceof WaybillError)) throw error;
      this.add("left", subject, error.message.replace(/^Settings: /, ""));
      return false;
    }
  }
}

function defined(values: Values): Record<string, Value> {
  return Object.fromEntries(Object.entries(values).filter((pair): pair is [string, Value] => pair[1] !== undefined));
}

export function describe(values: Values): string {
  return Object.entries(values)
    .map(([key, value]) => `${key}=${value}`)
    .join(", ");
}
