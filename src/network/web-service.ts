// The `web` service: one HTTP server for plain messaging and for WebSockets, open only to the pages that are listed.

import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";
import { KIB } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import { systemCode, type WaybillError } from "../base/errors.ts";
import { answerEmpty, answerError, badRequest, errorJson, statusOf } from "../protocols/http/answers.ts";
import { HEADERS_HEADER } from "../protocols/http/headers-json.ts";
import { LEASE_HEADER } from "../protocols/http/lease.ts";
import { HttpConnection, HttpMessaging } from "../protocols/http/messaging.ts";
import { type OriginRules, refusalOfOrigin } from "../protocols/http/origins.ts";
import type { OpenMqOptions } from "../protocols/openmq/handshake.ts";
import { OpenMqService } from "../protocols/openmq/service.ts";
import { type TunnelLimits, Tunnels } from "../protocols/openmq/tunnel/tunnels.ts";
import type { ServiceContext, SocketService } from "../protocols/service.ts";
import type { Peer } from "../security/authenticator.ts";
import { hangUp } from "./hang-up.ts";
import { HttpExchange } from "./http-exchange.ts";
import { WebSocketUpgrades } from "./websocket-upgrades.ts";

const MAX_HEADER_BYTES = 64 * KIB;
const MOST_PIPELINED = 2000;
/** Open MQ's servlet is deployed under a name that begins so, such as `imqhttp`. */
const TUNNEL_PATH = /^\/imq[^/?]*\/tunnel(\?|$)/;
const PREFLIGHT = [
  ...["Access-Control-Allow-Methods", "POST"],
  ...[
    "Access-Control-Allow-Headers",
    `Authorization, Content-Type, Content-Encoding, Idempotency-Key, ${HEADERS_HEADER}`,
  ],
  ...["Access-Control-Max-Age", "600"],
];

export interface WebSettings extends OriginRules, TunnelLimits {
  readonly authentication: OpenMqOptions["authentication"];
  readonly idleTimeout: number;
  readonly maxLeases: number;
}

interface Visitor {
  readonly connection: HttpConnection;
  readonly exchanges: Set<HttpExchange>;
  /** Whether the node has stood still since it came. */
  readonly isStale: () => boolean;
}

export class WebService implements SocketService {
  readonly #context: ServiceContext;
  readonly #settings: WebSettings;
  readonly #messaging: HttpMessaging;
  readonly #upgrades: WebSocketUpgrades;
  readonly #tunnels: Tunnels;
  readonly #server: Server;
  /** Those that speak HTTP. One that becomes a WebSocket belongs to its protocol. */
  readonly #visitors = new Map<Duplex, Visitor>();
  #isStopping = false;

