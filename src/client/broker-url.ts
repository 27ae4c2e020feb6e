// Reads a broker's URL. No error repeats the URL, since it may hold a password.

import { WaybillError } from "../base/errors.ts";
import { hostAndPort, withoutBrackets } from "../base/host-and-port.ts";

export interface BrokerUrl {
  readonly host: string;
  readonly port: number;
  readonly secure: boolean;
  readonly webSocket: boolean;
  readonly user: string | undefined;
  readonly password: string | undefined;
  /** Without the login. */
  readonly href: string;
}

const DEFAULT_PORTS = new Map(Object.entries({ "amqp:": 5672, "amqps:": 5671, "ws:": 80, "wss:": 443 }));

export function parseBrokerUrl(text: string): BrokerUrl {
  if (!URL.canParse(text)) throw badUrl("is malformed");
  const { protocol, hostname, port: givenPort, pathname, search, hash, username, password } = new URL(text);
  const defaultPort = DEFAULT_PORTS.get(protocol);
  if (defaultPort === undefined || hostname === "") {
    throw badUrl("must start with amqp://, amqps://, ws:// or wss:// and name a host");
  }
  const webSocket = protocol.startsWith("ws");
  if (hash || search || (!webSocket && pathname.length > 1)) {
    throw badUrl(`must end after the ${webSocket ? "path" : "port"}`);
  }
  const host = withoutBrackets(hostname);
  const port = givenPort === "" ? defaultPort : Number(givenPort);
  return {
    host,
    port,
    secure: protocol === "amqps:" || protocol === "wss:",
    webSocket,
    user: decoded(username),
    password: decoded(password),
    href: `${protocol}//${hostAndPort(host, port)}${webSocket ? pathname : ""}`,
  };
}

function decoded(part: string): string | undefined {
  try {
    return decodeURIComponent(part) || undefined;
  } catch {
    throw badUrl("has a % that starts no valid escape");
  }
}

function badUrl(problem: string): WaybillError {
  const remedy = "Write amqp://user:password@host:port, and percent-encode any of / ? # % in the login.";
  return new WaybillError("USAGE", `The broker's URL ${problem}. ${remedy}`);
}
