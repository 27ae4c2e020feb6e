// Decides who a client is, from the broker's local login and its users file.

import type { Logger } from "../base/logger.ts";
import type { Authenticator } from "./authenticator.ts";
import { LiveUsers } from "./live-users.ts";
import { isLocalPassword, type LocalLogin } from "./local-login.ts";
import { PasswordChecker } from "./password-checker.ts";
import { ADMIN_GROUP } from "./users-file.ts";

export interface AuthenticatorOptions {
  readonly localLogin: LocalLogin;
  /** Where the users file is. Without one, only the local login works. */
  readonly directory?: string;
  readonly logger: Logger;
}

export function createAuthenticator({ localLogin, directory, logger }: AuthenticatorOptions): Authenticator {
  const users = directory === undefined ? undefined : new LiveUsers(directory, logger);
  const passwords = new PasswordChecker();
  // A broken file is logged at start, before any login fails on it.
  users?.current().catch(() => {});

  return {
    async verifyPassword(name, password, peer) {
      if (name === localLogin.user) {
        return peer.loopback && isLocalPassword(localLogin, password) ? { name, admin: true } : undefined;
      }
      if (!users) return undefined;
      const user = (await users.current()).get(name);
      const matches = await passwords.check(name, password, user?.scramSha256);
      return user && matches ? { name, admin: user.groups.includes(ADMIN_GROUP) } : undefined;
    },
  };
}
