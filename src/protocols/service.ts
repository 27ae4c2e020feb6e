// What a protocol is given to serve the clients of one named service, and what it offers in return.

import type { Duplex } from "node:stream";
import type { Connection } from "../amqp/connection.ts";
import type { Open } from "../amqp/performatives.ts";
import type { Receiver } from "../amqp/receiver.ts";
import type { Sender } from "../amqp/sender.ts";
import type { Task } from "../base/clock.ts";
import type { Endpoint, Transport } from "../base/transport.ts";
import type { Identity, Peer } from "../security/authenticator.ts";
import type { SessionOptions } from "../session/session.ts";
import type { ServiceCounts } from "./counts.ts";

export interface ObjectRequest {
  readonly name: string;
  /** How many foreign servers have passed the question on. */
  readonly hops: number;
  readonly user: Identity;
  /** Under TLS or on loopback. */
  readonly isPrivate: boolean;
}

/** A broker that forwards to this one, and takes replies and reports back over the same connection. */
export interface Visit {
  /** What this broker knows it by. */
  readonly id: string;
  /** Returns false unless the link is for what comes back. */
  onLink(link: Sender | Receiver): boolean;
  close(): void;
}

export interface Visits {
  /** Undefined for an ordinary client. */
  receive(user: string, peer: string, remote: Open, connection: Connection): Visit | undefined;
}

export interface ListeningService {
  readonly name: string;
  readonly protocol: string;
  readonly tls: boolean;
  readonly advertisedHost?: string | undefined;
  /** As clients are told it. */
  readonly port: number;
}

/** Keeps a node that has stood still from reading or writing on the connections that it had before. */
interface StallGuard {
  guard(transport: Transport, open: (guarded: Transport) => Endpoint): Endpoint;
  /** For a connection that has no transport. What it returns tells whether that must be dropped. */
  watch(): () => boolean;
}

/** Pass it whole to `Session.open`. */
export interface ServiceContext extends SessionOptions {
  readonly wire: ServiceCounts;
  readonly visits?: Visits | undefined;
  /** Names this run of the broker. */
  readonly containerId: string;
  readonly version: string;
  /** As clients are told them, by the scheme of their URLs. */
  readonly adminPorts: ReadonlyMap<"http" | "https", number>;
  /** Where the other nodes of a cluster offer this service. */
  otherUrls(): readonly string[];
  /** On a node of a cluster, whatever carries deliveries goes through this. */
  readonly stallGuard?: StallGuard | undefined;
  /** All the services of this broker that are open. */
  readonly listening: readonly ListeningService[];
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
