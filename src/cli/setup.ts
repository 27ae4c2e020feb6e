// `waybill start --setup`: gives a new data directory its first user and a certificate, from variables alone.
// It never changes what is there, so it can be part of every start.

import { hostname } from "node:os";
import { messageOf, WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { locateTls } from "../config/security-settings.ts";
import type { Settings } from "../config/settings.ts";
import { ADMIN_GROUP } from "../security/authenticator.ts";
import { readSecret } from "../security/named-files.ts";
import { addUser } from "../security/user-edits.ts";
import { readUsers } from "../security/users-file.ts";
import { addHost, makeOwnCertificate } from "./cert.ts";

const PASSWORD = "WAYBILL_SETUP_PASSWORD";
const PASSWORD_FILE = "WAYBILL_SETUP_PASSWORD_FILE";

export async function setUp(
  directory: string,
  settings: Settings,
  logger: Logger,
  variables = process.env,
): Promise<void> {
  const hosts = hostsOf(variables.WAYBILL_SETUP_HOSTS);
  if (readUsers(directory).size === 0) {
    const name = variables.WAYBILL_SETUP_USER?.trim() || "admin";
    const password = passwordOf(variables);
    if (password !== undefined) {
      await addUser(directory, name, { password, join: [ADMIN_GROUP] });
      logger.info({ event: "security.administrator-added", user: name }, "The first administrator was added.");
    } else if (settings.ldap.urls.length === 0) {
      const remedy = `Put a password in a file and name it in ${PASSWORD_FILE}, or set ldap.urls.`;
      throw new WaybillError("SETTING_INVALID", `There are no users, so nobody could log in. ${remedy}`);
    }
  }
  if (locateTls(settings.tls, directory) !== undefined) return;
  const { certificate } = await makeOwnCertificate(directory, { host: hosts });
  logger.info(
    { event: "certificate.made", certificate, hosts },
    "A self-signed certificate was made. Clients need a copy of it.",
  );
}

function passwordOf(variables: NodeJS.ProcessEnv): string | undefined {
  const [value, path] = [variables[PASSWORD], variables[PASSWORD_FILE]];
  if (value && path)
    throw new WaybillError("SETTING_INVALID", `Both ${PASSWORD} and ${PASSWORD_FILE} are set. Remove one.`);
  return readSecret(value || undefined, path || undefined, PASSWORD, PASSWORD_FILE);
}

function hostsOf(text = ""): string[] {
  try {
    const given = (text.match(/[^\s,]+/g) ?? []).flatMap((host) => addHost(host));
    return [...new Set([...given, hostname(), "localhost", "127.0.0.1"])];
  } catch (cause) {
    throw new WaybillError("SETTING_INVALID", `WAYBILL_SETUP_HOSTS has a wrong item. ${messageOf(cause)}`, { cause });
  }
}
