// `waybill object import`: makes the objects of one place, such as a file, stand in another.

import { isDeepStrictEqual } from "node:util";
import { WaybillError } from "../base/errors.ts";
import { counted, quote } from "../base/text.ts";
import type { Definition } from "../directory/definition.ts";
import { openDirectory } from "../directory/index.ts";
import { allItems } from "../management/table/all-items.ts";
import type { Manage, OutputOf } from "../management/table/index.ts";
import type { CommonOptions } from "./common-options.ts";
import { answer } from "./output.ts";

export interface ImportOptions extends CommonOptions {
  readonly dryRun?: boolean;
  readonly force?: boolean;
}

type Present = OutputOf<"object.list">["items"][number];

interface Step {
  readonly name: string;
  readonly action: "add" | "update" | "keep";
  run?(): Promise<unknown>;
}

/** Nothing is written until every object has been checked. */
export async function importObjects(source: string, manage: Manage, options: ImportOptions): Promise<void> {
  const wanted = await openDirectory(source).list({ passwords: true });
  if (wanted.length === 0)
    throw new WaybillError("NOT_FOUND", `There are no objects in ${quote(source)}. Check the name.`);
  const present = await allItems((page) => manage("object.list", page));
  const byName = new Map(present.map((object) => [object.name.toLowerCase(), object]));
  const steps = wanted.map((object) => stepFor(object, byName.get(object.name.toLowerCase()), manage, options));
  if (!options.dryRun) for (const step of steps) await step.run?.();
  const changes = counted(steps.filter(({ run }) => run).length, "change");
  await answer(options, { objects: steps.map(({ name, action }) => ({ name, action })) }, [
    ...steps.map(({ name, action }) => `${action.padEnd(6)}  ${name}`),
    options.dryRun ? `That would make ${changes}.` : `Made ${changes}.`,
  ]);
}

function stepFor(wanted: Definition, present: Present | undefined, manage: Manage, { force }: ImportOptions): Step {
  const { name, type, readOnly, problem } = wanted;
  const refuse = (why: string) => new WaybillError("OBJECT_INVALID", `Nothing was imported. ${quote(name)} ${why}.`);
  if (problem !== undefined) throw refuse("is another provider's. Add the others one by one, or use a foreign server");
  const attributes = { ...wanted.attributes, ...(readOnly && { readOnly }) };
  if (present === undefined)
    return { name, action: "add", run: () => manage("object.add", { type, name, attributes }) };
  if (present.type !== type) throw refuse(`is there already as a ${present.type}. Remove or rename one of the two`);
  const held = { ...present.attributes, ...(present.readOnly && { readOnly: true }) };
  // A password is not shown, so it cannot be compared. One that the file does not give is kept.
  if (isDeepStrictEqual(held, attributes)) return { name, action: "keep" };
  if (present.readOnly && !force) throw refuse("is read-only. To change it anyway, add --force");
  const unset = Object.keys(held).filter((key) => !(key in attributes));
  return { name, action: "update", run: () => manage("object.update", { name, attributes, unset, force }) };
}
