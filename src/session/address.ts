// Reads the addresses that clients give, and decides who may use them.

import { WaybillError } from "../base/errors.ts";
import { isPattern, nameProblem, RESERVED_PREFIX } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { Address, DestinationKind } from "../router/shard.ts";
import type { Identity } from "../security/authenticator.ts";
import { getOptionsOf } from "./get-options.ts";

/** A prefix in the address outranks the kind that the protocol gave beside it. Only a topic may be a pattern. */
export function parseAddress(
  text: string,
  given: DestinationKind | undefined,
  allowPattern: boolean,
): Address | WaybillError {
  const prefix = /^\/(queue|topic)\//.exec(text);
  // Get options mean nothing to a sender, but a JMS program may well use one destination for both.
  const get = getOptionsOf(text);
  if (get instanceof WaybillError) return get;
  const name = text.slice(prefix?.[0].length ?? 0, get === undefined ? undefined : text.indexOf("?"));
  const kind = (prefix?.[1] as DestinationKind | undefined) ?? given;
  const problem = nameProblem(name, allowPattern && kind !== "queue");
  if (problem !== undefined)
    return new WaybillError("ADDRESS_INVALID", `${quote(text)} is not a valid address. ${problem}.`);
  return { name, kind: isPattern(name) ? "topic" : kind };
}

export function admitAddress(address: Address | WaybillError, user: Identity): Address | WaybillError {
  if (address instanceof WaybillError || user.admin || !address.name.startsWith(RESERVED_PREFIX)) return address;
  return new WaybillError(
    "NOT_ALLOWED",
    `${quote(user.name)} may not use ${quote(address.name)}: names that begin with "${RESERVED_PREFIX}" are for administrators.`,
  );
}
