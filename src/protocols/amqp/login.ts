// The SASL mechanisms that one client is offered, and who it turns out to be.

import type { SaslExchange, SaslServer, SaslStep } from "../../amqp/handshake.ts";
import { SaslCode } from "../../amqp/performatives.ts";
import { EMPTY } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Identity, Peer } from "../../security/authenticator.ts";
import { type Admission, type Gate, isWorthRetrying, loginRefused } from "../../security/gate.ts";

export class Login implements SaslServer {
  readonly mechanisms = new Map<string, SaslExchange>();
  identity: Identity | undefined;
  readonly #gate: Gate;
  readonly #peer: Peer;

  constructor(gate: Gate, peer: Peer) {
    this.#gate = gate;
    this.#peer = peer;
    const offers = gate.offers(peer);
    if (offers.password) this.mechanisms.set("PLAIN", (response) => this.#plain(response));
    if (offers.anonymous) this.mechanisms.set("ANONYMOUS", async () => this.#conclude(gate.logInAnonymously(peer)));
  }

  admitWithoutSasl(): boolean {
    this.#conclude(this.#gate.logInAnonymously(this.#peer));
    return this.identity !== undefined;
  }

  async #plain(response: Uint8Array | undefined): Promise<SaslStep> {
    if (response === undefined) return { challenge: EMPTY };
    const [actingFor, user = "", password = "", ...extra] = Buffer.from(response).toString().split("\0");
    if (extra.length > 0) return this.#conclude(loginRefused("The login is not in the form of SASL PLAIN."));
    if (user !== "" && actingFor !== "" && actingFor !== user) {
      return this.#conclude(loginRefused(`${quote(user)} may not act for another user.`));
    }
    return this.#conclude(await this.#gate.logIn(this.#peer, { user, password }));
  }

  #conclude(admission: Admission): SaslStep {
    if (admission instanceof WaybillError) {
      return { code: isWorthRetrying(admission) ? SaslCode.temporary : SaslCode.auth, reason: admission.message };
    }
    this.identity = admission;
    return { code: SaslCode.ok };
  }
}
