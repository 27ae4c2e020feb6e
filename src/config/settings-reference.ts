// What the documentation says of the settings, derived from their schema.

import { DURATION_FORM } from "../base/units.ts";
import { type KnownKey, listKeys } from "./setting-keys.ts";
import { knownKeys } from "./settings.ts";
import type { SettingFacts } from "./value-types.ts";

/** The page, with its table of settings and those of the entries' keys brought up to date. */
export function withSettingsTable(page: string): string {
  // The standard services have the same keys as the extra ones, so one table serves for all.
  const headingOf = (key: string): string => (key === "extraServices" ? "Key of a service" : `Key in \`${key}\``);
  return knownKeys.reduce(
    (text, { key, facts }) => (facts?.entry ? withTable(text, headingOf(key), listKeys(facts.entry)) : text),
    withTable(
      page,
      "Key",
      knownKeys.filter(({ key }) => !key.startsWith("services.")),
    ),
  );
}

function withTable(page: string, heading: string, keys: readonly KnownKey[]): string {
  const table = new RegExp(`^\\| ${heading} \\| Default \\|.*\\n(\\|.*\\n)*`, "m");
  if (!table.test(page)) throw new Error(`The page has no table headed "${heading}" to replace`);
  const rows = keys.flatMap(({ key, facts }) =>
    facts ? [`| \`${key}\` | ${shownDefault(facts)} | ${facts.description} | ${briefForm(facts)} |\n`] : [],
  );
  return page.replace(table, () => `| ${heading} | Default | Meaning | Value |\n|---|---|---|---|\n${rows.join("")}`);
}

/** An error spells the form out, but the page says once how each kind of value is written. */
function briefForm({ form }: SettingFacts): string {
  return form
    .replace(DURATION_FORM, "a duration")
    .replace(/, in plain digits| in printable characters|, without a port/, "");
}

function shownDefault(facts: SettingFacts): string {
  if (facts.required) return "required";
  return facts.whenUnset ?? `\`${Array.isArray(facts.default) ? "[]" : facts.default}\``;
}

/** Describes a settings file to an editor, in the plain spelling: nested keys, in the schema's letter case. */
export function settingsJsonSchema(): string {
  const head = { $schema: "http://json-schema.org/draft-07/schema#", title: "Waybill settings" };
  return `${JSON.stringify({ ...head, ...sectionSchema(knownKeys, "") }, undefined, 2)}\n`;
}

function sectionSchema(keys: readonly KnownKey[], prefix: string): object {
  const properties = keys
    .filter(({ key }) => key.startsWith(prefix) && !key.includes(".", prefix.length))
    .map(({ key, facts }) => [key.slice(prefix.length), facts ? settingSchema(facts) : sectionSchema(keys, `${key}.`)]);
  return { type: ["object", "null"], additionalProperties: false, properties: Object.fromEntries(properties) };
}

function settingSchema(facts: SettingFacts): object {
  const schema = { description: facts.description, default: facts.default, ...facts.jsonSchema };
  if (!facts.entry) return schema;
  const keys = listKeys(facts.entry);
  const required = keys.filter((known) => known.facts?.required).map(({ key }) => key);
  return { ...schema, items: { ...sectionSchema(keys, ""), type: "object", required } };
}
