// Reads the text of a YAML settings file into assignments that remember their lines.

import { isMap, isSeq, type Node } from "yaml";
import { quote } from "../base/text.ts";
import { isEmpty, shallowValue, writtenKey, YamlSource } from "../base/yaml-source.ts";
import { readEntryList } from "./entry-list.ts";
import { type Assignment, findKey, nearestKey, settingError, unknownKeyError } from "./setting-keys.ts";
import { knownKeys } from "./settings.ts";

export function parseSettingsFile(text: string, path: string): Assignment[] {
  const source = new YamlSource(text, (line) => `${quote(path)} line ${line}`, settingError);
  const assignments = new Map<string, Assignment>();
  const sectionsRead = new Set<Node>();

  // Only known keys are followed and no value is expanded, so aliases cannot multiply the work.
  const readSection = (node: Node | undefined, prefix: string, sectionOrigin: string): void => {
    if (isEmpty(node)) return;
    if (!isMap(node)) {
      const example = knownKeys.find(({ key, facts }) => facts && key.startsWith(prefix))!;
      const line = `${example.key.slice(prefix.length)}: ${example.facts!.default}`;
      const subject = prefix.slice(0, -1) || "the file";
      throw settingError(sectionOrigin, `${subject} must hold lines of the form "key: value", such as "${line}".`);
    }
    if (sectionsRead.has(node)) throw settingError(sectionOrigin, "this alias repeats a section. Remove it.");
    sectionsRead.add(node);
    for (const pair of node.items) {
      const origin = source.originOf(pair.key ?? node);
      const written = prefix + writtenKey(pair);
      const known = findKey(knownKeys, written);
      if (!known) throw unknownKeyError(origin, written, nearestKey(knownKeys, written));
      const { key, facts } = known;
      const value = source.resolve(pair.value);
      if (!facts) {
        readSection(value, `${key}.`, origin);
        continue;
      }
      const earlier = assignments.get(key);
      if (earlier) throw settingError(origin, `${key} is already set at ${earlier.origin}. Remove one of them.`);
      const plain = () =>
        isSeq(value) ? value.items.map((item) => shallowValue(source.resolve(item))) : shallowValue(value);
      assignments.set(key, facts.entry ? readEntryList(source, value, known, origin) : { key, value: plain(), origin });
    }
  };

  readSection(source.root, "", source.originOf(source.root));
  return [...assignments.values()];
}
