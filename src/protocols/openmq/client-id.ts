// Reads the client id that a connection asks for.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Request } from "./request.ts";
import type { Claim } from "./seat.ts";

/** At the start of an id, it stands for the user, whom nobody else can then pass for. */
const USER_MARK = /^\$\{u\}/;
const RESERVED = /^\s*$|^\$\{u:|\$\{%%\}/;

/** Undefined if the client gives its id up. */
export function claimOf({ properties }: Request, user: string): Claim | undefined {
  const asked = properties.text("JMQClientID");
  if (asked === undefined) return undefined;
  if (RESERVED.test(asked)) throw new WaybillError("USAGE", `${quote(asked)} is no valid client id. Choose another.`);
  const namespace = properties.text("JMQNamespace");
  const isShared = properties.isTrue("JMQShare") || namespace !== undefined;
  return { clientId: asked.replace(USER_MARK, () => `\${u:${user}}`), isShared, namespace };
}

export function isSameClaim(a: Claim | undefined, b: Claim | undefined): boolean {
  return a?.clientId === b?.clientId && a?.isShared === b?.isShared && a?.namespace === b?.namespace;
}
