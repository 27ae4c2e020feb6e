// Listens on a TCP port and hands each connection to a protocol.

import { once } from "node:events";
import { type AddressInfo, BlockList, createServer, isIPv6 } from "node:net";
import { messageOf, systemCode, WaybillError } from "../base/errors.ts";
import { hostAndPort } from "../base/host-and-port.ts";
import type { Logger } from "../base/logger.ts";
import { SocketTransport } from "../base/socket-transport.ts";
import { printable } from "../base/text.ts";
import type { Endpoint, Transport } from "../base/transport.ts";
import type { Peer } from "../security/authenticator.ts";

const BACKLOG = 4096;
/** Finds a peer that vanished before it agreed on heartbeats. */
const KEEP_ALIVE_MS = 60_000;

export interface ListenerOptions {
  /** As in the settings, such as `amqp`. */
  readonly service: string;
  readonly host: string;
  readonly port: number;
  readonly maxConnections: number;
  readonly logger: Logger;
  accept(transport: Transport, peer: Peer): Endpoint;
}

export interface Listener {
  readonly port: number;
  /** The address that was bound, which may stand for all. */
  readonly address: string;
  /** Stops accepting at once, and resolves when the last connection has closed. */
  close(): Promise<void>;
}

const loopback = new BlockList();
loopback.addSubnet("127.0.0.0", 8);
loopback.addAddress("::1", "ipv6");

export function isLoopback(address: string): boolean {
  return loopback.check(address, isIPv6(address) ? "ipv6" : "ipv4");
}

export async function listen(options: ListenerOptions): Promise<Listener> {
  const { service, host, port, maxConnections, logger } = options;
  const server = createServer({ pauseOnConnect: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS });
  let connections = 0;
  let onAllClosed = (): void => {};
  server.on("connection", (socket) => {
    const { remoteAddress, remotePort = 0 } = socket;
    if (remoteAddress === undefined || connections >= maxConnections) {
      const advice = `Raise services.${service}.maxConnections.`;
      if (remoteAddress !== undefined) logger.warn({ maxConnections }, `A client was turned away. ${advice}`);
      socket.destroy();
      return;
    }
    connections++;
    const transport = SocketTransport.adopt(socket);
    transport.socket.once("close", () => --connections === 0 && onAllClosed());
    const peer = { address: hostAndPort(remoteAddress, remotePort), loopback: isLoopback(remoteAddress) };
    transport.start(options.accept(transport, peer));
  });
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), "listening");
  } catch (cause) {
    const message = `Cannot listen on ${printable(hostAndPort(host, port))}: ${explain(cause, service)}`;
    throw new WaybillError("LISTEN_FAILED", message, { cause });
  }
  server.on("error", (error) =>
    logger.error({ service, reason: error.message }, "A connection could not be accepted."),
  );
  const bound = server.address() as AddressInfo;
  return {
    port: bound.port,
    address: bound.address,
    async close() {
      await once(server.close(), "close");
      if (connections === 0) return;
      await new Promise<void>((resolve) => {
        onAllClosed = resolve;
      });
    },
  };
}

function explain(cause: unknown, service: string): string {
  const setting = `services.${service}`;
  switch (systemCode(cause)) {
    case "EADDRINUSE":
      return `the port is in use. Stop the program that has it, or choose another with --set ${setting}.port=PORT.`;
    case "EACCES":
      return `this user may not use that port. Choose one above 1023 with --set ${setting}.port=PORT.`;
    case "EADDRNOTAVAIL":
    case "ENOTFOUND":
    case "EAI_AGAIN":
      return `that is not an address of this machine. Correct ${setting}.host.`;
    default:
      return `${printable(messageOf(cause))}. Check ${setting}.host and ${setting}.port.`;
  }
}
