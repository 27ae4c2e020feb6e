// A place where objects are looked up. It keeps text by name, and knows nothing of what the text means.

import { join } from "node:path";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";

/** How many times one name may lead on to another. */
export const MOST_HOPS = 8;

/** One attribute as it was written. */
export interface Field {
  readonly key: string;
  readonly text: string;
  /** For errors: a file and line, an LDAP entry, a variable. */
  readonly origin: string;
}

export interface Entry {
  readonly name: string;
  readonly origin: string;
  readonly fields: readonly Field[];
  /** Why it cannot be looked up, if it is another provider's. */
  readonly problem?: WaybillError | undefined;
}

/** Gives the text of every attribute that the entry is to have, by key, or undefined to remove it. */
export type Edit = (current: Entry | undefined) => ReadonlyMap<string, string> | undefined;

export interface Place {
  /** Names it in messages, and holds no secret. */
  readonly label: string;
  /** Where the relative paths of its foreign servers start. */
  readonly folder?: string;
  /** Finds the entry whose name has the same `nameKey`. `hops` counts the directories that led here. */
  read(name: string, hops?: number): Promise<Entry | undefined>;
  list(): Promise<Entry[]>;
  /** Applies the edit as a whole, with no other writer's change lost. It may be called more than once. */
  change(name: string, edit: Edit): Promise<void>;
}

/** Names are compared as LDAP compares them, so that a set of objects means the same in every place. */
export function nameKey(name: string): string {
  return name.normalize("NFKC").toLowerCase();
}

/** A broker's own objects. */
export function objectsFileIn(dataDirectory: string): string {
  return join(dataDirectory, "objects.yaml");
}

export function required(place: Place, name: string, entry: Entry | undefined): Entry {
  if (entry?.problem) throw entry.problem;
  if (entry) return entry;
  const problem = `There is no object ${quote(name)} in ${place.label}.`;
  throw new WaybillError("NOT_FOUND", `${problem} See the names with \`waybill object list\`.`);
}

export function invalidObject(origin: string, problem: string): WaybillError {
  return new WaybillError("OBJECT_INVALID", `${origin}: ${problem}`);
}
