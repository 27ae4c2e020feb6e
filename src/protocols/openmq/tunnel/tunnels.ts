// Serves the URL of Open MQ's HTTP tunnel, for which its own broker needs a servlet.

import { KIB } from "../../../base/bytes.ts";
import { WaybillError } from "../../../base/errors.ts";
import type { Peer } from "../../../security/authenticator.ts";
import { isSameSecret } from "../../../security/verifier.ts";
import { answerError, badRequest } from "../../http/answers.ts";
import type { Exchange } from "../../http/exchange.ts";
import type { ServiceContext, StreamService } from "../../service.ts";
import { type Frame, FrameType, frameBytes, readFrame } from "./frames.ts";
import { answerFrames, Tunnel } from "./tunnel.ts";

const LARGEST_FRAME_BYTES = 64 * KIB;

export interface TunnelLimits {
  readonly maxConnections: number;
  readonly maxAwaitingLogin: number;
}

interface Entry {
  readonly tunnel: Tunnel;
  readonly serverName: string;
  readonly opener: Peer;
  /** The client chose the server name, so it is no secret. */
  readonly isTiedToHost: boolean;
}

export class Tunnels {
  readonly #context: ServiceContext;
  readonly #service: StreamService;
  readonly #limits: TunnelLimits;
  readonly #byId = new Map<number, Entry>();
  /** Oldest first, with the connections that carry their requests. */
  readonly #awaitingLogin = new Map<Tunnel, Set<Peer>>();

  constructor(context: ServiceContext, service: StreamService, limits: TunnelLimits) {
    this.#context = context;
    this.#service = service;
    this.#limits = limits;
  }

  handle(exchange: Exchange, peer: Peer): void {
    const query = new URLSearchParams(exchange.target.slice(exchange.target.indexOf("?") + 1));
    const type = query.get("Type");
    const serverName = query.get("ServerName") ?? undefined;
    if (type === "pull") {
      this.#find(exchange, peer, Number(query.get("ConnId")), serverName)?.pull(exchange);
    } else if (type === "connect" && exchange.method === "POST") {
      readOneFrame(exchange, () => this.#open(exchange, peer, serverName));
    } else if (type === "push" && exchange.method === "POST") {
      readOneFrame(exchange, (frame) => {
        const tunnel = this.#find(exchange, peer, frame.tunnelId, serverName);
        if (tunnel === undefined) return;
        tunnel.push(frame);
        answerFrames(exchange, [frameBytes({ type: FrameType.nothing, tunnelId: frame.tunnelId })]);
      });
    } else answerError(exchange, badRequest("This is Open MQ's HTTP tunnel. Give its URL to that client."));
  }

  abortAll(): void {
    for (const { tunnel } of this.#byId.values()) tunnel.abort();
  }

  #open(exchange: Exchange, opener: Peer, givenName: string | undefined): void {
    const { clock, uniqueName, handshakeTimeoutMs } = this.#context;
    if (this.#awaitingLogin.size >= this.#limits.maxAwaitingLogin) this.#awaitingLogin.keys().next().value!.abort();
    if (this.#byId.size >= this.#limits.maxConnections) {
      answerError(exchange, new WaybillError("LIMIT_EXCEEDED", "There are too many tunnels. Raise maxConnections."));
      return;
    }
    let tunnelId: number;
    do tunnelId = Number.parseInt(uniqueName().slice(0, 8), 16) >>> 1;
    while (tunnelId === 0 || this.#byId.has(tunnelId));
    const timer = clock.after(handshakeTimeoutMs, () => tunnel.abort());
    const stopWaiting = (): void => {
      timer.cancel();
      this.#awaitingLogin.delete(tunnel);
    };
    const tunnel = new Tunnel(tunnelId, clock, () => {
      stopWaiting();
      this.#byId.delete(tunnelId);
    });
    const onLoggedIn = (): void => {
      for (const carrier of this.#awaitingLogin.get(tunnel) ?? []) carrier.onLoggedIn();
      stopWaiting();
    };
    // The id has only 31 bits, but the client repeats this name in every request too.
    const serverName = givenName ?? uniqueName();
    this.#byId.set(tunnelId, { tunnel, serverName, opener, isTiedToHost: givenName !== undefined });
    this.#awaitingLogin.set(tunnel, new Set([opener]));
    tunnel.endpoint = this.#service.accept(tunnel, { ...opener, onLoggedIn });
    answerFrames(exchange, [
      frameBytes({ type: FrameType.open, tunnelId, body: Buffer.from(`ServerName=${serverName}`) }),
    ]);
  }

  /** Answers the request itself if there is no such tunnel for this peer. */
  #find(exchange: Exchange, peer: Peer, tunnelId: number, serverName = ""): Tunnel | undefined {
    const entry = this.#byId.get(tunnelId);
    if (entry === undefined || !isSameSecret(entry.serverName, serverName) || !isAlike(entry, peer)) {
      answerFrames(exchange, [frameBytes({ type: FrameType.abort, tunnelId: tunnelId | 0 })]);
      return undefined;
    }
    const carriers = this.#awaitingLogin.get(entry.tunnel);
    if (carriers === undefined) peer.onLoggedIn();
    else carriers.add(peer);
    return entry.tunnel;
  }
}

/** Whatever the login relied on must hold for every request. */
function isAlike({ opener, isTiedToHost }: Entry, peer: Peer): boolean {
  const isSameKind = peer.loopback === opener.loopback && peer.certificateName === opener.certificateName;
  return isSameKind && (!isTiedToHost || peer.host === opener.host);
}

function readOneFrame(exchange: Exchange, onFrame: (frame: Required<Frame>) => void): void {
  const parts: Buffer[] = [];
  let size = 0;
  const onBytes = (bytes: Buffer): void => {
    size += bytes.length;
    if (size > LARGEST_FRAME_BYTES) exchange.abort();
    else parts.push(Buffer.from(bytes));
  };
  exchange.readBody(onBytes, () => {
    const frame = readFrame(Buffer.concat(parts));
    if (frame === undefined) answerError(exchange, badRequest("The body is not one tunnel frame. Check the client."));
    else onFrame(frame);
  });
}
