// Finds one user and that user's groups in an LDAP directory, and tries the password.

import { randomUUID } from "node:crypto";
import type { Client, Entry } from "ldapts";
import { bindLdap, escapeFilterValue, ldapResultCode } from "../base/ldap.ts";
import { ADMIN_GROUP, folded, type Identity, identityOf } from "./authenticator.ts";
import { ALL } from "./rule-table.ts";
import { isReservedName } from "./users-file.ts";

/** Besides "invalid credentials", how servers refuse an account that is locked, expired or has no password. */
const ACCOUNT_REFUSALS = [19, 32, 48, 53];

export interface LdapLayout {
  readonly userBase?: string | undefined;
  readonly userAttribute: string;
  readonly userFilter?: string | undefined;
  readonly groupBase?: string | undefined;
  readonly groupAttribute: string;
  readonly memberAttribute: string;
  readonly groupFilter?: string | undefined;
  readonly adminGroups: readonly string[];
}

/** Without a password it only looks. With one, it leaves the connection bound as that user. */
export async function lookUpUser(
  client: Client,
  layout: LdapLayout,
  login: string,
  password?: string,
): Promise<Identity | undefined> {
  const found = await findEntry(client, layout, login);
  // An unknown name takes the same steps as a known one.
  const { dn, name } = found ?? { dn: `cn=${randomUUID()},${layout.userBase}`, name: randomUUID() };
  const groups = await findGroups(client, layout, /^memberUid$/i.test(layout.memberAttribute) ? name : dn);
  const isProved = password === undefined || (await bindLdap(client, dn, password).catch(accountRefused));
  return found && isProved ? identityOf(name, groups, "ldap") : undefined;
}

async function findEntry(client: Client, layout: LdapLayout, login: string) {
  const { userBase, userAttribute, userFilter } = layout;
  const inDn = firstValueOf(login, userAttribute);
  const [entry, ...others] = await search(client, userBase!, userAttribute, inDn ?? login, userFilter, userAttribute);
  if (entry === undefined || others.length > 0) return undefined;
  if (inDn !== undefined && plainDn(entry.dn) !== plainDn(login)) return undefined;
  // The directory matches a name loosely, and an entry may have several. Rules need each user to have just one.
  const name = firstValueOf(entry.dn, userAttribute) ?? valuesOf(entry).sort()[0];
  return name === undefined || isReservedName(name) ? undefined : { dn: entry.dn, name };
}

async function findGroups(client: Client, layout: LdapLayout, member: string): Promise<string[]> {
  const { groupBase, memberAttribute, groupFilter, groupAttribute, adminGroups } = layout;
  if (groupBase === undefined) return [];
  const entries = await search(client, groupBase, memberAttribute, member, groupFilter, groupAttribute);
  const groups = entries.flatMap(valuesOf).filter((group) => group !== ALL);
  const isAdmin = groups.some((group) => adminGroups.some((mapped) => folded(mapped) === folded(group)));
  // Whoever can name a group in the directory does not thereby run the broker.
  return [...groups.filter((group) => folded(group) !== ADMIN_GROUP), ...(isAdmin ? [ADMIN_GROUP] : [])].sort();
}

async function search(client: Client, base: string, attribute: string, value: string, extra = "", wanted: string) {
  const filter = `(&(${attribute}=${escapeFilterValue(value)})${extra})`;
  return (await client.search(base, { filter, attributes: [wanted] })).searchEntries;
}

/** Only one attribute is asked for, and the server spells its name as it likes. */
function valuesOf({ dn: _, ...attributes }: Entry): string[] {
  return Object.values(attributes).flat().map(String);
}

/** For `uid=ana,dc=example` and `uid`, that is `ana`. */
function firstValueOf(dn: string, attribute: string): string | undefined {
  const [, key, value] = /^([\w-]+) *=((?:[^\\,+]|\\.)+),/.exec(dn) ?? [];
  return key?.toLowerCase() === attribute.toLowerCase() ? unescapeDn(value!.trim()) : undefined;
}

function plainDn(dn: string): string {
  return folded(unescapeDn(dn.split(/([,=])/).reduce((text, part) => text + part.trim())));
}

function unescapeDn(text: string): string {
  return text.replace(/((?:\\[\da-f]{2})+)|\\(.)/gi, (_, hex, character) =>
    hex ? Buffer.from(hex.replaceAll("\\", ""), "hex").toString() : character,
  );
}

function accountRefused(error: unknown): false {
  if (ACCOUNT_REFUSALS.includes(ldapResultCode(error) ?? -1)) return false;
  throw error;
}
