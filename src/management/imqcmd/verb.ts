// The form of an answer to one type of `imqcmd`'s requests.

import { WaybillError } from "../../base/errors.ts";
import type { Graph } from "../../protocols/openmq/admin/graph-writer.ts";
import type { AdminRequest, AdminType } from "../../protocols/openmq/admin/messages.ts";
import type { Manage } from "../table/index.ts";

/** Resolves to the reply's body, if it has one. */
export type Verb = (request: AdminRequest, manage: Manage) => Promise<Graph | undefined>;
export type Verbs = { readonly [Name in keyof typeof AdminType]?: Verb };

/** `imqcmd` has asked its user already, unless it was given -f. */
export const CONFIRMED = { confirm: true };

/** For a verb whose reply is only its status. */
export function acting(act: (...given: Parameters<Verb>) => Promise<unknown>): Verb {
  return async (request, manage) => void (await act(request, manage));
}

export function required<Value>(value: Value | undefined, what: string): Value {
  if (value !== undefined) return value;
  throw new WaybillError("USAGE", `The request names no ${what}. Give one.`);
}

export function unlessGone<Found>(asking: Promise<Found>): Promise<Found | undefined> {
  return asking.catch((error) => {
    if (error instanceof WaybillError && error.code === "NOT_FOUND") return undefined;
    throw error;
  });
}
