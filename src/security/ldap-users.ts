// The users of an LDAP directory: tries its servers in turn, and keeps asking after those who are connected.

import type { Client } from "ldapts";
import type { Task } from "../base/clock.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import { bindLdap, withLdap } from "../base/ldap.ts";
import type { Logger } from "../base/logger.ts";
import type { Identity } from "./authenticator.ts";
import { type LdapLayout, lookUpUser } from "./ldap-lookup.ts";
import { readCertificates, readSecret } from "./named-files.ts";
import { fingerprintOf, PasswordChecks } from "./password-checks.ts";
import { WorkQueue } from "./work-queue.ts";

const MOST_CONVERSATIONS = 8;
const MOST_WAITING_LOGINS = 512;
const LONGEST_LOGIN = 1024;
/** Longer than an AMQP client may wait between its login and its first use of the connection. */
const FOLLOW_FOR_MS = 65 * 60_000;

export interface LdapOptions extends LdapLayout {
  readonly urls: readonly string[];
  readonly startTls: boolean;
  readonly authority?: string | undefined;
  readonly bindDn?: string | undefined;
  readonly password?: string | undefined;
  readonly passwordFile?: string | undefined;
  readonly timeout: number;
  readonly recheckEvery: number;
}

export class LdapUsers {
  readonly #options: LdapOptions;
  readonly #logger: Logger;
  readonly #onRechecked: Task;
  readonly #conversations = new WorkQueue(MOST_WAITING_LOGINS, MOST_CONVERSATIONS);
  readonly #checks = new PasswordChecks<Identity | undefined>();
  readonly #followed = new Map<string, { identity: Identity; wantedAt: number }>();
  /** The server that answered last comes first. */
  #urls: readonly string[];
  readonly #problems = new Map<string, string>();
  #timer: NodeJS.Timeout | undefined;

  /** Throws if a file that the options name cannot be read. The directory itself may be down. */
  constructor(options: LdapOptions, logger: Logger, onRechecked: Task) {
    this.#options = options;
    this.#logger = logger;
    this.#onRechecked = onRechecked;
    this.#urls = options.urls;
    this.#readFiles();
    this.#timer = setTimeout(this.#recheck, options.recheckEvery).unref();
  }

  async verifyPassword(login: string, password: string, host: string): Promise<Identity | undefined> {
    if (login.length > LONGEST_LOGIN) return undefined;
    const identity = await this.#checks.run(host, login, fingerprintOf(login, password), () =>
      this.#ask(login, password),
    );
    if (identity) this.#followed.set(identity.name, { identity, wantedAt: performance.now() });
    return identity;
  }

  find(name: string): Promise<Identity | undefined> {
    return this.#ask(name);
  }

  /** As of the last time that the directory answered. */
  current(name: string): Identity | undefined {
    const followed = this.#followed.get(name);
    if (followed) followed.wantedAt = performance.now();
    return followed?.identity;
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  readonly #recheck = async (): Promise<void> => {
    const due = [...this.#followed].values();
    const work = async (): Promise<void> => {
      for (const [name, followed] of due) {
        const isWanted = performance.now() - followed.wantedAt < FOLLOW_FOR_MS + this.#options.recheckEvery;
        const identity = isWanted && this.#timer ? await this.#ask(name) : undefined;
        if (identity?.name === name) followed.identity = identity;
        else this.#followed.delete(name);
      }
    };
    // An outage has been logged, and throws nobody out. Half of the conversations are left for logins.
    await Promise.allSettled(Array.from({ length: MOST_CONVERSATIONS / 2 }, work));
    if (this.#timer === undefined) return;
    this.#timer.refresh();
    this.#onRechecked();
  };

  #ask(login: string, password?: string): Promise<Identity | undefined> {
    return this.#conversations.run(async () => {
      for (const url of this.#urls) {
        try {
          const identity = await this.#converse(url, (client) => lookUpUser(client, this.#options, login, password));
          this.#urls = [url, ...this.#options.urls.filter((other) => other !== url)];
          if (this.#problems.delete(url))
            this.#logger.info({ event: "security.ldap-up", url }, "The LDAP server answers again.");
          return identity;
        } catch (error) {
          if (this.#problems.get(url) !== messageOf(error))
            this.#logger.error({ event: "security.ldap-down" }, messageOf(error));
          this.#problems.set(url, messageOf(error));
        }
      }
      // A client that has not logged in may be shown this, so it names no server.
      throw new WaybillError(
        "DIRECTORY_UNAVAILABLE",
        "The broker cannot reach its directory of users. Try again later.",
      );
    });
  }

  #converse<Result>(url: string, use: (client: Client) => Promise<Result>): Promise<Result> {
    const { startTls, timeout: timeoutMs, bindDn } = this.#options;
    const { ca, password = "" } = this.#readFiles();
    return withLdap({ url, startTls, ca, timeoutMs }, async (client) => {
      if (bindDn === undefined || (await bindLdap(client, bindDn, password))) return use(client);
      const message = `The LDAP server ${url} refused the broker's own login. Check ldap.bindDn and its password.`;
      throw new WaybillError("DIRECTORY_UNAVAILABLE", message);
    });
  }

  /** Each time, so that a new secret or authority needs no restart. */
  #readFiles(): { ca: string | undefined; password: string | undefined } {
    const { authority, password, passwordFile } = this.#options;
    return {
      ca: authority === undefined ? undefined : readCertificates(authority, "ldap.authority"),
      password: readSecret(password, passwordFile, "ldap.password"),
    };
  }
}
