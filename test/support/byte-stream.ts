// A connection to a port on loopback, as bytes in and out, whether it is plain, TLS or a WebSocket.

import { once } from "node:events";
import { connect } from "node:net";
import { type ConnectionOptions, connect as connectTls } from "node:tls";
import { WebSocket } from "ws";

export interface Route {
  readonly port: number;
  /** Another address of loopback, to stand for another host. */
  readonly from?: string | undefined;
  readonly tls?: ConnectionOptions | undefined;
  /** The subprotocol, or [] for none. */
  readonly webSocket?: string | [] | undefined;
  readonly path?: string | undefined;
}

export interface ByteStream {
  readonly isOpen: boolean;
  write(bytes: Buffer): void;
  destroy(): void;
}

export async function openStream(
  { port, from, tls, webSocket, path = "" }: Route,
  onData: (bytes: Buffer) => void,
  onClose = (): void => {},
): Promise<ByteStream> {
  const address = { host: "127.0.0.1", port, localAddress: from };
  const socket = tls ? connectTls({ ...address, ...tls }) : connect(address);
  const carrier =
    webSocket && new WebSocket(`ws://127.0.0.1:${port}${path}`, webSocket, { createConnection: () => socket });
  const stream = {
    isOpen: true,
    write: (bytes: Buffer) => void (carrier ? carrier.send(bytes) : socket.write(bytes)),
    destroy: () => void socket.destroy(),
  };
  const source = carrier || socket;
  source.on(carrier ? "message" : "data", onData).on("error", () => {});
  source.on("close", () => {
    stream.isOpen = false;
    onClose();
  });
  await once(source, carrier ? "open" : tls ? "secureConnect" : "connect");
  socket.setNoDelay(true);
  return stream;
}
