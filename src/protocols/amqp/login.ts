// The SASL mechanisms that one client is offered, and who it turns out to be.

import type { SaslExchange, SaslServer, SaslStep } from "../../amqp/handshake.ts";
import { SaslCode } from "../../amqp/performatives.ts";
import { EMPTY } from "../../base/bytes.ts";
import { messageOf } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Authenticator, Identity, Peer } from "../../security/authenticator.ts";

const ANONYMOUS: Identity = { name: "anonymous", admin: false };

export interface LoginOptions {
  readonly authenticator: Authenticator;
  readonly allowAnonymous: boolean;
  /** Whether a password may cross the network in the clear. On loopback it always may. */
  readonly allowPlainTextPasswords: boolean;
}

export class Login implements SaslServer {
  readonly mechanisms = new Map<string, SaslExchange>();
  identity: Identity | undefined;
  readonly #options: LoginOptions;
  readonly #peer: Peer;

  constructor(options: LoginOptions, peer: Peer) {
    this.#options = options;
    this.#peer = peer;
    if (peer.loopback || options.allowPlainTextPasswords)
      this.mechanisms.set("PLAIN", (response) => this.#plain(response));
    if (options.allowAnonymous) this.mechanisms.set("ANONYMOUS", async () => this.#admit(ANONYMOUS));
  }

  admitWithoutSasl(): boolean {
    if (this.#options.allowAnonymous) this.identity = ANONYMOUS;
    return this.#options.allowAnonymous;
  }

  async #plain(response: Uint8Array | undefined): Promise<SaslStep> {
    if (response === undefined) return { challenge: EMPTY };
    const [actingFor, name = "", password = "", ...extra] = Buffer.from(response).toString().split("\0");
    if (name === "" || password === "" || extra.length > 0)
      return refused("The login lacks a user name or a password.");
    if (actingFor !== "" && actingFor !== name) return refused(`${quote(name)} may not act for another user.`);
    try {
      const identity = await this.#options.authenticator.verifyPassword(name, password, this.#peer);
      return identity
        ? this.#admit(identity)
        : refused(`The password for ${quote(name)} is wrong, or there is no such user.`);
    } catch (error) {
      return { code: SaslCode.temporary, reason: messageOf(error) };
    }
  }

  #admit(identity: Identity): SaslStep {
    this.identity = identity;
    return { code: SaslCode.ok };
  }
}

function refused(reason: string): SaslStep {
  return { code: SaslCode.auth, reason };
}
