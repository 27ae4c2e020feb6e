// A place where objects are looked up. It keeps text by name, and knows nothing of what the text means.

import { WaybillError } from "../base/errors.ts";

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
}

/** Gives the text of every attribute that the entry is to have, by key, or undefined to remove it. */
export type Edit = (current: Entry | undefined) => ReadonlyMap<string, string> | undefined;

export interface Place {
  /** Names it in messages, and holds no secret. */
  readonly label: string;
  /** Finds the entry whose name has the same `nameKey`. */
  read(name: string): Promise<Entry | undefined>;
  list(): Promise<Entry[]>;
  /** Applies the edit as a whole, with no other writer's change lost. It may be called more than once. */
  change(name: string, edit: Edit): Promise<void>;
}

/** Names are compared as LDAP compares them, so that a set of objects means the same in every place. */
export function nameKey(name: string): string {
  return name.normalize("NFKC").toLowerCase();
}

export function invalidObject(origin: string, problem: string): WaybillError {
  return new WaybillError("OBJECT_INVALID", `${origin}: ${problem}`);
}
