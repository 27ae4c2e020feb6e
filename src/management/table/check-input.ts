// Checks what was given to an operation, and reads inputs that came as text.

import { z } from "zod";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { parseBoolean } from "../../base/units.ts";
import { type OperationName, operations } from "./index.ts";

/** As much of JSON Schema as the table uses. */
export interface Field {
  readonly type?: string;
  readonly description?: string;
  readonly default?: unknown;
  readonly enum?: readonly string[];
  readonly items?: Field;
  readonly properties?: Readonly<Record<string, Field>>;
  readonly required?: readonly string[];
  readonly writeOnly?: boolean;
  readonly "x-unit"?: string;
}

/** Each audited operation and each read over HTTP needs one, and making it can cost more than the operation. */
const schemas = { input: new Map<OperationName, Field>(), output: new Map<OperationName, Field>() };

export function schemaOf(name: OperationName, side: "input" | "output"): Field {
  if (!schemas[side].has(name)) {
    const { $schema, ...schema } = z.toJSONSchema(operations[name][side], { io: side });
    schemas[side].set(name, schema as Field);
  }
  return schemas[side].get(name)!;
}

export function checkInput(name: OperationName, given: unknown): Record<string, unknown> {
  if (!Object.hasOwn(operations, name)) {
    throw new WaybillError("NOT_FOUND", `There is no operation ${quote(name)}. See /api/openapi.json.`);
  }
  const { input } = operations[name];
  const result = input.safeParse(given);
  if (result.success) return result.data;
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0]!;
  const problem =
    issue.code === "unrecognized_keys"
      ? `${name} has no input ${quote(issue.keys[0]!)}`
      : `${issue.path.length === 0 ? "The input" : quote(issue.path.join("."))} is not valid (${issue.message})`;
  throw new WaybillError("USAGE", `${problem}. It takes ${Object.keys(input.shape).join(", ") || "nothing"}.`);
}

/** Text that is not of the field's type stays text, for `checkInput` to refuse. */
export function fromText(field: Field | undefined, text: string): unknown {
  if (field?.type === "boolean") return parseBoolean(text) ?? text;
  return field?.type === "integer" && /^-?\d+$/.test(text.trim()) ? Number(text) : text;
}
