// Opens the byte stream to a broker: TCP or a WebSocket, with or without TLS.
// Invariant: under TLS nothing is written until the broker's certificate and name have been verified.

import type { IncomingMessage } from "node:http";
import { isIP, type Socket } from "node:net";
import type { ConnectionOptions } from "node:tls";
import type { Task } from "../base/clock.ts";
import { messageOf, systemCode, WaybillError } from "../base/errors.ts";
import { isLoopback } from "../base/host-and-port.ts";
import { SocketTransport } from "../base/socket-transport.ts";
import { printable } from "../base/text.ts";
import type { Endpoint, Transport } from "../base/transport.ts";
import type { BrokerUrl } from "./broker-url.ts";
import type { ConnectSettings } from "./options.ts";

export type Stream = Transport & { start(endpoint: Endpoint): void };

export interface Caller {
  /** `isPrivate` is true under TLS and on loopback, where nobody else can read what is sent. */
  onConnected(stream: Stream, isPrivate: boolean): void;
  /** The socket failed, before or after `onConnected`. */
  onBroken(cause: Error): void;
}

export type TlsSettings = Pick<ConnectSettings, "ca" | "cert" | "key" | "passphrase">;

/** Resolves, before anything is connected, with the way to hang up. */
export async function dial(url: BrokerUrl, settings: TlsSettings, caller: Caller): Promise<Task> {
  const { host, port } = url;
  const tls = url.secure ? await tlsOptionsOf(host, settings) : undefined;
  const connected = (stream: Stream, socket: Socket): void =>
    caller.onConnected(stream, url.secure || isLoopback(socket.remoteAddress ?? ""));
  const broken = (cause: Error): void => caller.onBroken(cause);

  if (url.webSocket) {
    const [{ WebSocket }, { WebSocketTransport }] = await Promise.all([
      import("ws"),
      import("../base/websocket-transport.ts"),
    ]);
    const webSocket = new WebSocket(url.href, "amqp", { ...(tls as object), perMessageDeflate: false });
    webSocket.on("error", broken).once("upgrade", ({ socket }: IncomingMessage) => {
      webSocket.once("open", () => connected(new WebSocketTransport(webSocket, socket), socket));
    });
    return () => webSocket.terminate();
  }
  const transport = new SocketTransport(tls && (await import("node:tls")).connect({ ...tls, host, port }));
  const { socket } = transport;
  socket.on("error", broken).once(tls ? "secureConnect" : "connect", () => connected(transport, socket));
  if (tls === undefined) socket.connect({ host, port });
  return () => socket.destroy();
}

async function tlsOptionsOf(host: string, { ca, cert, key, passphrase }: TlsSettings): Promise<ConnectionOptions> {
  const { createSecureContext } = await import("node:tls");
  try {
    const secureContext = createSecureContext({ ca, cert, key: key ?? cert, passphrase });
    // Said outright, since NODE_TLS_REJECT_UNAUTHORIZED would otherwise turn it off.
    return { secureContext, rejectUnauthorized: true, ...(isIP(host) === 0 && { servername: host }) };
  } catch (cause) {
    const problem = `The client's certificate cannot be used: ${printable(messageOf(cause))}.`;
    throw new WaybillError("CERTIFICATE_INVALID", `${problem} Check cert, key and passphrase.`, { cause });
  }
}

const REMEDIES: readonly (readonly [codes: RegExp, remedy: string])[] = [
  [/ALTNAME/, "Connect by a name that the broker's certificate lists, or give it a new one."],
  [/^CERT_(HAS_EXPIRED|NOT_YET)/, "Renew the broker's certificate, or check this machine's clock."],
  [/ALERT.*(CERTIFICATE|UNKNOWN_CA)/, "Give cert and key of a certificate that the broker trusts."],
  [/CERT|UNABLE_TO_VERIFY/, "Give the broker's certificate, or its authority's, as ca."],
  [/^ERR_SSL_|^EPROTO$/, "Check that this port speaks TLS."],
  [/^HPE_/, "Check that this port serves WebSockets."],
];

/** Why a stream ended, and what to do about it. */
export function explain(cause: Error | undefined, { secure }: BrokerUrl, wasOpen: boolean): string {
  // A host with several addresses fails once for each.
  const first: (Error & { reason?: string }) | undefined = cause instanceof AggregateError ? cause.errors[0] : cause;
  const code = first === undefined ? "ECONNRESET" : (systemCode(first) ?? "");
  const turnedAway = !wasOpen && (code === "ECONNRESET" || code === "EPIPE");
  const guess = secure ? "whether it wants a client's cert and key" : "whether that port needs amqps:// or wss://";
  const remedy = turnedAway
    ? `See the broker's log, and check ${guess}.`
    : REMEDIES.find(([codes]) => codes.test(code))?.[1];
  const problem = (first?.reason ?? first?.message ?? "it was closed").trim();
  return `${printable(problem)}. ${remedy ?? "Check that a broker runs there."}`;
}
