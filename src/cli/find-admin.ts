// Works out where the admin service of the broker that a command means is, and how to log in to it.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { AGREED_FILE } from "../cluster/shared/names.ts";
import { authoritiesFromEnvironment } from "../security/named-files.ts";
import { addCommonOptions, type CommonOptions, dataDirectoryOf, urlOption } from "./common-options.ts";
import { findLocalBroker } from "./find-broker.ts";

export interface AdminAddress {
  /** With no login and no path. */
  readonly url: URL;
  readonly authorization: string | undefined;
  /** The authorities to trust, as PEM. */
  readonly ca: string | undefined;
  /** The container id of the broker that is meant, if that is known. */
  readonly broker?: string;
  /** Whether the password may go to another host without TLS. */
  readonly mayRevealPassword?: boolean;
}

export const REVEAL = "?allowPlainTextPassword=true";
const FORM = "http://user:password@host:8672";

export function addAdminOptions(command: Command): Command {
  const description = `a broker elsewhere, as ${FORM} or amqp://... (default: $WAYBILL_ADMIN_URL, or $WAYBILL_URL)`;
  return addCommonOptions(command).addOption(urlOption(description));
}

/** A flag outranks a variable. */
export function adminUrlOf({ data, url }: CommonOptions): string | undefined {
  return data === undefined
    ? (url ?? (process.env.WAYBILL_ADMIN_URL || process.env.WAYBILL_URL || undefined))
    : undefined;
}

export async function findAdmin(options: CommonOptions): Promise<AdminAddress> {
  const text = adminUrlOf(options);
  if (text !== undefined) {
    const ca = authoritiesFromEnvironment();
    const given = parseAdminUrl(text);
    if (given.url.protocol.startsWith("http")) return { ...given, ca };
    const { adminByAmqp } = await import("./admin-by-amqp.ts");
    return { ...given, ...(await adminByAmqp(text, ca)), ca };
  }
  const directory = dataDirectoryOf(options);
  const { ports, user, password } = await findLocalBroker(directory);
  if (ports.admin !== undefined) {
    return { url: new URL(`http://127.0.0.1:${ports.admin}`), authorization: basic(user, password), ca: undefined };
  }
  const remedy = "Its log says why; give it a free services.admin.port, or name another service with --url.";
  throw new WaybillError("CONNECTION_FAILED", `The broker in ${quote(directory)} runs no admin service. ${remedy}`);
}

/** The node of a cluster that runs in this directory. A change made through it is on every node when it is reported. */
export async function runningNode(directory: string): Promise<AdminAddress | undefined> {
  return existsSync(join(directory, AGREED_FILE)) ? findAdmin({ data: directory }).catch(() => undefined) : undefined;
}

function parseAdminUrl(text: string): Omit<AdminAddress, "ca"> {
  // No message repeats the URL, since it may hold a password.
  const refuse = (problem: string): WaybillError =>
    new WaybillError(
      "USAGE",
      `The broker's URL ${problem}. Give --url or WAYBILL_ADMIN_URL as ${FORM}, or use --data.`,
    );
  if (!URL.canParse(text)) throw refuse("is malformed, or has a / ? or # in its login that is not percent-encoded");
  const { protocol, host, username, password, pathname, search } = new URL(text);
  if (!/^(http|amqp|ws)s?:$/.test(protocol))
    throw refuse("must start with http://, https:// or a scheme that `send` takes");
  const mayRevealPassword = search === REVEAL;
  if (protocol.startsWith("http") && (pathname !== "/" || (search && !mayRevealPassword))) {
    throw refuse("must end after the port");
  }
  try {
    const authorization =
      username === "" ? undefined : basic(decodeURIComponent(username), decodeURIComponent(password));
    return { url: new URL(`${protocol}//${host}`), authorization, mayRevealPassword };
  } catch {
    throw refuse("has a % that starts no valid escape");
  }
}

function basic(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString("base64")}`;
}
