// `waybill/directory`: connection factories and destinations, looked up by name.

import type { ConnectSettings } from "../client/index.ts";
import { Directory } from "./directory.ts";
import type { LdapOptions } from "./ldap-place.ts";
import { placeAt } from "./open-place.ts";
import type { Overrides } from "./overrides.ts";

export type { ObjectType } from "./attributes.ts";
export type { Attributes, Definition } from "./definition.ts";
export type { ConnectionFactory, Destination } from "./objects.ts";
export type { Directory, LdapOptions, Overrides };

export interface DirectoryOptions {
  /** These outrank the stored attributes and those from the environment. A read-only object ignores them. */
  readonly overrides?: Overrides;
  /** Where `WAYBILL_OBJECTS*` and `WAYBILL_OVERRIDE_*` are read. Default: `process.env` */
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly ldap?: LdapOptions;
  /** How to connect, if the place is a broker. */
  readonly broker?: Omit<ConnectSettings, "urls">;
}

/**
 * Names a place of look-up: a YAML file, a JNDI folder, `ldaps://host/ou=objects,dc=example,dc=org` or a broker's URL.
 * The default is `$WAYBILL_OBJECTS`, or else `objects.yaml`.
 *
 * ```ts
 * const directory = openDirectory("objects.yaml");
 * const factory = await directory.factory("broker");
 * await using connection = await factory.connect();
 * ```
 */
export function openDirectory(location?: string | URL, options: DirectoryOptions = {}): Directory {
  const env = { ...(options.env ?? process.env) };
  const [user, password] = [env.WAYBILL_OBJECTS_BIND_DN || undefined, env.WAYBILL_OBJECTS_PASSWORD];
  const { ldap = {}, broker = {} } = options;
  const place = placeAt(String(location ?? (env.WAYBILL_OBJECTS || "objects.yaml")), {
    ldap: { ...ldap, bindDn: ldap.bindDn ?? user, password: ldap.password ?? password },
    broker: { ...broker, password: broker.password ?? (password || undefined) },
  });
  return new Directory(place, env, options.overrides ?? {});
}
