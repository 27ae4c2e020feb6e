// Takes the connections of one service through the TLS handshake.

import type { Socket } from "node:net";
import { Server, type TLSSocket } from "node:tls";
import { Fifo } from "../base/fifo.ts";
import type { Certificates } from "./certificates.ts";

export interface TlsOutcome {
  onSecure(socket: Socket, certificateName: string | undefined): void;
  onFailure(reason: string): void;
}

export interface TlsOptions {
  readonly clientCertificates?: "ignore" | "accept" | "require";
}

/** Each takes the event loop for a millisecond or two, so a crowd that arrives together would hold up deliveries. */
const HANDSHAKES_PER_TURN = 2;

const EXPLANATIONS: Readonly<Record<string, string>> = {
  ERR_SSL_WRONG_VERSION_NUMBER: "the client did not begin TLS. Use a scheme that ends in s, such as amqps://",
  ERR_SSL_HTTP_REQUEST: "the client did not begin TLS. Use https://",
  ERR_SSL_TLSV1_ALERT_UNKNOWN_CA: "the client does not trust the broker's certificate. Give it a copy",
};

export class TlsAcceptor {
  readonly #server: Server;
  readonly #required: boolean;
  /** By both ends' addresses, which is all that ties a TLS socket to the plain one under it. */
  readonly #shaking = new Map<string, TlsOutcome>();
  /** Those that have spoken, and wait for their handshake to begin. */
  readonly #waiting = new Fifo<Socket>();

  constructor(certificates: Certificates, { clientCertificates }: TlsOptions) {
    this.#required = clientCertificates === "require";
    // Without authorities of its own, Node would trust every public one.
    const requestCert = clientCertificates !== "ignore" && certificates.current.ca !== undefined;
    // The listener has the deadline, and `#onSecure` does the rejecting so that the log can say why.
    const policy = { requestCert, rejectUnauthorized: false, handshakeTimeout: 2 ** 31 - 1 };
    this.#server = new Server({ ...certificates.current, ...policy }, (socket) => this.#onSecure(socket));
    this.#server.on("tlsClientError", (error: Error & { code?: string; reason?: string }, socket) => {
      const reason = EXPLANATIONS[error.code ?? ""] ?? error.reason;
      if (reason !== undefined) this.#shaking.get(endsOf(socket))?.onFailure(`TLS failed: ${reason}.`);
      socket.destroy();
    });
    certificates.onRenewed.push(() => this.#server.setSecureContext(certificates.current));
  }

  accept(socket: Socket, outcome: TlsOutcome): void {
    const ends = endsOf(socket);
    this.#shaking.set(ends, outcome);
    socket.on("close", () => this.#shaking.get(ends) === outcome && this.#shaking.delete(ends));
    socket.on("error", ignore).once("readable", () => {
      this.#waiting.push(socket);
      if (this.#waiting.size === 1) setImmediate(this.#beginSome);
    });
  }

  readonly #beginSome = (): void => {
    for (let left = Math.min(HANDSHAKES_PER_TURN, this.#waiting.size); left > 0; left--) {
      const socket = this.#waiting.shift()!;
      if (socket.destroyed || socket.readableLength === 0) socket.destroy();
      else this.#server.emit("connection", socket);
    }
    if (this.#waiting.size > 0) setImmediate(this.#beginSome);
  };

  #onSecure(socket: TLSSocket): void {
    const outcome = this.#shaking.get(endsOf(socket));
    this.#shaking.delete(endsOf(socket));
    // A resumed session counts as authorized even if it never had a certificate.
    const subject = socket.authorized ? socket.getPeerCertificate().subject : undefined;
    if (outcome !== undefined && (subject !== undefined || !this.#required)) {
      outcome.onSecure(socket, typeof subject?.CN === "string" ? subject.CN : undefined);
      return;
    }
    outcome?.onFailure(`The client has no certificate from tls.clientAuthority (${socket.authorizationError}).`);
    socket.destroy();
  }
}

function endsOf({ remoteAddress, remotePort, localAddress }: Socket): string {
  return `${remoteAddress} ${remotePort} ${localAddress}`;
}

function ignore(): void {}
