// The SASL mechanisms that one client is offered, and who it turns out to be.

import type { SaslExchange, SaslServer, SaslStep } from "../../amqp/handshake.ts";
import { SaslCode } from "../../amqp/performatives.ts";
import { EMPTY } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { SCRAM_SHA_256 } from "../../base/scram.ts";
import type { Identity, Peer } from "../../security/authenticator.ts";
import { type Admission, type Gate, isWorthRetrying, loginRefused, type ScramChallenge } from "../../security/gate.ts";

export class Login implements SaslServer {
  identity: Identity | undefined;
  readonly #gate: Gate;
  readonly #peer: Peer;
  #scramChallenge: ScramChallenge | undefined;

  constructor(gate: Gate, peer: Peer) {
    this.#gate = gate;
    this.#peer = peer;
  }

  mechanisms(): Map<string, SaslExchange> {
    const gate = this.#gate;
    const offers = gate.offers(this.#peer);
    const mechanisms = new Map<string, SaslExchange>();
    if (offers.certificate) mechanisms.set("EXTERNAL", async (response = EMPTY) => this.#external(textOf(response)));
    if (offers.scram)
      mechanisms.set(
        SCRAM_SHA_256,
        clientFirst((message) => this.#scram(message)),
      );
    if (offers.password)
      mechanisms.set(
        "PLAIN",
        clientFirst((message) => this.#plain(message)),
      );
    if (offers.anonymous) mechanisms.set("ANONYMOUS", async () => this.#conclude(gate.logInAnonymously(this.#peer)));
    return mechanisms;
  }

  admitWithoutSasl(): boolean {
    this.#conclude(this.#gate.logInByCertificate(this.#peer) ?? this.#gate.logInAnonymously(this.#peer));
    return this.identity !== undefined;
  }

  #external(actingFor: string): SaslStep {
    const admission = this.#gate.logInByCertificate(this.#peer, actingFor);
    return this.#conclude(admission ?? loginRefused("The client's certificate stands for no user."));
  }

  async #scram(message: string): Promise<SaslStep> {
    if (this.#scramChallenge !== undefined) {
      const { admission, signature } = await this.#scramChallenge.finish(message);
      this.#scramChallenge = undefined;
      return this.#conclude(admission, signature);
    }
    const started = await this.#gate.startScram(this.#peer, message);
    if (started instanceof WaybillError) return this.#conclude(started);
    this.#scramChallenge = started;
    return { challenge: Buffer.from(started.challenge) };
  }

  async #plain(message: string): Promise<SaslStep> {
    const [actingFor, user = "", password = "", ...extra] = message.split("\0");
    if (extra.length > 0) return this.#conclude(loginRefused("The login is not in the form of SASL PLAIN."));
    return this.#conclude(await this.#gate.logIn(this.#peer, { user, password, actingFor }));
  }

  #conclude(admission: Admission, signature?: string): SaslStep {
    if (admission instanceof WaybillError) {
      return { code: isWorthRetrying(admission) ? SaslCode.temporary : SaslCode.auth, reason: admission.message };
    }
    this.identity = admission;
    return { code: SaslCode.ok, additionalData: signature === undefined ? undefined : Buffer.from(signature) };
  }
}

/** A client that has left out its first message is asked for it. */
function clientFirst(exchange: (message: string) => Promise<SaslStep>): SaslExchange {
  return async (response) => (response === undefined ? { challenge: EMPTY } : exchange(textOf(response)));
}

function textOf(response: Uint8Array): string {
  return Buffer.from(response).toString();
}
