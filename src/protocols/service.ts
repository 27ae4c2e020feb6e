// What a protocol is given to serve the clients of one named service, and what it offers in return.

import type { Duplex } from "node:stream";
import type { Clock, Task } from "../base/clock.ts";
import type { Logger } from "../base/logger.ts";
import type { Endpoint, Transport, WireCounts } from "../base/transport.ts";
import type { Identity, Peer } from "../security/authenticator.ts";
import type { Gate } from "../security/gate.ts";
import type { SessionOptions } from "../session/session.ts";

export interface ObjectRequest {
  readonly name: string;
  /** How many foreign servers have passed the question on. */
  readonly hops: number;
  readonly user: Identity;
  /** Under TLS or on loopback. */
  readonly isPrivate: boolean;
}

/** Pass it whole to `Session.open`. */
export interface ServiceContext extends SessionOptions {
  readonly clock: Clock;
  readonly logger: Logger;
  readonly gate: Gate;
  readonly wire: WireCounts;
  /** Names this run of the broker. */
  readonly containerId: string;
  readonly version: string;
  /** As clients are told them, by the scheme of their URLs. */
  readonly adminPorts: ReadonlyMap<"http" | "https", number>;
  /** Where the other nodes of a cluster offer this service. */
  otherUrls(): readonly string[];
  /** The listener ends a connection that has not passed the gate in this time. */
  readonly handshakeTimeoutMs: number;
  /** Resolves to an administered object as JSON, or rejects with a WaybillError. */
  lookUpObject(request: ObjectRequest): Promise<string>;
}

interface Stoppable {
  /** Answers what each client has sent, sends it away, and calls back when all are gone. */
  shutDown(done: Task): void;
  /** Sends every client away at once, for when the store cannot answer. */
  cutOff(): void;
  /** For a service that either of those closes to new clients, when a node of a cluster serves again. */
  reopen?(): void;
}

/** A protocol engine that is handed bytes. */
export interface StreamService extends Stoppable {
  accept(transport: Transport, peer: Peer): Endpoint;
}

/** One that needs the socket itself, plain or TLS, as Node's HTTP server does. It closes the socket too. */
export interface SocketService extends Stoppable {
  acceptSocket(socket: Duplex, peer: Peer): void;
}

export type ProtocolService = StreamService | SocketService;
