// What comes before `open`: the protocol headers and SASL, for the end that listens and the end that dials.

import type { Task } from "../base/clock.ts";
import { quote } from "../base/text.ts";
import type { Composite } from "./composite.ts";
import { Condition, ProtocolError } from "./conditions.ts";
import { Descriptor } from "./descriptors.ts";
import { framingError } from "./frame-input.ts";
import { SaslCode, saslChallenge, saslInit, saslMechanisms, saslOutcome, saslResponse } from "./performatives.ts";
import type { Reader } from "./reader.ts";
import { type ClientMechanism, type Credentials, chooseMechanism, refusal } from "./sasl-client.ts";

export type { Credentials };

export const AMQP_HEADER = Buffer.from("AMQP\x00\x01\x00\x00", "latin1");
export const SASL_HEADER = Buffer.from("AMQP\x03\x01\x00\x00", "latin1");

/** What a handshake needs of its connection. */
export interface HandshakeWire {
  sendHeader(header: Buffer): void;
  sendSasl<T>(body: Composite<T>, fields: Omit<T, "kind">): void;
  expectHeader(): void;
  /** Reads no frames until the returned function is called. */
  hold(): Task;
  /** AMQP frames follow. */
  finishHandshake(): void;
  fail(error: ProtocolError): void;
}

export interface Handshake {
  start(wire: HandshakeWire): void;
  onProtocolHeader(header: Buffer): void;
  onFrame(reader: Reader): void;
}

export type SaslStep = { challenge: Uint8Array } | { code: number; reason?: string; additionalData?: Uint8Array };

/** One login attempt. It is given each of the client's responses, and must not reject. */
export type SaslExchange = (response: Uint8Array | undefined) => Promise<SaslStep>;

export interface SaslServer {
  mechanisms(): ReadonlyMap<string, SaslExchange>;
  /** Whether a client that skips SASL may go on. */
  admitWithoutSasl(): boolean;
}

export class ServerHandshake implements Handshake {
  readonly #sasl: SaslServer;
  #wire!: HandshakeWire;
  #offered: ReadonlyMap<string, SaslExchange> | undefined;
  #exchange: SaslExchange | undefined;
  #loggedIn = false;

  constructor(sasl: SaslServer) {
    this.#sasl = sasl;
  }

  start(wire: HandshakeWire): void {
    this.#wire = wire;
  }

  onProtocolHeader(header: Buffer): void {
    if (header.equals(AMQP_HEADER) && (this.#loggedIn || this.#sasl.admitWithoutSasl())) {
      this.#wire.sendHeader(AMQP_HEADER);
      this.#wire.finishHandshake();
      return;
    }
    this.#wire.sendHeader(this.#loggedIn ? AMQP_HEADER : SASL_HEADER);
    if (header.equals(AMQP_HEADER)) throw refusal("The client did not log in. Give it a user name and password.");
    if (this.#loggedIn || !header.equals(SASL_HEADER)) throw wrongProtocol(header);
    this.#offered = this.#sasl.mechanisms();
    this.#wire.sendSasl(saslMechanisms, { mechanisms: [...this.#offered.keys()] });
  }

  onFrame(reader: Reader): void {
    if (this.#exchange !== undefined) {
      this.#step(this.#exchange, saslResponse.read(reader).response);
      return;
    }
    const { mechanism, response } = saslInit.read(reader);
    const reason = `The SASL mechanism ${quote(mechanism)} is not on offer. Use one that the broker lists.`;
    this.#exchange = this.#offered?.get(mechanism) ?? (async () => ({ code: SaslCode.auth, reason }));
    this.#offered = undefined;
    this.#step(this.#exchange, response);
  }

  #step(exchange: SaslExchange, response: Uint8Array | undefined): void {
    const release = this.#wire.hold();
    void exchange(response).then((step) => {
      if ("challenge" in step) {
        this.#wire.sendSasl(saslChallenge, step);
      } else {
        this.#wire.sendSasl(saslOutcome, step);
        this.#loggedIn = step.code === SaslCode.ok;
        if (this.#loggedIn) this.#wire.expectHeader();
        else this.#wire.fail(refusal(step.reason ?? "The login was refused."));
      }
      release();
    });
  }
}

/** Logs in with its password, or else with its certificate, or else anonymously. */
export class ClientHandshake implements Handshake {
  readonly #credentials: Credentials;
  #wire!: HandshakeWire;
  #mechanism: ClientMechanism | undefined;
  #loggedIn = false;

  constructor(credentials: Credentials) {
    this.#credentials = credentials;
  }

  start(wire: HandshakeWire): void {
    this.#wire = wire;
    wire.sendHeader(SASL_HEADER);
  }

  onProtocolHeader(header: Buffer): void {
    if (!header.equals(this.#loggedIn ? AMQP_HEADER : SASL_HEADER)) throw wrongProtocol(header);
    if (this.#loggedIn) this.#wire.finishHandshake();
  }

  onFrame(reader: Reader): void {
    const descriptor = reader.descriptor();
    const mechanism = this.#mechanism;
    if (descriptor === Descriptor["sasl-mechanisms"] && mechanism === undefined) {
      this.#mechanism = chooseMechanism(this.#credentials, saslMechanisms.readFields(reader).mechanisms);
      this.#wire.sendSasl(saslInit, { mechanism: this.#mechanism.name, response: this.#mechanism.firstResponse });
    } else if (descriptor === Descriptor["sasl-challenge"] && mechanism?.respond !== undefined) {
      void mechanism
        .respond(saslChallenge.readFields(reader).challenge)
        .then(
          (response) => this.#wire.sendSasl(saslResponse, { response }),
          (error) => this.#wire.fail(error),
        )
        .finally(this.#wire.hold());
    } else if (descriptor === Descriptor["sasl-outcome"] && mechanism !== undefined) {
      const { code, additionalData } = saslOutcome.readFields(reader);
      if (code === SaslCode.ok) mechanism.checkOutcome?.(additionalData);
      this.#onOutcome(code);
    } else throw framingError("A SASL frame came out of turn");
  }

  #onOutcome(code: number): void {
    if (code === SaslCode.auth) throw refusal("The broker refused the login. Check the user name and password.");
    if (code !== SaslCode.ok) {
      throw new ProtocolError(Condition.internalError, "The broker cannot check logins just now. Try again later.");
    }
    this.#loggedIn = true;
    this.#wire.sendHeader(AMQP_HEADER);
    this.#wire.expectHeader();
  }
}

const OTHER_PROTOCOLS: readonly (readonly [prefix: string, explanation: string])[] = [
  ["AMQP\x00\x00\x09", "speaks AMQP 0-9-1, a different protocol from AMQP 1.0. Use an AMQP 1.0 client"],
  ["AMQP\x01\x01", "speaks AMQP 0-8, 0-9 or 0-10, not AMQP 1.0. Use an AMQP 1.0 client"],
  ["\x16\x03", "began TLS on a port without it. Connect with amqp://, not amqps://"],
  ["GET ", "speaks HTTP, but this port is for AMQP 1.0. Use an AMQP 1.0 client"],
  ["HTTP/", "answered in HTTP. Connect with ws://, or to the port for AMQP"],
];

function wrongProtocol(header: Buffer): ProtocolError {
  const text = header.toString("latin1");
  const explanation =
    OTHER_PROTOCOLS.find(([prefix]) => text.startsWith(prefix))?.[1] ??
    `began with ${header.toString("hex")}, which is not the AMQP 1.0 header due here. Check the port and the protocol`;
  return new ProtocolError(Condition.framingError, `The peer ${explanation}.`);
}
