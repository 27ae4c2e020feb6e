// The SASL mechanisms of the end that dials, and its choice among those on offer.

import { EMPTY } from "../base/bytes.ts";
import {
  createNonce,
  deriveKeys,
  escapeName,
  FEWEST_ITERATIONS,
  MOST_ITERATIONS,
  mask,
  SCRAM_SHA_256,
  sign,
} from "../base/scram.ts";
import { Condition, ProtocolError } from "./conditions.ts";

export interface Credentials {
  readonly user?: string | undefined;
  readonly password?: string | undefined;
  /** Whether the password itself may be sent, and not just a proof of it. */
  readonly mayRevealPassword: boolean;
  /** In place of the choice among those on offer. */
  readonly mechanism?: ClientMechanism | undefined;
}

export interface ClientMechanism {
  readonly name: string;
  readonly firstResponse: Uint8Array;
  respond?(challenge: Uint8Array): Promise<Uint8Array>;
  /** Throws unless the broker has proved itself. */
  checkOutcome?(additionalData: Uint8Array | undefined): void;
}

/** A broker offers SCRAM beside PLAIN only where all its users can pass it, and EXTERNAL only for a known certificate. */
export function chooseMechanism(credentials: Credentials, offered: readonly string[]): ClientMechanism {
  const { user, password = "", mayRevealPassword } = credentials;
  if (credentials.mechanism !== undefined) return credentials.mechanism;
  if (user === undefined) {
    const name = ["EXTERNAL", "ANONYMOUS"].find((mechanism) => offered.includes(mechanism));
    if (name !== undefined) return { name, firstResponse: EMPTY };
    throw refusal("The broker does not allow anonymous clients. Give a user name and password.");
  }
  if (offered.includes(SCRAM_SHA_256)) return new ScramClient(user, password);
  if (!offered.includes("PLAIN")) {
    throw refusal("The broker does not accept a password over this connection. Connect with TLS.");
  }
  if (mayRevealPassword) return { name: "PLAIN", firstResponse: Buffer.from(`\0${user}\0${password}`) };
  throw refusal("The password would cross the network in the clear. Connect with TLS, or set allowPlainTextPassword.");
}

export class ScramClient implements ClientMechanism {
  readonly name = SCRAM_SHA_256;
  readonly firstResponse: Uint8Array;
  readonly #password: string;
  readonly #nonce: string;
  readonly #first: string;
  #serverSignature: string | undefined;
  #isProved = false;

  constructor(user: string, password: string, nonce = createNonce()) {
    this.#password = password;
    this.#nonce = nonce;
    this.#first = `n=${escapeName(user)},r=${nonce}`;
    this.firstResponse = Buffer.from(`n,,${this.#first}`);
  }

  async respond(challenge: Uint8Array): Promise<Uint8Array> {
    // Some brokers send their signature as one more challenge.
    if (this.#serverSignature !== undefined) {
      this.checkOutcome(challenge);
      return EMPTY;
    }
    const text = Buffer.from(challenge).toString();
    const [, nonce = "", salt = "", count] = /^r=([^,]+),s=([^,]+),i=(\d+)(?:,|$)/.exec(text) ?? [];
    const iterations = Number(count);
    if (!nonce.startsWith(this.#nonce) || iterations < FEWEST_ITERATIONS || iterations > MOST_ITERATIONS) {
      throw refusal("The broker's SCRAM challenge is malformed or unsafe. Check the broker's address.");
    }
    const { clientKey, storedKey, serverKey } = await deriveKeys(this.#password, salt, iterations);
    const last = `c=biws,r=${nonce}`;
    const conversation = `${this.#first},${text},${last}`;
    this.#serverSignature = `v=${sign(serverKey, conversation).toString("base64")}`;
    return Buffer.from(`${last},p=${mask(clientKey, storedKey, conversation).toString("base64")}`);
  }

  checkOutcome(data: Uint8Array = EMPTY): void {
    this.#isProved ||= Buffer.from(data).toString().split(",")[0] === this.#serverSignature;
    if (!this.#isProved) throw refusal("The broker did not prove that it knows this user. Check the broker's address.");
  }
}

export function refusal(reason: string): ProtocolError {
  return new ProtocolError(Condition.unauthorizedAccess, reason);
}
