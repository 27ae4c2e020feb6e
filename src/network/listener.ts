// Listens on one service's port, and hands each connection to its protocol.

import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { messageOf, systemCode, WaybillError } from "../base/errors.ts";
import { hostAndPort, isLoopback } from "../base/host-and-port.ts";
import type { Logger } from "../base/logger.ts";
import { SocketTransport } from "../base/socket-transport.ts";
import { printable } from "../base/text.ts";
import type { ProtocolService } from "../protocols/service.ts";
import type { Peer } from "../security/authenticator.ts";
import type { TlsAcceptor } from "./tls-acceptor.ts";
import { type Visitor, WaitingRoom, type WaitingRoomOptions } from "./waiting-room.ts";

/** Finds a peer that vanished before it agreed on heartbeats. */
const KEEP_ALIVE_MS = 60_000;
const MOST_WARNINGS_PER_SECOND = 10;

export interface ListenerOptions extends WaitingRoomOptions {
  readonly name: string;
  readonly host: string;
  readonly port: number;
  readonly maxConnections: number;
  readonly backlog: number;
  readonly logger: Logger;
  readonly service: ProtocolService;
  readonly acceptor: TlsAcceptor | undefined;
}

class Visit implements Peer, Visitor {
  readonly host: string;
  readonly address: string;
  readonly loopback: boolean;
  tls = false;
  certificateName: string | undefined;
  socket: Socket;
  readonly #waiting: WaitingRoom;

  constructor(socket: Socket, waiting: WaitingRoom) {
    this.host = socket.remoteAddress!;
    this.address = hostAndPort(this.host, socket.remotePort!);
    this.loopback = isLoopback(this.host);
    this.socket = socket;
    this.#waiting = waiting;
  }

  onLoggedIn(): void {
    this.#waiting.leave(this);
  }

  turnAway(): void {
    this.socket.destroy();
  }
}

export class Listener {
  /** Who gets the next connection. */
  service: ProtocolService;
  maxConnections: number;
  /** An operator may have it refuse new connections. */
  isAccepting = true;
  readonly #options: ListenerOptions;
  #server!: Server;
  readonly #waiting: WaitingRoom;
  readonly #visits = new Set<Visit>();
  #onAllClosed = (): void => {};
  #warnings = { second: 0, count: 0 };

  static async open(options: ListenerOptions): Promise<Listener> {
    const listener = new Listener(options);
    listener.#server = await listener.#listen(options.port);
    return listener;
  }

  private constructor(options: ListenerOptions) {
    this.#options = options;
    this.service = options.service;
    this.maxConnections = options.maxConnections;
    this.#waiting = new WaitingRoom(options, this.#warn);
  }

  get connections(): number {
    return this.#visits.size;
  }

  /** The address may stand for all. */
  get bound(): AddressInfo {
    return this.#server.address() as AddressInfo;
  }

  /** Those who are connected stay. After a failure it listens where it did. */
  async moveTo(port: number): Promise<void> {
    if (port === this.bound.port) return;
    const server = await this.#listen(port);
    // It may have been closed meanwhile.
    if (!this.#server.listening) return void server.close();
    this.#server.close();
    this.#server = server;
  }

  /** Stops accepting at once, and resolves when the last connection has closed. */
  async close(): Promise<void> {
    // No protocol knows yet of those in the TLS handshake.
    if (this.#options.acceptor !== undefined) for (const visit of this.#visits) if (!visit.tls) visit.turnAway();
    await once(this.#server.close(), "close");
    if (this.#visits.size === 0) return;
    await new Promise<void>((resolve) => {
      this.#onAllClosed = resolve;
    });
  }

  /** Ends every connection without a word. */
  dropAll(): void {
    for (const visit of this.#visits) visit.turnAway();
  }

  async #listen(port: number): Promise<Server> {
    const { name: service, host, backlog, key, logger } = this.#options;
    const socketOptions = { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS };
    const server = createServer({ ...socketOptions, pauseOnConnect: true }, (socket) => this.#onConnection(socket));
    try {
      await once(server.listen({ host, port, backlog }), "listening");
    } catch (cause) {
      const message = `Cannot listen on ${printable(hostAndPort(host, port))}: ${explain(cause, key)}`;
      throw new WaybillError("LISTEN_FAILED", message, { cause });
    }
    return server.on("error", (error) =>
      logger.error(
        { event: "service.accept-failed", service, reason: error.message },
        "A connection could not be accepted.",
      ),
    );
  }

  #onConnection(socket: Socket): void {
    const { acceptor, key } = this.#options;
    const { maxConnections } = this;
    if (!this.isAccepting) {
      this.#warn(
        { event: "client.turned-away" },
        "A client was turned away, since an operator has paused or quiesced the service.",
      );
      socket.destroy();
      return;
    }
    if (socket.remoteAddress === undefined || (this.#visits.size >= maxConnections && !this.#waiting.dropLoiterer())) {
      const advice = `Raise ${key}.maxConnections.`;
      if (socket.remoteAddress !== undefined)
        this.#warn({ event: "client.turned-away", maxConnections }, `A client was turned away. ${advice}`);
      socket.destroy();
      return;
    }
    const visit = new Visit(socket, this.#waiting);
    this.#waiting.enter(visit);
    if (acceptor === undefined) this.#handOver(visit);
    else this.#secure(visit, acceptor);
    this.#count(visit, visit.socket);
  }

  #secure(visit: Visit, acceptor: TlsAcceptor): void {
    acceptor.accept(visit.socket, {
      onSecure: (socket, certificateName) => {
        visit.socket = socket;
        visit.tls = true;
        visit.certificateName = certificateName;
        this.#handOver(visit);
      },
      onFailure: (reason) =>
        this.#warn({ event: "client.turned-away", peer: visit.address, reason }, "A client was turned away."),
    });
  }

  #handOver(visit: Visit): void {
    const { service } = this;
    visit.socket.allowHalfOpen = true;
    if ("accept" in service) {
      const transport = visit.tls ? new SocketTransport(visit.socket) : SocketTransport.adopt(visit.socket);
      visit.socket = transport.socket;
      transport.start(service.accept(transport, visit));
    } else {
      service.acceptSocket(visit.socket, visit);
      visit.socket.resume();
    }
  }

  #count(visit: Visit, socket: Socket): void {
    this.#visits.add(visit);
    socket.on("close", () => {
      this.#waiting.leave(visit);
      this.#visits.delete(visit);
      if (this.#visits.size === 0) this.#onAllClosed();
    });
  }

  /** A flood of connections must not become a flood of writes to the log. */
  readonly #warn: Logger["warn"] = (fields, message) => {
    const second = Math.floor(performance.now() / 1000);
    if (second !== this.#warnings.second) this.#warnings = { second, count: 0 };
    if (this.#warnings.count++ >= MOST_WARNINGS_PER_SECOND) return;
    this.#options.logger.warn({ service: this.#options.name, ...fields }, message);
  };
}

function explain(cause: unknown, key: string): string {
  const another = key.startsWith("services.") ? `with --set ${key}.port=PORT` : `as ${key}.port`;
  switch (systemCode(cause)) {
    case "EADDRINUSE":
      return `the port is in use. Stop the program that has it, or choose another ${another}. A second broker on this machine can take --random-ports.`;
    case "EACCES":
      return `this user may not use that port. Choose one above 1023 ${another}.`;
    case "EADDRNOTAVAIL":
    case "ENOTFOUND":
    case "EAI_AGAIN":
      return `that is not an address of this machine. Correct ${key}.host.`;
    default:
      return `${printable(messageOf(cause))}. Check ${key}.host and ${key}.port.`;
  }
}
