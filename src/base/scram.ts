// The arithmetic of SCRAM-SHA-256 (RFC 5802 and RFC 7677), which both ends of a login do alike.

import { createHash, createHmac, pbkdf2, randomBytes } from "node:crypto";
import { promisify } from "node:util";

export const SCRAM_SHA_256 = "SCRAM-SHA-256";
export const KEY_BYTES = 32;
export const FEWEST_ITERATIONS = 4096;
export const MOST_ITERATIONS = 10_000_000;

export interface ScramKeys {
  readonly clientKey: Buffer;
  readonly storedKey: Buffer;
  readonly serverKey: Buffer;
}

/** The salt is in base64. */
export async function deriveKeys(password: string, salt: string, iterations: number): Promise<ScramKeys> {
  const salted = await promisify(pbkdf2)(
    saslPrep(password),
    Buffer.from(salt, "base64"),
    iterations,
    KEY_BYTES,
    "sha256",
  );
  const clientKey = sign(salted, "Client Key");
  return { clientKey, storedKey: digest(clientKey), serverKey: sign(salted, "Server Key") };
}

export function sign(key: Buffer, text: string): Buffer {
  return createHmac("sha256", key).update(text).digest();
}

export function digest(data: Uint8Array | string): Buffer {
  return createHash("sha256").update(data).digest();
}

/** Turns a client key into the proof for one conversation, and a proof back into the key. */
export function mask(keyOrProof: Buffer, storedKey: Buffer, conversation: string): Buffer {
  return Buffer.from(sign(storedKey, conversation).map((byte, i) => byte ^ keyOrProof[i]!));
}

export function createNonce(): string {
  return randomBytes(18).toString("base64");
}

export function escapeName(name: string): string {
  return name.replaceAll("=", "=3D").replaceAll(",", "=2C");
}

export function unescapeName(text: string): string {
  return text.replaceAll("=2C", ",").replaceAll("=3D", "=");
}

const NON_ASCII_SPACE = /[\u00a0\u1680\u2000-\u200b\u202f\u205f\u3000]/g;
const MAPPED_TO_NOTHING = /[\u00ad\u1806\u2060\ufeff]|\u034f|[\u180b-\u180d]|\u200c|\u200d|[\ufe00-\ufe0f]/g;

/** The mapping and normalisation steps of SASLprep (RFC 4013). */
export function saslPrep(password: string): string {
  return password.replace(NON_ASCII_SPACE, " ").replace(MAPPED_TO_NOTHING, "").normalize("NFKC");
}
