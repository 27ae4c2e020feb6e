// Works out what each file of a data directory would hold after a plan, and what of the present content that replaces.

import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isMap, isSeq, type Node, Pair, Scalar, YAMLMap, YAMLSeq } from "yaml";
import { isPattern } from "../../base/name-pattern.ts";
import { bare, quote } from "../../base/text.ts";
import { writtenKey, YamlSource } from "../../base/yaml-source.ts";
import { ObjectsFile } from "../../directory/objects-file.ts";
import { objectsFileIn } from "../../directory/place.ts";
import { readUsers, usersFilePath, usersText } from "../../security/users-file.ts";
import { setAt, settingError } from "../setting-keys.ts";
import { resolveSettings } from "../settings.ts";
import { parseSettingsFile } from "../settings-file.ts";
import type { Entry, Plan, Value } from "./plan.ts";
import { checkDecoded, isFile, readSourceBytes, readSourceText } from "./source-file.ts";

export interface Change {
  readonly path: string;
  readonly content: Buffer;
  /** In words, what is there and would be lost. */
  readonly replaces: readonly string[];
}

type Merged = { readonly text: string; readonly replaces: string[] } | undefined;

/** Settings come last, so that a stop halfway never leaves them naming a file that is not there. */
export function changesFor(plan: Plan, directory: string, settingsPath = join(directory, "waybill.yaml")): Change[] {
  const whole = [...plan.files].flatMap(([name, content]) => {
    const path = join(directory, name);
    if (!isFile(path)) return [{ path, content, replaces: [] }];
    return readSourceBytes(path).equals(content) ? [] : [{ path, content, replaces: ["all of it"] }];
  });
  const objectsPath = objectsFileIn(directory);
  const merged = Object.entries({
    [usersFilePath(directory)]: mergeUsers(plan, directory),
    [objectsPath]: mergeObjects(plan, objectsPath),
    [settingsPath]: mergeSettings(plan, settingsPath),
  }).flatMap(([path, one]) => (one ? [{ path, content: Buffer.from(one.text), replaces: one.replaces }] : []));
  return [...whole, ...merged];
}

function presentText(path: string): string {
  return isFile(path) ? checkDecoded(readSourceText(path), path, 1) : "";
}

function mergeUsers(plan: Plan, directory: string): Merged {
  const users = readUsers(directory);
  const written = (user: unknown) => JSON.parse(JSON.stringify(user ?? null));
  const changed = plan.users.filter((user) => !isDeepStrictEqual(written(users.alike(user.name)), written(user)));
  const replaces = changed.flatMap(({ name }) => users.alike(name)?.name ?? []);
  for (const name of replaces) users.delete(name);
  for (const user of changed) users.set(user.name, user);
  if (changed.length === 0) return undefined;
  return { text: usersText(users), replaces: replaces.map((name) => `the user ${quote(name)}`) };
}

function mergeObjects(plan: Plan, path: string): Merged {
  if (plan.objects.size === 0) return undefined;
  const file = new ObjectsFile(presentText(path), path);
  const replaces: string[] = [];
  const changed = [...plan.objects.values()].filter(({ name, texts }) => {
    const fields = file.entry(name)?.fields;
    if (fields === undefined) return true;
    // What an operator has added since, such as a password, is no difference.
    const isSame = [...texts].every(([key, text]) => fields.some((one) => one.key === key && one.text === text));
    if (!isSame) replaces.push(`the object ${quote(name)}`);
    return !isSame;
  });
  if (changed.length === 0) return undefined;
  return { text: file.textWith(new Map(changed.map(({ name, texts }) => [name, texts]))), replaces };
}

function mergeSettings(plan: Plan, path: string): Merged {
  const before = presentText(path);
  const present = new Map(parseSettingsFile(before, path).map(({ key, value }) => [key, value]));
  const source = new YamlSource(before, () => quote(path), settingError);
  const { document } = source;
  const root = isMap(source.root) ? source.root : new YAMLMap();
  const replaces: string[] = [];
  let isChanged = false;
  const pairAt = (map: YAMLMap, key: string): Pair => {
    const found = findPair(source, map, bare(key));
    return found ?? (map.items[map.items.push(new Pair(new Scalar(key))) - 1] as Pair);
  };
  const nodeOf = (value: Value | Entry): Node => {
    isChanged = true;
    return document.createNode(asText(value), { flow: Array.isArray(value) });
  };

  for (const [key, value] of plan.settings) {
    if (isDeepStrictEqual(present.get(key), asText(value))) continue;
    if (present.has(key)) replaces.push(`the setting ${key}`);
    pairAt(root, key).value = nodeOf(value);
  }
  for (const [key, entries] of plan.lists) {
    const there = (present.get(key) ?? []) as Record<string, unknown>[];
    const indexes = new Map(there.map((entry, index) => [identityOf(entry), index]));
    const pair = pairAt(root, key);
    const written = source.resolve(pair.value);
    const list = isSeq(written) ? written : new YAMLSeq();
    if (list.items.length === 0) list.flow = false;
    if (list !== written) pair.value = list;
    const patterns: Node[] = [];
    for (const entry of entries.values()) {
      const index = indexes.get(identityOf(entry));
      if (index === undefined) {
        (isPattern(entry.name) ? patterns : list.items).push(nodeOf(entry));
        continue;
      }
      const { name, ...values } = entry;
      for (const [inner, value] of Object.entries(values)) {
        const old = there[index]![inner];
        if (isDeepStrictEqual(old, asText(value))) continue;
        if (old !== undefined) replaces.push(`${inner} of ${quote(name)} in ${key}`);
        pairAt(source.resolve(list.items[index]) as YAMLMap, inner).value = nodeOf(value!);
      }
    }
    // A later pattern outranks an earlier one, and the operator's own must go on doing so.
    list.items.unshift(...patterns);
  }
  if (!isChanged) return undefined;
  document.contents = root;
  const text = document.toString({ lineWidth: 0, defaultStringType: "PLAIN" });
  checkSettings(text, path);
  return { text, replaces };
}

/** Keys may be nested or dotted, in any spelling. */
function findPair(source: YamlSource, map: YAMLMap, wanted: string): Pair | undefined {
  for (const pair of map.items) {
    const key = bare(writtenKey(pair));
    if (key === wanted) return pair;
    const inner = wanted.startsWith(key) ? source.resolve(pair.value) : undefined;
    const found = isMap(inner) ? findPair(source, inner, wanted.slice(key.length)) : undefined;
    if (found) return found;
  }
  return undefined;
}

/** `orders`, `/queue/orders` and `orders` with `kind: queue` are one. */
function identityOf({ name, kind = isPattern(`${name}`) ? "both" : "queue" }: Record<string, unknown>): string {
  return /^\/(queue|topic)\//.test(`${name}`) ? `${name}` : `/${bare(`${kind}`)}/${name}`;
}

/** A settings file has only text. */
function asText(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(asText);
  if (typeof value !== "object") return String(value);
  return Object.fromEntries(Object.entries(value!).map(([key, inner]) => [key, asText(inner)]));
}

/** What is sound apart may not be together, as a certificate in the file and a keystore in the plan. */
function checkSettings(text: string, path: string): void {
  const input = {};
  const assignments = parseSettingsFile(text, path);
  for (const { key, value } of assignments) setAt(input, key, value);
  resolveSettings(input, new Map(assignments.map(({ key }) => [key, `With the import added to ${quote(path)}`])));
}
