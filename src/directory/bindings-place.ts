// The folder of JNDI's file-system provider, as IBM's JMSAdmin and Open MQ's imqobjmgr write it. It is only read.
// Its `.bindings` is a properties file of Java references, and each folder below it is a context with one of its own.

import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { type Entry, invalidObject, MOST_HOPS, nameKey, type Place } from "./place.ts";
import { entryOfReference, type Reference } from "./providers.ts";
import { rememberingReader, usingFile } from "./text-file.ts";

export const BINDINGS = ".bindings";

const KEY = /^(.+?)\/(?:(ClassName|FactoryName|FactoryLocation)|RefAddr\/(\d+)\/(Type|Content|Encoding))$/i;
const LINK = "javax.naming.LinkRef";
const DEEPEST_CONTEXT = 8;

const readBindings = rememberingReader(parseBindings);

export class BindingsPlace implements Place {
  readonly label: string;
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
    this.label = quote(join(folder, BINDINGS));
  }

  async read(name: string): Promise<Entry | undefined> {
    const found = await find(this.folder, name);
    if (found) return this.#entryOf({ ...found, name: nameKey(found.name) === nameKey(name) ? found.name : name });
    await this.#requireBindings();
    return undefined;
  }

  /** What is neither a factory nor a destination, such as a data source, is left out. */
  async list(): Promise<Entry[]> {
    await this.#requireBindings();
    const entries = await Promise.all((await everything(this.folder, "", 0)).map((found) => this.#entryOf(found)));
    return entries.filter(({ fields }) => fields.length > 0);
  }

  async change(): Promise<void> {
    const remedy = "Change it with its provider's own tool, or keep the object in a YAML file.";
    throw new WaybillError("NOT_SUPPORTED", `${this.label} is only read. ${remedy}`);
  }

  async #entryOf(reference: Reference): Promise<Entry> {
    let target: Reference | undefined = reference;
    for (let hops = 0; target?.className === LINK && hops < MOST_HOPS; hops++) {
      target = await find(this.folder, target.values.get("linkaddress") ?? "");
    }
    if (target && target.className !== LINK) return entryOfReference({ ...target, name: reference.name });
    const problem = invalidObject(
      reference.origin,
      `the link ${quote(reference.name)} leads to nothing. Bind it again.`,
    );
    return { name: reference.name, origin: reference.origin, fields: [], problem };
  }

  async #requireBindings(): Promise<void> {
    if ((await readBindings(join(this.folder, BINDINGS))) || (await everything(this.folder, "", 0)).length > 0) return;
    throw new WaybillError("NOT_FOUND", `There is no file ${this.label}. Name a JNDI folder, or a YAML file.`);
  }
}

/** A name only ever leads into a folder that was listed, so `..` leads nowhere. */
async function find(folder: string, name: string): Promise<Reference | undefined> {
  const references = await readBindings(join(folder, BINDINGS));
  const here = spelled(name, [...(references?.keys() ?? [])], folder);
  if (here !== undefined) return references!.get(here);
  const [first, ...rest] = name.split("/");
  const context = rest.length === 0 ? undefined : spelled(first!, await contextsIn(folder), folder);
  return context === undefined ? undefined : find(join(folder, context), rest.join("/"));
}

/** Java tells letter cases apart, so an exact match comes first. */
function spelled(name: string, names: readonly string[], folder: string): string | undefined {
  if (names.includes(name)) return name;
  const [one, other] = names.filter((candidate) => nameKey(candidate) === nameKey(name));
  if (other === undefined) return one;
  throw invalidObject(quote(folder), `${quote(name)} could be ${quote(one!)} or ${quote(other)}. Spell it exactly.`);
}

async function everything(folder: string, prefix: string, depth: number): Promise<Reference[]> {
  const references = await readBindings(join(folder, BINDINGS));
  const found = Array.from(references?.values() ?? [], (reference) => ({
    ...reference,
    name: prefix + reference.name,
  }));
  // Below the top, a folder without bindings is taken for no context, or a wrong path could have a whole disk read.
  if (depth === DEEPEST_CONTEXT || (depth > 1 && references === undefined)) return found;
  for (const context of await contextsIn(folder)) {
    found.push(...(await everything(join(folder, context), `${prefix}${context}/`, depth + 1)));
  }
  return found;
}

function contextsIn(folder: string): Promise<string[]> {
  return usingFile(folder, "read", async () =>
    (await readdir(folder, { withFileTypes: true })).filter((entry) => entry.isDirectory()).map(({ name }) => name),
  );
}

async function parseBindings(text: string, path: string): Promise<Map<string, Reference>> {
  const { parseLines } = await import("dot-properties");
  const written = new Map<string, { className: string; addresses: Map<string, Record<string, string>> }>();
  for (const line of parseLines(text)) {
    if (!Array.isArray(line)) continue;
    const [key, value] = line as [string, string];
    const [, name, own, index, part] = KEY.exec(key) ?? [];
    // Only the key's start is shown: on a line that has lost its `=`, the rest may be a password.
    if (name === undefined) {
      const problem = `the line that begins ${quote(key.slice(0, 20))} is not part of a JNDI binding`;
      throw invalidObject(
        quote(path),
        `${problem}. Write NAME/ClassName=... or NAME/RefAddr/0/Type=..., or remove it.`,
      );
    }
    if (!written.has(name)) written.set(name, { className: "", addresses: new Map() });
    const binding = written.get(name)!;
    if (own?.toLowerCase() === "classname") binding.className = value.trim();
    if (index !== undefined)
      binding.addresses.set(index, { ...binding.addresses.get(index), [part!.toLowerCase()]: value });
  }
  return new Map(
    Array.from(written, ([name, { className, addresses }]) => {
      const values = Array.from(addresses.values(), ({ type = "", content = "" }) => {
        const key = type.trim().toLowerCase();
        return [key, key === "password" ? content : content.trim()] as const;
      });
      return [name, { name, className, origin: `${quote(path)} at ${quote(name)}`, values: new Map(values) }];
    }),
  );
}
