// Objects in an LDAP directory, in the core schema alone. Each is an `applicationProcess` entry below one base,
// whose `description` values read `key=text`. A password is its `userPassword`, which stock access rules hide.

import { randomUUID } from "node:crypto";
import type { Client, Entry as LdapEntry } from "ldapts";
import { WaybillError } from "../base/errors.ts";
import { bindLdap, escapeDnValue, escapeFilterValue, type LdapServer, ldapResultCode, withLdap } from "../base/ldap.ts";
import { bare, quote } from "../base/text.ts";
import type { Edit, Entry, Place } from "./place.ts";

export interface LdapOptions {
  /** Without it, look-ups are anonymous. */
  readonly bindDn?: string;
  readonly password?: string;
  /** The authorities to trust, as PEM. Default: Node's own. */
  readonly ca?: string | Buffer;
  /** For an `ldap://` URL. Default: on, unless the host is loopback. */
  readonly startTls?: boolean;
  /** For one look-up or change. Default: 10,000. */
  readonly timeoutMs?: number;
}

const MARK = "waybill";
const KEEPS_PASSWORD = "simpleSecurityObject";
/** Every change swaps this value for a new one, so the server refuses a change that was based on an older entry. */
const REVISION = "revision=";

const NO_SUCH_OBJECT = 32;
/** noSuchAttribute, attributeOrValueExists, entryAlreadyExists: another writer came first. */
const CONFLICTS = [16, 20, 68];
/** strongerAuthRequired, insufficientAccessRights */
const NOT_PERMITTED = [8, 50];
const MOST_ATTEMPTS = 100;

export class LdapPlace implements Place {
  readonly label: string;
  readonly #server: LdapServer;
  readonly #base: string;
  readonly #options: LdapOptions;

  constructor(location: string, options: LdapOptions) {
    const { url, base, isLoopback } = parseLdapUrl(location);
    this.#server = {
      url,
      ca: options.ca,
      startTls: options.startTls ?? !isLoopback,
      timeoutMs: options.timeoutMs ?? 10_000,
    };
    this.#base = base;
    this.#options = options;
    this.label = quote(`${url}/${base}`);
  }

  read(name: string): Promise<Entry | undefined> {
    return this.#converse(async (client) => (await this.#search(client, name)).map(entryOf)[0]);
  }

  list(): Promise<Entry[]> {
    return this.#converse(async (client) => (await this.#search(client)).map(entryOf));
  }

  change(name: string, edit: Edit): Promise<void> {
    return this.#converse(async (client) => {
      for (let attempt = 1; ; attempt++) {
        const [found] = await this.#search(client, name);
        const attributes = edit(found && entryOf(found));
        try {
          if (!attributes) await client.del(found!.dn);
          else if (found) await replace(client, found, attributes);
          else
            await client.add(`cn=${escapeDnValue(name)},${this.#base}`, {
              cn: name,
              ou: MARK,
              ...valuesFor(attributes),
            });
          return;
        } catch (error) {
          const code = ldapResultCode(error)!;
          if (!(CONFLICTS.includes(code) || code === NO_SUCH_OBJECT) || attempt === MOST_ATTEMPTS) throw error;
          if (!found && (await this.#search(client, name)).length === 0) {
            const problem = `${this.label} has an entry ${quote(name)} that is not an administered object.`;
            throw new WaybillError("IN_USE", `${problem} Choose another name.`);
          }
        }
      }
    });
  }

  async #search(client: Client, name?: string): Promise<LdapEntry[]> {
    const named = name === undefined ? "" : `(cn=${escapeFilterValue(name)})`;
    const { searchEntries } = await client.search(this.#base, {
      scope: "one",
      filter: `(&(objectClass=applicationProcess)(ou=${MARK})${named})`,
      attributes: ["cn", "objectClass", "description", "userPassword"],
      paged: name === undefined,
    });
    return searchEntries;
  }

  #converse<Result>(use: (client: Client) => Promise<Result>): Promise<Result> {
    const { bindDn, password = "" } = this.#options;
    return withLdap(this.#server, async (client) => {
      if (bindDn !== undefined && !(await bindLdap(client, bindDn, password))) {
        const problem = `The LDAP server ${this.#server.url} refused the login of ${quote(bindDn)}.`;
        throw new WaybillError("LOGIN_REFUSED", `${problem} Check the name and the password.`);
      }
      try {
        return await use(client);
      } catch (cause) {
        const code = ldapResultCode(cause)!;
        if (code === NO_SUCH_OBJECT) {
          const message = `${this.label} does not exist, or may not be read. Create that entry, or correct the URL.`;
          throw new WaybillError("NOT_FOUND", message, { cause });
        }
        if (!NOT_PERMITTED.includes(code)) throw cause;
        const who = bindDn === undefined ? "An anonymous user" : quote(bindDn);
        throw new WaybillError("NOT_ALLOWED", `${who} may not do this in ${this.label}. Bind as one who may.`, {
          cause,
        });
      }
    });
  }
}

