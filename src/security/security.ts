// A broker's users and access rules, kept up to date for all its services.

import type { Task } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import { createAuthenticator } from "./create-authenticator.ts";
import { FileUsers } from "./file-users.ts";
import type { FileWatcher } from "./file-watcher.ts";
import type { ServiceSecurity } from "./gate.ts";
import { type LdapOptions, LdapUsers } from "./ldap-users.ts";
import { LiveAccess } from "./live-access.ts";
import type { LocalLogin } from "./local-login.ts";
import { usersFilePath } from "./users-file.ts";

export interface SecurityOptions {
  readonly localLogin: LocalLogin;
  /** Where the users file is. */
  readonly directory: string | undefined;
  readonly ldap: LdapOptions;
  readonly watcher: FileWatcher;
  readonly logger: Logger;
  /** A user or a rule may have changed. */
  readonly onChange: Task;
}

export interface ServiceNeeds {
  readonly users: "file" | "ldap" | "all";
  readonly accessFile: { readonly path: string; readonly isRequired: boolean } | undefined;
}

export class Security {
  readonly #options: SecurityOptions;
  readonly #fileUsers: FileUsers;
  readonly #ldapUsers: LdapUsers | undefined;
  readonly #accessByPath = new Map<string, LiveAccess>();

  constructor(options: SecurityOptions) {
    const { directory, ldap, logger, onChange } = options;
    const path = directory === undefined ? undefined : usersFilePath(directory);
    this.#options = options;
    if (path !== undefined) this.#watch(path, () => this.#fileUsers.refresh());
    this.#fileUsers = new FileUsers(path, logger);
    this.#ldapUsers = ldap.urls.length === 0 ? undefined : new LdapUsers(ldap, logger, onChange);
  }

  /** Throws if the service's access file is broken. */
  forService({ users, accessFile }: ServiceNeeds): ServiceSecurity {
    const access = accessFile && this.#access(accessFile.path, accessFile.isRequired);
    const authenticator = createAuthenticator({
      localLogin: this.#options.localLogin,
      fileUsers: this.#fileUsers,
      admitsFileUsers: users !== "ldap",
      ldapUsers: users === "file" ? undefined : this.#ldapUsers,
    });
    return { authenticator, accessRules: () => access?.rules };
  }

  stop(): void {
    this.#ldapUsers?.stop();
  }

  #access(path: string, isRequired: boolean): LiveAccess {
    const known = this.#accessByPath.get(path);
    if (known && (known.rules || !isRequired)) return known;
    this.#watch(path, () => access.reload());
    const access = new LiveAccess(path, isRequired, this.#options.logger);
    this.#accessByPath.set(path, access);
    return access;
  }

  #watch(path: string, reload: Task): void {
    this.#options.watcher.watch([path], () => {
      reload();
      this.#options.onChange();
    });
  }
}
