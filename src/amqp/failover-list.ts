// The property of an `open` that names other servers to fail over to (A9).

import { hostAndPort, withoutBrackets } from "../base/host-and-port.ts";
import { map, numberOf, scalar, symbol, textOf, type Value } from "./values.ts";

export const FAILOVER_LIST = "failover-server-list";

const MOST_SERVERS = 100;
const SCHEMES: Readonly<Record<string, [scheme: string, port: number]>> = {
  "amqp:": ["amqp", 5672],
  "amqps:": ["amqps", 5671],
  "http:": ["ws", 80],
  "https:": ["wss", 443],
};

/** A service that speaks HTTP takes AMQP over a WebSocket. */
export function writeFailoverList(urls: readonly URL[]): Value {
  return urls.map(({ protocol, hostname, port }) => {
    const [scheme, usualPort] = SCHEMES[protocol]!;
    const host = withoutBrackets(hostname);
    return map([
      [symbol("network-host"), host],
      [symbol("hostname"), host],
      [symbol("port"), scalar("int", Number(port || usualPort))],
      [symbol("scheme"), scheme],
    ]);
  });
}

/** The host and port of each entry that has this scheme, or none. */
export function readFailoverList(list: Value | undefined, scheme: string): string[] {
  if (!Array.isArray(list)) return [];
  return list.slice(0, MOST_SERVERS).flatMap((entry) => {
    if (typeof entry !== "object" || entry === null || !("type" in entry) || entry.type !== "map") return [];
    const fields = new Map(entry.entries.map(([key, value]) => [textOf(key), value]));
    const host = textOf(fields.get("network-host")) ?? "";
    const port = numberOf(fields.get("port")) ?? 0;
    const fits = /^[\w.:-]+$/.test(host) && (textOf(fields.get("scheme")) ?? scheme) === scheme;
    return fits && port > 0 && URL.canParse(`${scheme}://${hostAndPort(host, port)}`) ? [hostAndPort(host, port)] : [];
  });
}
