// The cluster service's real sockets. Beyond loopback they are under TLS, with the cluster's secret as a pre-shared
// key: each end proves itself by that, so there are no certificates to make, trust or renew.

import { createHmac } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { connect, createServer as createTlsServer } from "node:tls";
import { messageOf, WaybillError } from "../../base/errors.ts";
import { hostAndPort, isLoopback } from "../../base/host-and-port.ts";
import { SocketTransport } from "../../base/socket-transport.ts";
import type { Endpoint, Transport } from "../../base/transport.ts";
import type { LinkAddress } from "../node/view.ts";
import type { Network } from "./mesh.ts";
import { SILENCE_MS } from "./wire/pipe.ts";

/** Far more than a cluster has nodes. Whatever does not log in is gone within seconds. */
const MOST_CONNECTIONS = 512;
const TLS = { minVersion: "TLSv1.3", ciphers: "TLS_AES_128_GCM_SHA256" } as const;
const KEY_NAME = "waybill-cluster";

function keyOf(secret: string): Buffer {
  return createHmac("sha256", secret).update("tls").digest();
}

export class LinkSockets implements Network {
  address!: LinkAddress;
  readonly #server = createServer({ pauseOnConnect: true, allowHalfOpen: true });
  readonly #sockets = new Set<Socket>();
  #serve: (socket: Socket) => void = (socket) => socket.destroy();

  /** `advertised` may leave out the port, to mean the one that it listens on. */
  static async listen(
    host: string,
    port: number,
    advertised: { host: string; port: number | undefined },
  ): Promise<LinkSockets> {
    const sockets = new LinkSockets();
    const server = sockets.#server;
    server.on("connection", (socket) =>
      sockets.#sockets.size < MOST_CONNECTIONS ? sockets.#serve(socket) : socket.destroy(),
    );
    try {
      await once(server.listen(port, host), "listening");
    } catch (error) {
      const message = `The cluster service cannot listen on ${hostAndPort(host, port)}: ${messageOf(error)}. Set cluster.host and cluster.port.`;
      throw new WaybillError("LISTEN_FAILED", message, { cause: error });
    }
    // A failed accept is the other node's to try again.
    server.on("error", () => {});
    const bound = server.address() as AddressInfo;
    const isPlain = isLoopback(bound.address) && isLoopback(advertised.host);
    sockets.address = { host: advertised.host, port: advertised.port ?? bound.port, tls: !isPlain };
    return sockets;
  }

  serve(secret: string, accept: (transport: Transport) => Endpoint): void {
    if (!this.address.tls) {
      this.#serve = (socket) => this.#start(SocketTransport.adopt(socket), accept);
      return;
    }
    const secure = createTlsServer({ ...TLS, handshakeTimeout: SILENCE_MS, pskCallback: () => keyOf(secret) });
    secure.on("secureConnection", (socket) => this.#start(new SocketTransport(socket), accept));
    secure.on("tlsClientError", (_error, socket) => socket.destroy());
    this.#serve = (socket) => secure.emit("connection", this.#track(socket));
  }

  dial({ host, port, tls }: LinkAddress, secret: string, open: (transport: Transport) => Endpoint): void {
    const pskCallback = () => ({ identity: KEY_NAME, psk: keyOf(secret) });
    // No authority is trusted, so a peer that shows a certificate in place of the key is refused.
    const options = { ...TLS, host, port, pskCallback, ca: [], checkServerIdentity: () => undefined };
    const transport = new SocketTransport(tls ? connect(options) : {});
    if (!tls) transport.socket.connect(port, host);
    this.#start(transport, open);
  }

  stop(): void {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #start(transport: SocketTransport, open: (transport: Transport) => Endpoint): void {
    this.#track(transport.socket);
    transport.start(open(transport));
  }

  #track(socket: Socket): Socket {
    this.#sockets.add(socket);
    return socket.once("close", () => this.#sockets.delete(socket));
  }
}
