// The `admin` service: an HTTP server for management's routes, on the sockets that a listener hands it.

import { createServer, type Server } from "node:http";
import type { Duplex } from "node:stream";
import { getRequestListener } from "@hono/node-server";
import type { Task } from "../base/clock.ts";
import type { AdminApp } from "../management/http/exchange.ts";
import type { SocketService } from "../protocols/service.ts";
import type { Peer } from "../security/authenticator.ts";
import { hangUp } from "./hang-up.ts";

/** A connection is ended after this much silence, unless it is waiting for an answer. */
const IDLE_MS = 60_000;

export class AdminService implements SocketService {
  readonly #server: Server;
  readonly #peers = new Map<Duplex, Peer>();

  constructor(app: AdminApp) {
    const listener = getRequestListener(
      (request, { incoming, outgoing }) => app.fetch(request, { peer: this.#peers.get(incoming.socket), outgoing }),
      // The program that embeds a broker keeps its own Request and Response.
      { overrideGlobalObjects: false },
    );
    this.#server = createServer({ keepAliveTimeout: IDLE_MS }, listener);
  }

  acceptSocket(socket: Duplex, peer: Peer): void {
    this.#peers.set(socket, peer);
    socket.on("close", () => this.#peers.delete(socket));
    this.#server.emit("connection", socket);
  }

  shutDown(done: Task): void {
    this.cutOff();
    done();
  }

  cutOff(): void {
    for (const socket of this.#peers.keys()) hangUp(socket);
  }
}
