// Looks up and administers objects in one place. Nothing invalid is written, and a bad entry spoils no other's look-up.

import { WaybillError } from "../base/errors.ts";
import { bare, printable, quote } from "../base/text.ts";
import { parseBoolean } from "../base/units.ts";
import type { ObjectType } from "./attributes.ts";
import { type Attributes, type Definition, define, fieldsOf, withChanges } from "./definition.ts";
import { resolveName } from "./foreign.ts";
import { ConnectionFactory, changedEntry, Destination } from "./objects.ts";
import { type Overrides, overridesFor } from "./overrides.ts";
import { type Entry, invalidObject, type Place, required } from "./place.ts";

const LONGEST_NAME = 200;

interface Shown {
  /** Include passwords. */
  readonly passwords?: boolean;
}

interface Forced {
  /** Go ahead even if the object is read-only. */
  readonly force?: boolean;
}

/** It holds no connection or file open, and each call reads the place afresh. */
export class Directory {
  readonly #place: Place;
  readonly #env: NodeJS.ProcessEnv;
  readonly #overrides: Overrides;

  constructor(place: Place, env: NodeJS.ProcessEnv, overrides: Overrides) {
    this.#place = place;
    this.#env = env;
    this.#overrides = overrides;
  }

  /** The file, LDAP entry or broker, as messages name it. */
  get label(): string {
    return this.#place.label;
  }

  /** The object, or the one that a foreign name stands for, with the overrides applied unless it is read-only. */
  async lookup(name: string): Promise<ConnectionFactory | Destination> {
    const entry = await this.#resolved(name);
    return define(entry).type === "factory" ? new ConnectionFactory(entry) : new Destination(entry);
  }

  async factory(name: string): Promise<ConnectionFactory> {
    const found = await this.lookup(name);
    if (found instanceof ConnectionFactory) return found;
    throw invalidObject(this.label, `${quote(name)} is a ${found.kind}, not a factory. Look up another name.`);
  }

  async destination(name: string): Promise<Destination> {
    const found = await this.lookup(name);
    if (found instanceof Destination) return found;
    throw invalidObject(this.label, `${quote(name)} is a factory, not a queue or topic. Look up another name.`);
  }

  /** The object as it is stored, without overrides. */
  async describe(name: string, options: Shown = {}): Promise<Definition> {
    return shown(required(this.#place, name, await this.#place.read(name)), options);
  }

  /** What `lookup` would find, as plain data. */
  async resolve(name: string, options: Shown = {}): Promise<Definition> {
    return shown(await this.#resolved(name), options);
  }

  /** Every object as it is stored, by name. */
  async list(options: Shown = {}): Promise<Definition[]> {
    const entries = await this.#place.list();
    return entries.map((entry) => shown(entry, options)).sort((a, b) => a.name.localeCompare(b.name, "en"));
  }

  async add(name: string, attributes: Attributes & { readonly type: ObjectType }): Promise<void> {
    const texts = checkedObject(name, attributes);
    await this.#place.change(name, (current) => {
      if (!current) return texts;
      const problem = `There is already an object ${quote(current.name)} in ${this.label}.`;
      throw new WaybillError("IN_USE", `${problem} Update it, or choose another name.`);
    });
  }

  /** Sets the given attributes, removes those that are `null`, and leaves the rest. */
  async update(name: string, changes: Attributes, options: Forced = {}): Promise<void> {
    const fields = fieldsOf(changes, `Cannot update ${quote(name)}`);
    await this.#place.change(name, (current) =>
      checkedTexts(withChanges(this.#editable(name, current, options), fields)),
    );
  }

  remove(name: string, options: Forced = {}): Promise<void> {
    return this.#place.change(name, (current) => void this.#editable(name, current, options));
  }

  async #resolved(name: string): Promise<Entry> {
    return this.#overridden(await resolveName(this.#place, name, 0, this.#overridden));
  }

  readonly #overridden = (entry: Entry): Entry => {
    const { type, readOnly } = define(entry);
    return readOnly ? entry : overridesFor(entry.name, type, this.#env, this.#overrides).reduce(changedEntry, entry);
  };

  /** The entry need not be valid, since an edit may be what mends it. */
  #editable(name: string, current: Entry | undefined, { force }: Forced): Entry {
    const entry = required(this.#place, name, current);
    const mark = entry.fields.filter(({ key }) => bare(key) === "readonly");
    if (force || mark.every(({ text }) => parseBoolean(text) === false)) return entry;
    throw new WaybillError(
      "OBJECT_READ_ONLY",
      `${quote(entry.name)} is read-only. To go ahead, use --force, or \`force\` in code.`,
    );
  }
}

/** The text of each attribute of a new object. */
export function checkedObject(name: string, attributes: Attributes): Map<string, string> {
  const origin = `Cannot add ${quote(name)}`;
  if (name.length > LONGEST_NAME || !/^[^\s*]( ?\S)*$/.test(name) || name !== printable(name)) {
    const rule = `1 to ${LONGEST_NAME} printable characters, with single spaces only between words and no * in front`;
    throw invalidObject(origin, `a name must have ${rule}.`);
  }
  const { type, ...rest } = attributes;
  return checkedTexts(withChanges({ name, origin, fields: [] }, fieldsOf({ type, ...rest }, origin)));
}

function checkedTexts(entry: Entry): Map<string, string> {
  define(entry);
  return new Map(entry.fields.map(({ key, text }) => [key, text]));
}

function shown(entry: Entry, { passwords }: Shown): Definition {
  const definition = define(entry);
  const { password, ...attributes } = definition.attributes;
  return passwords || password === undefined ? definition : { ...definition, attributes, passwordHidden: true };
}
