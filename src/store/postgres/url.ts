// Reads a PostgreSQL URL as libpq does, several hosts included. No error repeats any of it, since it may hold a password.

import { WaybillError } from "../../base/errors.ts";
import { isLoopback, withoutBrackets } from "../../base/host-and-port.ts";

const FORM = /^postgres(?:ql)?:\/\/(?:(?<login>.*)@)?(?<hosts>[^/?#]*)(?<path>\/[^?#]*)?(?:\?(?<query>[^#]*))?$/is;
const HOST = /^(?<name>\[[\da-f:.]+\]|[\w.%-]*)(?::(?<port>\d{1,5}))?$/i;
const SCHEMA = /^(?!pg_)[a-z_][a-z\d_]{0,62}$/;
const DEFAULT_SCHEMA = "waybill";
const SSL_MODES = ["disable", "require", "verify-ca", "verify-full"];
/** The last two are taken and not needed: only a primary is used, and a silent server is soon given up. */
const PARAMETERS = [
  ...["schema", "sslmode", "sslrootcert", "sslcert", "sslkey", "host", "port", "user", "password", "options"],
  ...["target_session_attrs", "connect_timeout"],
];

export interface DatabaseUrl {
  /** The URL without its secrets, for messages. */
  readonly place: string;
  readonly schema: string;
  /** One for each host, as `pg` takes it. */
  readonly connectionStrings: readonly string[];
}

export function parseDatabaseUrl(text: string, variables: NodeJS.ProcessEnv = process.env): DatabaseUrl {
  const parts = FORM.exec(text.trim())?.groups ?? refuse("must be like postgres://USER:PASSWORD@HOST:PORT/DATABASE");
  const { login, hosts = "", path = "", query } = parts;
  const matches = hosts.split(",").map((host) => HOST.exec(host)?.groups);
  if (/[/?#]/.test(login ?? "") || matches.some((host) => host === undefined || Number(host.port) > 65_535)) {
    refuse("has a host or a port that makes no sense. In a password, write / ? # and % as %2F %3F %23 and %25");
  }
  const parameters = new URLSearchParams(query);
  if ([...parameters.keys()].some((key) => !PARAMETERS.includes(key))) {
    refuse(`has a parameter that is not one of ${PARAMETERS.join(", ")}. Check their spelling`);
  }
  const schema = parameters.get("schema") ?? DEFAULT_SCHEMA;
  if (!SCHEMA.test(schema)) refuse("must name its schema with up to 63 lower-case letters, digits and underscores");
  const sslMode = parameters.get("sslmode") ?? (variables.PGSSLMODE || undefined);
  if (sslMode !== undefined && !SSL_MODES.includes(sslMode)) refuse(`must have sslmode ${SSL_MODES.join(" or ")}`);

  parameters.set("uselibpqcompat", "true");
  const connectionStrings = matches.map((host) => {
    const name = parameters.get("host") ?? (host!.name || variables.PGHOST || "localhost");
    parameters.set("sslmode", sslMode ?? (isLocal(name) ? "disable" : "verify-full"));
    const address = `${host!.name}${host!.port === undefined ? "" : `:${host!.port}`}`;
    return `postgres://${login === undefined ? "" : `${login}@`}${address}${path || "/"}?${parameters}`;
  });
  const place = `postgres://${hosts}${path}${schema === DEFAULT_SCHEMA ? "" : `?schema=${schema}`}`;
  return { place, schema, connectionStrings };
}

/** A path is the directory of a Unix socket. */
function isLocal(host: string): boolean {
  return /^(\/|%2f|localhost$)/i.test(host) || isLoopback(withoutBrackets(host));
}

function refuse(problem: string): never {
  throw new WaybillError("SETTING_INVALID", `The database's URL ${problem}.`);
}
