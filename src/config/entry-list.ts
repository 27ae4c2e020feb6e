// Reads a YAML list of entries, such as `destinations`, into the schema's spelling.
// Nothing deeper than a list of single values in an entry is followed, so aliases cannot blow it up.

import { isMap, isSeq, type Node, type YAMLMap } from "yaml";
import { bare } from "../base/text.ts";
import { isEmpty, shallowValue, writtenKey, type YamlSource } from "../base/yaml-source.ts";
import {
  type Assignment,
  entryLabel,
  findKey,
  type KnownKey,
  listKeys,
  nearestKey,
  settingError,
  unknownKeyError,
} from "./setting-keys.ts";

export function readEntryList(
  source: YamlSource,
  node: Node | undefined,
  { key, facts }: KnownKey,
  origin: string,
): Assignment {
  if (isEmpty(node)) return { key, value: [], origin };
  const example = 'such as "- name: orders" or [{name: orders}]';
  if (!isSeq(node)) throw settingError(origin, `${key} must be a list of entries, ${example}.`);
  const keys = listKeys(facts!.entry!);
  const innerOrigins = new Map<string, string>();

  const readEntry = (item: unknown, index: number): Record<string, unknown> => {
    const map = source.resolve(item);
    if (!isMap(map)) {
      throw settingError(source.originOf(item), `${entryLabel(key, index, undefined)} must hold keys, ${example}.`);
    }
    innerOrigins.set(`${key}.${index}`, source.originOf(item));
    const label = entryLabel(key, index, nameOf(source, map));
    const entry: Record<string, unknown> = {};
    for (const pair of map.items) {
      const keyOrigin = source.originOf(pair.key ?? map);
      const written = writtenKey(pair);
      const known = findKey(keys, written);
      if (!known) throw unknownKeyError(`${keyOrigin}: ${label}`, written, nearestKey(keys, written));
      const path = `${key}.${index}.${known.key}`;
      const earlier = innerOrigins.get(path);
      if (earlier) {
        const remedy = known.key === "name" ? 'Start each entry with "- ".' : "Remove one of them.";
        throw settingError(`${keyOrigin}: ${label}`, `${known.key} is already set at ${earlier}. ${remedy}`);
      }
      innerOrigins.set(path, keyOrigin);
      entry[known.key] = readValue(source.resolve(pair.value), path);
    }
    return entry;
  };

  const readValue = (value: Node | undefined, path: string): unknown => {
    if (!isSeq(value)) return shallowValue(value);
    return value.items.map((item, index) => {
      innerOrigins.set(`${path}.${index}`, source.originOf(item));
      return shallowValue(source.resolve(item));
    });
  };

  return { key, value: node.items.map(readEntry), origin, innerOrigins };
}

function nameOf(source: YamlSource, entry: YAMLMap): unknown {
  return shallowValue(source.resolve(entry.items.find((pair) => bare(writtenKey(pair)) === "name")?.value));
}
