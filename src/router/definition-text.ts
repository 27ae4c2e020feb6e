// Reads the definition of a table. Its checksum shows that it is what was written, but not that it makes sense.

import { quote } from "../base/text.ts";
import { corruption } from "../store/batch-format.ts";
import type { Definition } from "./definitions.ts";

const TEXT_FIELDS = new Map([
  ["queue", ["name"]],
  ["subscription", ["key", "user", "topic", "serial"]],
  ["prepared", ["xid", "user"]],
]);

export function readDefinition(text: string): Definition | undefined {
  try {
    const found = JSON.parse(text);
    const fields = ["type", ...(TEXT_FIELDS.get(found.type) ?? [])];
    return fields.every((field) => typeof found[field] === "string") ? found : undefined;
  } catch {
    return undefined;
  }
}

export function requireDefinition(text: string): Definition {
  const definition = readDefinition(text);
  if (definition === undefined) throw corruption("a table", `has the senseless definition ${quote(text)}`);
  return definition;
}
