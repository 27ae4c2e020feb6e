// The broker's half of one SCRAM-SHA-256 conversation.

import { timingSafeEqual } from "node:crypto";
import { createNonce, digest, mask, sign, unescapeName } from "../base/scram.ts";
import type { ScramVerifier } from "./verifier.ts";

/** Channel binding is not on offer, so a client that insists on it does not match. */
const FIRST_MESSAGE = /^([ny],(?:a=([^,]*))?,)(n=([^,]+),r=([^,]+)(?:,.*)?)$/s;
const LAST_MESSAGE = /^(c=([^,]+),r=([^,]+)(?:,.*)?),p=([^,]+)$/s;

export interface ScramOpening {
  readonly user: string;
  readonly actingFor: string;
  readonly header: string;
  readonly body: string;
  readonly nonce: string;
}

export function readOpening(message: string): ScramOpening | undefined {
  const [, header, actingFor = "", body = "", user = "", nonce = ""] = FIRST_MESSAGE.exec(message) ?? [];
  if (header === undefined) return undefined;
  return { user: unescapeName(user), actingFor: unescapeName(actingFor), header, body, nonce };
}

export class ScramServer {
  readonly challenge: string;
  readonly #opening: ScramOpening;
  readonly #verifier: ScramVerifier;
  readonly #nonce: string;

  constructor(opening: ScramOpening, verifier: ScramVerifier, ownNonce = createNonce()) {
    this.#opening = opening;
    this.#verifier = verifier;
    this.#nonce = opening.nonce + ownNonce;
    this.challenge = `r=${this.#nonce},s=${verifier.salt},i=${verifier.iterations}`;
  }

  /** The broker's last message, or undefined if the client's does not prove the password. */
  answer(message: string): string | undefined {
    const [, signed, header, nonce, proof = ""] = LAST_MESSAGE.exec(message) ?? [];
    if (nonce !== this.#nonce || header !== Buffer.from(this.#opening.header).toString("base64")) return undefined;
    const conversation = `${this.#opening.body},${this.challenge},${signed}`;
    const storedKey = Buffer.from(this.#verifier.storedKey, "base64");
    const clientKey = mask(Buffer.from(proof, "base64"), storedKey, conversation);
    if (!timingSafeEqual(digest(clientKey), storedKey)) return undefined;
    return `v=${sign(Buffer.from(this.#verifier.serverKey, "base64"), conversation).toString("base64")}`;
  }
}
