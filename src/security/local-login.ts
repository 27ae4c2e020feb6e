// The administrator's login that a broker makes for itself at each start, for programs on the same host.

import { randomBytes } from "node:crypto";
import { ADMIN_GROUP, identityOf } from "./authenticator.ts";
import { isSameSecret } from "./verifier.ts";

export interface LocalLogin {
  readonly user: string;
  readonly password: string;
}

/** No user may take this name. */
export const LOCAL_USER = "mq.local";
export const LOCAL_IDENTITY = identityOf(LOCAL_USER, [ADMIN_GROUP], "local");

export function createLocalLogin(): LocalLogin {
  // Hexadecimal is safe in a URL, and never starts with a dash that a command would take for an option.
  return { user: LOCAL_USER, password: randomBytes(24).toString("hex") };
}

/** The password is random and too long to guess, so it needs no slow hash. */
export function isLocalPassword(login: LocalLogin, password: string): boolean {
  return isSameSecret(password, login.password);
}
