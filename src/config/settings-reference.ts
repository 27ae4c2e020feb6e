// What the documentation says of the settings, derived from their schema.

import { knownKeys } from "./settings.ts";

const TABLE = /^\| Key \| Default \|.*\n(\|.*\n)*/m;

/** The page, with its table of settings brought up to date. */
export function withSettingsTable(page: string): string {
  if (!TABLE.test(page)) throw new Error("The page has no table of settings to replace");
  const rows = knownKeys.flatMap(({ key, facts }) =>
    facts ? [`| \`${key}\` | \`${facts.default}\` | ${facts.description} | ${facts.form} |\n`] : [],
  );
  return page.replace(TABLE, () => `| Key | Default | Meaning | Value |\n|---|---|---|---|\n${rows.join("")}`);
}

/** Describes a settings file to an editor, in the plain spelling: nested keys, in the schema's letter case. */
export function settingsJsonSchema(): string {
  const head = { $schema: "http://json-schema.org/draft-07/schema#", title: "Waybill settings" };
  return `${JSON.stringify({ ...head, ...sectionSchema("") }, undefined, 2)}\n`;
}

function sectionSchema(prefix: string): object {
  const properties = knownKeys
    .filter(({ key }) => key.startsWith(prefix) && !key.includes(".", prefix.length))
    .map(({ key, facts }) => [
      key.slice(prefix.length),
      facts
        ? { description: facts.description, default: facts.default, ...facts.jsonSchema }
        : sectionSchema(`${key}.`),
    ]);
  return { type: ["object", "null"], additionalProperties: false, properties: Object.fromEntries(properties) };
}
