// The way into one service. Every protocol logs its clients in here, so the rules are the same for all.

import { messageOf, WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Authenticator, Identity, Peer } from "./authenticator.ts";

const ANONYMOUS: Identity = { name: "anonymous", admin: false };

export interface GateOptions {
  /** How the settings name the service, such as `services.amqp`. */
  readonly key: string;
  readonly adminOnly: boolean;
  readonly allowAnonymous: boolean;
  readonly allowPlainTextPasswords?: boolean;
  readonly authenticator: Authenticator;
}

export interface Credentials {
  readonly user: string;
  readonly password: string;
}

/**
 * An error is LOGIN_REFUSED when the client is not who it says, NOT_ALLOWED when it may not come in this way,
 * and otherwise worth another try. Its message may be shown to the client.
 */
export type Admission = Identity | WaybillError;

export function isWorthRetrying({ code }: WaybillError): boolean {
  return code !== "LOGIN_REFUSED" && code !== "NOT_ALLOWED";
}

export class Gate {
  readonly #options: GateOptions;

  constructor(options: GateOptions) {
    this.#options = options;
  }

  /** The ways of logging in that are open to this peer. */
  offers(peer: Peer): { readonly password: boolean; readonly anonymous: boolean } {
    const { allowAnonymous, allowPlainTextPasswords = false } = this.#options;
    return { password: peer.loopback || peer.tls || allowPlainTextPasswords, anonymous: allowAnonymous };
  }

  /** With no credentials, the client is whoever its certificate names, or else anonymous. Never rejects. */
  async logIn(peer: Peer, credentials?: Credentials): Promise<Admission> {
    if (credentials === undefined) return this.logInAnonymously(peer);
    const { user, password } = credentials;
    if (!this.offers(peer).password) return this.clearTextRefusal();
    if (user === "" || password === "") return loginRefused("The login lacks a user name or a password.");
    try {
      const identity = await this.#options.authenticator.verifyPassword(user, password, peer);
      if (identity) return this.#admit(peer, identity);
      return loginRefused(`The password for ${quote(user)} is wrong, or there is no such user.`);
    } catch (error) {
      return error instanceof WaybillError ? error : new WaybillError("REFUSED", messageOf(error));
    }
  }

  logInAnonymously(peer: Peer): Admission {
    if (this.#options.allowAnonymous) return this.#admit(peer, ANONYMOUS);
    return loginRefused("The client did not log in. Give it a user name and password.");
  }

  clearTextRefusal(): WaybillError {
    const remedy = `Connect with TLS, or set ${this.#options.key}.allowPlainTextPasswords.`;
    return new WaybillError(
      "NOT_ALLOWED",
      `A password from another host may not cross the network in the clear. ${remedy}`,
    );
  }

  #admit(peer: Peer, identity: Identity): Admission {
    if (this.#options.adminOnly && !identity.admin) {
      return new WaybillError(
        "NOT_ALLOWED",
        `${quote(identity.name)} may not use this service, which is for administrators.`,
      );
    }
    peer.onLoggedIn();
    return identity;
  }
}

export function loginRefused(reason: string): WaybillError {
  return new WaybillError("LOGIN_REFUSED", reason);
}
