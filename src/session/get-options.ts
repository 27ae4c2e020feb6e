// The suffix by which an address asks for messages in a certain way, as in `orders?get=complete&truncate=500`.

import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { GetOption, GetOptions } from "../router/shard.ts";

const OPTIONS: readonly GetOption[] = ["complete", "all-segments", "all-messages", "logical-order"];

/** Undefined if the address has no suffix. */
export function getOptionsOf(address: string): GetOptions | WaybillError | undefined {
  const start = address.indexOf("?");
  if (start < 0) return undefined;
  const options = new Set<GetOption>();
  let truncate: number | undefined;
  for (const [key, value] of new URLSearchParams(address.slice(start + 1).toLowerCase() || "?=")) {
    const words = value.split(",").map((word) => word.trim());
    const known = OPTIONS.filter((option) => words.includes(option));
    if (key === "truncate" && /^\d{1,15}$/.test(value)) truncate = Number(value);
    else if (key === "get" && (value === "none" || known.length === new Set(words).size))
      for (const option of known) options.add(option);
    else {
      const remedy = `After a ?, write get= with none or any of ${OPTIONS.join(", ")}, and truncate= with a number of bytes`;
      return new WaybillError("ADDRESS_INVALID", `${quote(address)} is not a valid address. ${remedy}.`);
    }
  }
  return { options: [...options], truncate };
}
