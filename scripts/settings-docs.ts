// Writes the reference table of docs/settings.md, and docs/settings.schema.json, from the settings schema.

import { readFileSync, writeFileSync } from "node:fs";
import { settingsJsonSchema, withSettingsTable } from "../src/config/settings-reference.ts";

const page = new URL("../docs/settings.md", import.meta.url);
writeFileSync(page, withSettingsTable(readFileSync(page, "utf8")));
writeFileSync(new URL("../docs/settings.schema.json", import.meta.url), settingsJsonSchema());
