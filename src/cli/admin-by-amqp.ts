// Asks a broker that is known by its AMQP URL where its admin service is, so that one URL serves every command.

import { ADMIN_PORTS } from "../amqp/extensions.ts";
import { numberOf } from "../amqp/values.ts";
import { WaybillError } from "../base/errors.ts";
import { hostAndPort } from "../base/host-and-port.ts";
import { Line } from "../client/line.ts";
import { resolveOptions } from "../client/options.ts";

/** `broker` names the run that answered, since a forwarded port may lead to another. */
export async function adminByAmqp(urls: string, ca: string | undefined): Promise<{ url: URL; broker: string }> {
  const line = new Line(resolveOptions({ urls, ca }, {}));
  await line.open();
  const { url, remote } = line.wire!;
  await line.close();
  // What was asked for under TLS never goes on without it.
  const schemes = url.secure ? (["https"] as const) : (["http", "https"] as const);
  for (const scheme of schemes) {
    const port = numberOf(remote?.properties?.get(ADMIN_PORTS[scheme]));
    if (port) return { url: new URL(`${scheme}://${hostAndPort(url.host, port)}`), broker: remote!.containerId };
  }
  const problem = `The broker at ${url.href} names no admin service${url.secure ? " with TLS" : ""}.`;
  throw new WaybillError("CONNECTION_FAILED", `${problem} Switch one on, or give its own address as --url.`);
}