  constructor(context: ServiceContext, settings: WebSettings) {
    const { idleTimeout, maxLeases } = settings;
    this.#context = context;
    this.#settings = settings;
    this.#messaging = new HttpMessaging({ ...context, maxLeases });
    const openMq = new OpenMqService({
      ...context,
      authentication: settings.authentication,
      idleTimeoutMs: idleTimeout,
    });
    this.#upgrades = new WebSocketUpgrades(context, idleTimeout, openMq);
    this.#tunnels = new Tunnels(context, openMq, settings);
    const options = {
      maxHeaderSize: MAX_HEADER_BYTES,
      keepAliveTimeout: idleTimeout,
      shouldUpgradeCallback: asksForWebSocket,
    };
    this.#server = createServer(options, this.#onRequest)
      .on("checkContinue", this.#onRequest)
      .on("upgrade", this.#onUpgrade)
      .on("clientError", this.#onClientError)
      .setTimeout(idleTimeout, this.#onSilence);
  }

  acceptSocket(socket: Duplex, peer: Peer): void {
    const exchanges = new Set<HttpExchange>();
    const isStale = this.#context.stallGuard?.watch() ?? (() => false);
    this.#visitors.set(socket, { connection: new HttpConnection(peer), exchanges, isStale });
    // No message may be given to a caller that has hung up, even before its socket has closed.
    // But it may have hung up because it has its answer, which TLS reports as written only a turn later.
    socket.on("end", () => {
      for (const exchange of exchanges) if (!exchange.isWritten) exchange.end(false);
    });
    // Node's server stops listening for errors at each request for an upgrade.
    socket.on("error", () => socket.destroy());
    socket.on("close", () => {
      this.#visitors.delete(socket);
      for (const exchange of exchanges) exchange.end(false);
    });
    this.#server.emit("connection", socket);
  }

  shutDown(done: Task): void {
    this.#isStopping = true;
    this.#messaging.stop();
    const gone = this.#upgrades.services.map((service) => new Promise<void>((resolve) => service.shutDown(resolve)));
    this.#context.shard.flush(() => {
      this.#tunnels.abortAll();
      for (const socket of this.#visitors.keys()) hangUp(socket);
      void Promise.all(gone).then(done);
    });
  }

  reopen(): void {
    this.#isStopping = false;
    this.#messaging.reopen();
  }

  cutOff(): void {
    this.#isStopping = true;
    this.#messaging.stop();
    for (const service of this.#upgrades.services) service.cutOff();
    this.#tunnels.abortAll();
    for (const socket of this.#visitors.keys()) hangUp(socket);
  }

  readonly #onRequest = (request: IncomingMessage, response: ServerResponse): void => {
    const visitor = this.#visitors.get(request.socket);
    if (visitor === undefined || visitor.exchanges.size >= MOST_PIPELINED || visitor.isStale()) {
      request.socket.destroy();
      return;
    }
    const exchange = new HttpExchange(request, response, visitor.isStale);
    visitor.exchanges.add(exchange);
    response.on("finish", () => {
      visitor.exchanges.delete(exchange);
      // A write that fails also finishes.
      exchange.end(!request.socket.destroyed);
    });
    const { origin } = request.headers;
    const refusal = this.#refusalOf(request, visitor.connection.peer);
    if (refusal !== undefined) {
      answerError(exchange, refusal);
      return;
    }
    if (origin !== undefined) {
      exchange.extraHeaders.push("Access-Control-Allow-Origin", origin);
      exchange.extraHeaders.push("Access-Control-Expose-Headers", `${LEASE_HEADER}, ${HEADERS_HEADER}`);
    }
    if (origin !== undefined && exchange.method === "OPTIONS") answerEmpty(exchange, PREFLIGHT);
    else if (TUNNEL_PATH.test(exchange.target) && !this.#isStopping)
      this.#tunnels.handle(exchange, visitor.connection.peer);
    else this.#messaging.handle(visitor.connection, exchange);
  };

  readonly #onUpgrade = (request: IncomingMessage, socket: Duplex, head: Buffer): void => {
    const visitor = this.#visitors.get(socket);
    if (visitor === undefined || visitor.exchanges.size > 0 || this.#isStopping || visitor.isStale()) {
      socket.destroy();
    } else if (!asksForWebSocket(request)) {
      this.#ignoreUpgrade(request, socket, head);
    } else {
      const { peer } = visitor.connection;
      const refusal = this.#refusalOf(request, peer) ?? this.#upgrades.upgrade(request, socket, head, peer);
      if (refusal === undefined) this.#visitors.delete(socket);
      else refuse(socket, refusal);
    }
  };

  /** Java's client and `curl --http2` offer HTTP/2 on any request. Node 20, lacking the callback, stops parsing there. */
  #ignoreUpgrade({ method, url, httpVersion, rawHeaders }: IncomingMessage, socket: Duplex, head: Buffer): void {
    let text = `${method} ${url} HTTP/${httpVersion}\r\n`;
    for (let i = 0; i < rawHeaders.length; i += 2) {
      if (rawHeaders[i]!.toLowerCase() !== "upgrade") text += `${rawHeaders[i]}: ${rawHeaders[i + 1]}\r\n`;
    }
    socket.unshift(Buffer.concat([Buffer.from(`${text}\r\n`, "latin1"), head]));
    this.#server.emit("connection", socket);
  }

  readonly #onClientError = (error: Error, socket: Duplex): void => {
    const visitor = this.#visitors.get(socket);
    const code = systemCode(error) ?? "";
    if (socket.writableEnded) return;
    if (!code.startsWith("HPE_") || visitor?.exchanges.size !== 0) socket.destroy();
    else if (code === "HPE_HEADER_OVERFLOW") {
      const message = `The request's target and headers are over ${MAX_HEADER_BYTES} bytes. Put large data in the body.`;
      refuse(socket, badRequest(message), 431);
    } else refuse(socket, badRequest(`The request is not valid HTTP (${code}). Check the client's protocol and port.`));
  };

  readonly #onSilence = (socket: Duplex): void => {
    const [first] = this.#visitors.get(socket)?.exchanges ?? [];
    if (!first?.isAwaitingAnswer) socket.destroy();
  };

  #refusalOf({ headers }: IncomingMessage, peer: Peer): WaybillError | undefined {
    const refusal = refusalOfOrigin(this.#settings, headers.origin, headers.host);
    if (refusal !== undefined)
      this.#context.logger.warn(
        { event: "client.origin-refused", peer: peer.address, reason: refusal.message },
        "A page was turned away.",
      );
    return refusal;
  }
}

function asksForWebSocket({ headers }: IncomingMessage): boolean {
  return headers.upgrade?.toLowerCase() === "websocket";
}

/** For a socket that the HTTP server has given up. */
function refuse(socket: Duplex, error: WaybillError, status = statusOf(error)): void {
  const body = errorJson(error);
  const headers = `Connection: close\r\nContent-Type: application/json\r\nContent-Length: ${Buffer.byteLength(body)}`;
  socket.write(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`);
  hangUp(socket.resume());
}