function parseLdapUrl(location: string): { url: string; base: string; isLoopback: boolean } {
  try {
    const { protocol, host, hostname, pathname, username, password, search, hash } = new URL(location);
    const base = decodeURIComponent(pathname.slice(1));
    if (hostname && base.includes("=") && !(username || password || search || hash)) {
      return { url: `${protocol}//${host}`, base, isLoopback: /^(localhost|127(\.\d+){3}|\[::1\])$/i.test(hostname) };
    }
  } catch {
    // Refused below, without repeating a URL that may hold a password.
  }
  const example = "ldaps://host/ou=objects,dc=example,dc=org";
  throw new WaybillError(
    "USAGE",
    `An LDAP URL must name a host and a base entry, and hold no login. Write ${example}.`,
  );
}

function textsOf(entry: LdapEntry, attribute: string): string[] {
  return [entry[attribute] ?? []].flat().map(String);
}

function entryOf(found: LdapEntry): Entry {
  const origin = `LDAP entry ${quote(found.dn)}`;
  const passwords = textsOf(found, "userPassword").map((text) => `password=${text}`);
  const fields = [...textsOf(found, "description"), ...passwords]
    .filter((value) => !value.startsWith(REVISION))
    .map((value) => {
      const [key, ...text] = value.split("=");
      return { key: key!, text: text.join("="), origin };
    });
  return { name: textsOf(found, "cn")[0]!, origin, fields };
}

function valuesFor(attributes: ReadonlyMap<string, string>): Record<string, string[]> {
  const isPassword = ([key]: [string, string]) => bare(key) === "password";
  const password = [...attributes].find(isPassword)?.[1];
  const shown = [...attributes].filter((attribute) => !isPassword(attribute)).map(([key, text]) => `${key}=${text}`);
  const description = [...shown, REVISION + randomUUID()];
  if (password === undefined) return { objectClass: ["applicationProcess"], description };
  return { objectClass: ["applicationProcess", KEEPS_PASSWORD], description, userPassword: [password] };
}

async function replace(client: Client, found: LdapEntry, attributes: ReadonlyMap<string, string>): Promise<void> {
  const classes = textsOf(found, "objectClass");
  if (classes.includes(KEEPS_PASSWORD) && textsOf(found, "userPassword").length === 0) {
    const problem = `The password in ${quote(found.dn)} cannot be read, and a change would lose it.`;
    throw new WaybillError("NOT_ALLOWED", `${problem} Bind as one who may read its userPassword.`);
  }
  const { Attribute, Change } = await import("ldapts");
  const change = (operation: "delete" | "replace", type: string, values: string[]) =>
    new Change({ operation, modification: new Attribute({ type, values }) });
  const { objectClass, description, userPassword = [] } = valuesFor(attributes);
  await client.modify(found.dn, [
    change("delete", "description", textsOf(found, "description")),
    change("replace", "description", description!),
    change("replace", "objectClass", [
      ...new Set([...classes.filter((name) => name !== KEEPS_PASSWORD), ...objectClass!]),
    ]),
    change("replace", "userPassword", userPassword),
  ]);
}
