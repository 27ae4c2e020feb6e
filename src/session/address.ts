// Reads the addresses that clients give, and decides who may use them.

import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { RESERVED_PREFIX } from "../router/router.ts";
import type { Address, DestinationKind } from "../router/shard.ts";
import type { Identity } from "../security/authenticator.ts";

const LONGEST_NAME = 1024;
// The replacement character stands for bytes that were not UTF-8, which would make different names look alike.
const FORBIDDEN = /[?*>\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\ufffd]/u;

/** A prefix in the address outranks the kind that the protocol gave beside it. */
export function admitAddress(text: string, kind: DestinationKind | undefined, user: Identity): Address | WaybillError {
  const prefix = /^\/(queue|topic)\//.exec(text);
  const name = prefix === null ? text : text.slice(prefix[0].length);
  if (name.length === 0 || name.length > LONGEST_NAME || FORBIDDEN.test(name)) {
    return new WaybillError(
      "ADDRESS_INVALID",
      `${quote(text)} is not a valid address. Use a name of 1 to ${LONGEST_NAME} printable characters, without ?, * or >.`,
    );
  }
  if (name.startsWith(RESERVED_PREFIX) && !user.admin) {
    return new WaybillError(
      "NOT_ALLOWED",
      `${quote(user.name)} may not use ${quote(name)}: names that begin with "${RESERVED_PREFIX}" are for administrators.`,
    );
  }
  return { name, kind: (prefix?.[1] as DestinationKind | undefined) ?? kind };
}
