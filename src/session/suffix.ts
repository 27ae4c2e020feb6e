// The suffix by which an address asks for messages in a certain way, as in `orders?get=complete&truncate=500`,
// or for one member of a distributed destination, as in `orders?member=east`.

import { WaybillError } from "../base/errors.ts";
import { nameProblem } from "../base/name-pattern.ts";
import { quote } from "../base/text.ts";
import type { GetOption, GetOptions } from "../router/shard.ts";

const OPTIONS: readonly GetOption[] = ["complete", "all-segments", "all-messages", "logical-order"];

export interface Suffix {
  readonly get: GetOptions | undefined;
  readonly member: string | undefined;
}

/** Undefined if the address has none. */
export function suffixOf(address: string): Suffix | WaybillError | undefined {
  const start = address.indexOf("?");
  if (start < 0) return undefined;
  const options = new Set<GetOption>();
  let truncate: number | undefined;
  let member: string | undefined;
  let hasOptions = false;
  for (const [writtenKey, written] of new URLSearchParams(address.slice(start + 1) || "?=")) {
    const [key, value] = [writtenKey.toLowerCase(), written.toLowerCase()];
    hasOptions ||= key !== "member";
    const words = value.split(",").map((word) => word.trim());
    const known = OPTIONS.filter((option) => words.includes(option));
    if (key === "member" && member === undefined && nameProblem(written.trim(), false) === undefined)
      member = written.trim();
    else if (key === "truncate" && /^\d{1,15}$/.test(value)) truncate = Number(value);
    else if (key === "get" && (value === "none" || known.length === new Set(words).size))
      for (const option of known) options.add(option);
    else {
      const remedy = `After a ?, write get= with none or any of ${OPTIONS.join(", ")}, truncate= with a number of bytes, or member= with a shard`;
      return new WaybillError("ADDRESS_INVALID", `${quote(address)} is not a valid address. ${remedy}.`);
    }
  }
  return { get: hasOptions ? { options: [...options], truncate } : undefined, member };
}
