import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { settingsJsonSchema, withSettingsTable } from "./settings-reference.ts";

const read = (name: string) => readFileSync(new URL(`../../docs/${name}`, import.meta.url), "utf8");

test("the reference page is current (`npm run docs` writes it)", () => {
  expect(read("settings.md")).toBe(withSettingsTable(read("settings.md")));
});

test("the JSON Schema is current (`npm run docs` writes it)", () => {
  expect(read("settings.schema.json")).toBe(settingsJsonSchema());
});

test("the JSON Schema nests its keys as a settings file does", () => {
  const { amqp } = JSON.parse(settingsJsonSchema()).properties.services.properties;
  expect(amqp.additionalProperties).toBe(false);
  expect(amqp.properties.port).toMatchObject({ type: "integer", default: 5672, maximum: 65535 });
});
