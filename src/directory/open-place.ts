// Tells from a path or URL what kind of place it names.

import { statSync } from "node:fs";
import { basename, dirname, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, WaybillError } from "../base/errors.ts";
import { printable, quote } from "../base/text.ts";
import type { ConnectSettings } from "../client/index.ts";
import { BINDINGS, BindingsPlace } from "./bindings-place.ts";
import { BrokerPlace } from "./broker-place.ts";
import { FilePlace } from "./file-place.ts";
import { type LdapOptions, LdapPlace } from "./ldap-place.ts";
import type { Place } from "./place.ts";
import { namingServiceOf } from "./providers.ts";

export interface Access {
  readonly ldap: LdapOptions;
  readonly broker: Omit<ConnectSettings, "urls">;
  /** Where a relative path starts. */
  readonly folder?: string | undefined;
  /** The JNDI class that Java would reach it with. */
  readonly contextFactory?: string | undefined;
}

export function placeAt(location: string, access: Access): Place {
  const scheme = /^(file(?=:)|[a-z][a-z\d+.-]+(?=:\/\/))/i.exec(location)?.[1]?.toLowerCase();
  if (scheme === undefined) return placeOnDisk(resolve(access.folder ?? "", location));
  if (scheme === "file") return placeOnDisk(resolve(access.folder ?? "", pathOf(location)));
  if (/^ldaps?$/.test(scheme)) return new LdapPlace(location, access.ldap);
  if (/^(amqp|ws)s?$/.test(scheme)) return new BrokerPlace(location, access.broker);
  const service = namingServiceOf(scheme, access.contextFactory);
  const remedy = "Name a file, a JNDI folder, LDAP or a Waybill broker; or add a factory with an AMQP URL.";
  throw new WaybillError("NOT_SUPPORTED", `Names cannot be looked up in ${service} at a ${scheme}:// URL. ${remedy}`);
}

function placeOnDisk(path: string): Place {
  if (basename(path) === BINDINGS) return new BindingsPlace(dirname(path));
  return isFolder(path) ? new BindingsPlace(path) : new FilePlace(path);
}

/** A path that cannot be looked at is reported when it is read. */
function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

/** Java also takes `file:relative/path`. */
function pathOf(url: string): string {
  try {
    return /^file:\//i.test(url) ? fileURLToPath(url) : decodeURIComponent(url.slice("file:".length));
  } catch (cause) {
    const problem = `${quote(url)} names no path on this machine: ${printable(messageOf(cause))}.`;
    throw new WaybillError("USAGE", `${problem} Write file:/path, or just the path.`, { cause });
  }
}
