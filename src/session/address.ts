// Reads the addresses that clients give.

import { WaybillError } from "../base/errors.ts";
import { isPattern, nameProblem, plainForm } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { Address, DestinationKind } from "../router/shard.ts";
import { suffixOf } from "./suffix.ts";

/** A prefix in the address outranks the kind that the protocol gave beside it. Only a topic may be a pattern. */
export function parseAddress(
  text: string,
  given: DestinationKind | undefined,
  allowPattern: boolean,
): Address | WaybillError {
  const prefix = /^\/(queue|topic)\//.exec(text);
  // Get options mean nothing to a sender, but a JMS program may well use one destination for both.
  const suffix = suffixOf(text);
  if (suffix instanceof WaybillError) return suffix;
  const name = text.slice(prefix?.[0].length ?? 0, suffix === undefined ? undefined : text.indexOf("?"));
  const kind = (prefix?.[1] as DestinationKind | undefined) ?? given;
  const problem = nameProblem(plainForm(name), allowPattern && kind !== "queue");
  if (problem !== undefined)
    return new WaybillError("ADDRESS_INVALID", `${quote(text)} is not a valid address. ${problem}.`);
  const address: Address = { name, kind: isPattern(name) ? "topic" : kind };
  return suffix?.member === undefined ? address : { ...address, member: suffix.member };
}
