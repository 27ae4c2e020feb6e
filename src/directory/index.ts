// `waybill/directory`: connection factories and destinations, looked up by name.

import { fileURLToPath } from "node:url";
import { WaybillError } from "../base/errors.ts";
import { Directory } from "./directory.ts";
import { FilePlace } from "./file-place.ts";
import { type LdapOptions, LdapPlace } from "./ldap-place.ts";
import type { Overrides } from "./overrides.ts";
import type { Place } from "./place.ts";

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
}

/**
 * Names a place of look-up: the path of a YAML file, or a URL such as `ldaps://host/ou=objects,dc=example,dc=org`.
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
  const place = placeAt(String(location ?? (env.WAYBILL_OBJECTS || "objects.yaml")), options, env);
  return new Directory(place, env, options.overrides ?? {});
}

function placeAt(location: string, { ldap = {} }: DirectoryOptions, env: NodeJS.ProcessEnv): Place {
  const scheme = /^([a-z][a-z\d+.-]+):\/\//i.exec(location)?.[1]?.toLowerCase();
  if (scheme === undefined) return new FilePlace(location);
  if (scheme === "file") return new FilePlace(fileURLToPath(location));
  if (scheme === "ldap" || scheme === "ldaps") {
    const bindDn = ldap.bindDn ?? (env.WAYBILL_OBJECTS_BIND_DN || undefined);
    return new LdapPlace(location, { ...ldap, bindDn, password: ldap.password ?? env.WAYBILL_OBJECTS_PASSWORD });
  }
  throw new WaybillError(
    "USAGE",
    `Objects cannot be kept at a ${scheme}:// URL. Name a file, or an ldap:// or ldaps:// URL.`,
  );
}
