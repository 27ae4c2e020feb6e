// The way into one service. Every protocol logs its clients in here, so the rules are the same for all.

import { messageOf, notAllowed, WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { AccessRules } from "./access-file.ts";
import { ANONYMOUS, type Authenticator, type Identity, type Peer } from "./authenticator.ts";
import type { GuessBrake } from "./guess-brake.ts";
import { LOCAL_USER } from "./local-login.ts";
import { Rights } from "./rights.ts";
import { readOpening, ScramServer } from "./scram-server.ts";

export interface ServiceSecurity {
  readonly authenticator: Authenticator;
  /** Undefined while there is no access file. */
  accessRules(): AccessRules | undefined;
}

export interface GateOptions extends ServiceSecurity {
  /** How the settings name the service, such as `services.amqp`. */
  readonly key: string;
  readonly adminOnly: boolean;
  readonly allowAnonymous: boolean;
  readonly allowPlainTextPasswords?: boolean;
  readonly offerScram?: boolean | "auto";
  readonly brake: GuessBrake;
  /** Why the users and rules cannot be trusted just now. The local login needs neither. */
  readonly doubt?: (() => WaybillError | undefined) | undefined;
}

export interface Credentials {
  readonly user: string;
  readonly password: string;
  /** Whom the client asks to act for, if its protocol can ask that. */
  readonly actingFor?: string;
}

/**
 * An error is LOGIN_REFUSED when the client is not who it says, NOT_ALLOWED when it may not come in this way,
 * and otherwise worth another try. Its message may be shown to the client.
 */
export type Admission = Identity | WaybillError;

export interface ScramChallenge {
  readonly challenge: string;
  /** Takes the client's last message. A client that is admitted must be sent the signature. */
  finish(message: string): Promise<{ admission: Admission; signature: string | undefined }>;
}

/** A client that has come in, and is told when what it may do changes. */
export interface Guest {
  readonly rights: Rights;
  onRightsChanged(rights: Rights): void;
  onExpelled(error: WaybillError): void;
}

export function isWorthRetrying({ code }: WaybillError): boolean {
  return code !== "LOGIN_REFUSED" && code !== "NOT_ALLOWED";
}

export class Gate {
  readonly guests = new Set<Guest>();
  readonly #options: GateOptions;

  constructor(options: GateOptions) {
    this.#options = options;
  }

  /** The ways of logging in that are open to this peer. A JMS client tries only its favourite, so none may be in vain. */
  offers(peer: Peer): Readonly<Record<"certificate" | "scram" | "password" | "anonymous", boolean>> {
    const { authenticator, allowAnonymous, offerScram = "auto" } = this.#options;
    const password = this.#takesPassword(peer);
    const scram = offerScram === "auto" ? !password || authenticator.allPassScram() : offerScram;
    const certificate = peer.certificateName !== undefined && this.#certificateOwner(peer) !== undefined;
    return { certificate, scram, password, anonymous: allowAnonymous };
  }

  /** With no credentials, the client is whoever its certificate stands for, or else anonymous. Never rejects. */
  async logIn(peer: Peer, credentials?: Credentials): Promise<Admission> {
    if (credentials === undefined) return this.logInByCertificate(peer) ?? this.logInAnonymously(peer);
    const { user, password, actingFor = "" } = credentials;
    if (!this.#takesPassword(peer)) return this.clearTextRefusal();
    if (user === "" || password === "") return loginRefused("The login lacks a user name or a password.");
    const verify = () => this.#options.authenticator.verifyPassword(user, password, peer);
    return refusalOfActing(user, actingFor) ?? this.#attempt(peer, user, verify);
  }

  /** Open MQ's login, in which the password does not travel. Never rejects. */
  logInByDigest(peer: Peer, user: string, nonce: string, answer: string): Promise<Admission> {
    return this.#attempt(peer, user, async () => this.#options.authenticator.verifyDigest(user, nonce, answer, peer));
  }

  /** Takes the client's first message. Never rejects. */
  async startScram(peer: Peer, message: string): Promise<ScramChallenge | WaybillError> {
    const opening = readOpening(message);
    if (opening === undefined) return loginRefused("The login is not in the form of SCRAM without channel binding.");
    const { user, actingFor } = opening;
    const found =
      refusalOfActing(user, actingFor) ?? (await this.#options.authenticator.findVerifier(user, peer).catch(asRefusal));
    if (found instanceof WaybillError) return found;
    const server = new ScramServer(opening, found.verifier);
    const finish = async (last: string) => {
      const signature = server.answer(last);
      const admission = await this.#attempt(peer, user, async () => (signature ? found.identity : undefined));
      return { admission, signature };
    };
    return { challenge: server.challenge, finish };
  }

  /** Undefined if the peer has no certificate that stands for a user. */
  logInByCertificate(peer: Peer, actingFor = ""): Admission | undefined {
    const owner = this.#certificateOwner(peer);
    if (owner === undefined || owner instanceof WaybillError) return owner;
    return refusalOfActing(owner.name, actingFor) ?? this.#admit(peer, owner);
  }

  logInAnonymously(peer: Peer): Admission {
    if (this.#options.allowAnonymous) return this.#admit(peer, ANONYMOUS);
    return loginRefused("The client did not log in. Give it a user name and password.");
  }

  clearTextRefusal(): WaybillError {
    const remedy = `Connect with TLS, or set ${this.#options.key}.allowPlainTextPasswords.`;
    return notAllowed(`A password from another host may not cross the network in the clear. ${remedy}`);
  }

  /** What a client that logged in earlier may do now, or why it may not stay. */
  rightsOf(earlier: Identity): Rights | WaybillError {
    const { authenticator, accessRules, adminOnly } = this.#options;
    const doubt = earlier.name === LOCAL_USER ? undefined : this.#options.doubt?.();
    if (doubt !== undefined) return doubt;
    const name = quote(earlier.name);
    const user = authenticator.current(earlier);
    if (user === undefined) return notAllowed(`The user ${name} has been removed or deactivated.`);
    // Whoever replaces a leaked password or certificate means to shut out those who have used it.
    if (earlier.proof?.stamp !== user.proof?.stamp)
      return notAllowed(`The ${earlier.proof?.kind} of ${name} has changed. Log in with the new one.`);
    if (earlier.admin && !user.admin) return notAllowed(`${name} is no longer an administrator. Connect again.`);
    if (adminOnly && !user.admin) return notAllowed(`${name} may not use this service, which is for administrators.`);
    const rights = new Rights(user, accessRules());
    if (rights.toConnect(adminOnly ? "ADMIN" : "NORMAL").allowed) return rights;
    return notAllowed(`${name} may not connect to this service. Ask for that right in the access file.`);
  }

  /** Applies a change of users or rules to those who are connected. */
  review(guests: Iterable<Guest> = this.guests): void {
    for (const guest of guests) {
      const rights = this.rightsOf(guest.rights.user);
      if (rights instanceof WaybillError) guest.onExpelled(rights);
      else if (!rights.equals(guest.rights)) guest.onRightsChanged(rights);
    }
  }

  #takesPassword({ loopback, tls }: Peer): boolean {
    return loopback || tls || this.#options.allowPlainTextPasswords === true;
  }

  #certificateOwner({ certificateName }: Peer): Admission | undefined {
    try {
      return certificateName === undefined ? undefined : this.#options.authenticator.findByCertificate(certificateName);
    } catch (error) {
      return asRefusal(error);
    }
  }

  async #attempt(peer: Peer, user: string, check: () => Promise<Identity | undefined>): Promise<Admission> {
    // The local password cannot be guessed, and an operator must get in at once whatever else is going on.
    const checking = user === LOCAL_USER ? check() : this.#options.brake.attempt(peer.host, user, check);
    const identity = await checking.catch(asRefusal);
    if (identity === undefined)
      return loginRefused(`The password for ${quote(user)} is wrong, or there is no such user.`);
    return identity instanceof WaybillError ? identity : this.#admit(peer, identity);
  }

  #admit(peer: Peer, identity: Identity): Admission {
    const rights = this.rightsOf(identity);
    if (rights instanceof WaybillError) return rights;
    peer.onLoggedIn();
    return rights.user;
  }
}

function refusalOfActing(user: string, actingFor: string): WaybillError | undefined {
  return actingFor === "" || actingFor === user
    ? undefined
    : loginRefused(`${quote(user)} may not act for another user.`);
}

function asRefusal(error: unknown): WaybillError {
  return error instanceof WaybillError ? error : new WaybillError("REFUSED", messageOf(error));
}

export function loginRefused(reason: string): WaybillError {
  return new WaybillError("LOGIN_REFUSED", reason);
}
