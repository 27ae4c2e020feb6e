// The text of a YAML file of objects: reads its entries, and edits one while keeping the rest and all comments.

import { isAlias, isMap, isScalar, isSeq, type Node, Pair, Scalar, YAMLMap } from "yaml";
import { quote } from "../base/text.ts";
import { isEmpty, writtenKey, YamlSource } from "../base/yaml-source.ts";
import { type Entry, type Field, invalidObject, nameKey } from "./place.ts";

/** A field, with the pair that holds it and the mappings around that, innermost first. */
interface Slot extends Field {
  readonly pair: Pair;
  readonly within: readonly YAMLMap[];
}

// Aliases multiply what a short text stands for. These are several times what any object has.
const MOST_FIELDS = 100;
const MOST_ITEMS = 100;

export class ObjectsFile {
  readonly #path: string;
  readonly #source: YamlSource;
  readonly #root: YAMLMap;
  readonly #pairs = new Map<string, Pair>();

  constructor(text: string, path: string) {
    this.#path = path;
    this.#source = new YamlSource(text, (line) => `${quote(path)} line ${line}`, invalidObject);
    const { root } = this.#source;
    if (!isMap(root) && !isEmpty(root)) {
      throw this.#problem(
        root,
        'the file must hold names, such as "orders:", each with its attributes indented below.',
      );
    }
    this.#root = isMap(root) ? root : new YAMLMap();
    for (const pair of this.#root.items) {
      const name = writtenKey(pair);
      const earlier = this.#pairs.get(nameKey(name));
      if (earlier) {
        const where = this.#source.originOf(earlier.key);
        throw this.#problem(pair.key, `${quote(name)} is already defined at ${where}. Remove or rename one of them.`);
      }
      this.#pairs.set(nameKey(name), pair);
    }
  }

  entry(name: string): Entry | undefined {
    const pair = this.#pairs.get(nameKey(name));
    return pair && this.#entryOf(pair);
  }

  entries(): Entry[] {
    return this.#root.items.map((pair) => this.#entryOf(pair));
  }

  /** The text once each named entry has exactly its attributes, or is gone. This object is of no use afterwards. */
  textWith(changes: ReadonlyMap<string, ReadonlyMap<string, string> | undefined>): string {
    const changed = new Set(Array.from(changes.keys(), nameKey));
    const contentOfOthers = (file: ObjectsFile): string =>
      JSON.stringify(
        file.entries().filter((entry) => !changed.has(nameKey(entry.name))),
        ["name", "fields", "key", "text"],
      );
    const others = contentOfOthers(this);
    for (const [name, attributes] of changes) {
      const pair = this.#pairs.get(nameKey(name));
      if (!attributes) this.#remove(pair!);
      else this.#edit(pair ?? this.#add(name), attributes);
    }

    const { document } = this.#source;
    document.contents = this.#root;
    if (this.#root.items.length === 0) return document.commentBefore?.replace(/^/gm, "#").concat("\n") ?? "";
    try {
      const text = document.toString({ lineWidth: 0 });
      if (contentOfOthers(new ObjectsFile(text, this.#path)) === others) return text;
    } catch {
      // An alias has lost its anchor.
    }
    const name = [...changes.keys()].find((one) => this.#pairs.has(nameKey(one))) ?? "";
    const problem = `${quote(name)} shares an anchor with another object, which would change too. Edit the file by hand.`;
    throw this.#problem(this.#pairs.get(nameKey(name))?.key, problem);
  }

  #entryOf(pair: Pair): Entry {
    return { name: writtenKey(pair), origin: this.#source.originOf(pair.key), fields: this.#slotsOf(pair) };
  }

  #slotsOf(entry: Pair): Slot[] {
    const top = this.#source.resolve(entry.value);
    if (isEmpty(top)) return [];
    if (!isMap(top)) {
      const problem = `${quote(writtenKey(entry))} must have indented lines below it, such as "type: queue".`;
      throw this.#problem(entry.key, problem);
    }
    const slots: Slot[] = [];
    const readMap = (within: YAMLMap[], prefix: string): void => {
      for (const pair of within[0]!.items) {
        if (slots.length === MOST_FIELDS) throw this.#problem(entry.key, `this has over ${MOST_FIELDS} attributes.`);
        const key = prefix + writtenKey(pair);
        const value = this.#valueOf(pair);
        if (isMap(value) && value.items.length > 0 && within.length === 1) readMap([value, ...within], `${key}.`);
        else
          slots.push({ key, text: this.#textOf(value, pair), origin: this.#source.originOf(pair.key), pair, within });
      }
    };
    readMap([top], "");
    return slots;
  }

  #valueOf({ key, value }: Pair): Node | undefined {
    // The usual message names the missing anchor, which here may be a password.
    if (isAlias(value) && !value.resolve(this.#source.document)) {
      throw this.#problem(key, "YAML takes a value that begins with * for an alias. Put it in quotes.");
    }
    return this.#source.resolve(value);
  }

  /** A list reads as its items with commas between them. */
  #textOf(value: Node | undefined, pair: Pair): string {
    const items = isSeq(value) ? value.items : [value];
    const isPlain = (item: unknown) => isScalar(item) && !item.tag;
    if (isEmpty(value)) return "";
    if (items.length <= MOST_ITEMS && items.every(isPlain))
      return items.map((item) => (item as Scalar).value).join(",");
    const problem = `${quote(writtenKey(pair))} must be one value, or a list of up to ${MOST_ITEMS}.`;
    throw this.#problem(
      pair.key,
      `${problem} Check the indentation, and put a value that begins with a symbol in quotes.`,
    );
  }

  #add(name: string): Pair {
    const key = scalarOf(name);
    key.spaceBefore = this.#root.items.length > 0;
    const pair = new Pair(key);
    this.#root.items.push(pair);
    return pair;
  }

  #remove(pair: Pair): void {
    const { items } = this.#root;
    items.splice(items.indexOf(pair), 1);
    if (isScalar(items[0]?.key)) items[0].key.spaceBefore = false;
  }

  #edit(entry: Pair, attributes: ReadonlyMap<string, string>): void {
    if (!isMap(entry.value)) entry.value = new YAMLMap();
    const top = entry.value as YAMLMap;
    const slots = this.#slotsOf(entry);
    for (const { key, text, pair, within } of slots) {
      const wanted = attributes.get(key);
      if (wanted === undefined) {
        const [holder] = within;
        holder!.items.splice(holder!.items.indexOf(pair), 1);
        if (holder!.items.length === 0) top.items = top.items.filter(({ value }) => value !== holder);
      } else if (wanted !== text) {
        pair.value = Object.assign(scalarOf(wanted), { comment: (pair.value as Node | null)?.comment });
      }
    }
    for (const [key, text] of attributes) {
      if (!slots.some((slot) => slot.key === key)) top.items.push(new Pair(scalarOf(key), scalarOf(text)));
    }
  }

  #problem(node: unknown, problem: string): Error {
    return invalidObject(this.#source.originOf(node), problem);
  }
}

function scalarOf(text: string): Scalar {
  const scalar = new Scalar(text);
  // Left bare, these would read as empty.
  if (/^(~|null)$/i.test(text)) scalar.type = Scalar.QUOTE_DOUBLE;
  return scalar;
}
