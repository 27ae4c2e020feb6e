// Salted SCRAM-SHA-256 verifiers: what is stored in place of a password.

import { randomBytes, timingSafeEqual } from "node:crypto";
import { deriveKeys, digest, KEY_BYTES, sign } from "../base/scram.ts";
import { WorkQueue } from "./work-queue.ts";

/** The salt and the keys are in base64. */
export interface ScramVerifier {
  readonly iterations: number;
  readonly salt: string;
  readonly storedKey: string;
  readonly serverKey: string;
}

const SALT_BYTES = 16;
/** The most that Cyrus SASL, and so Qpid Proton, accepts from a server. */
const ITERATIONS = 65_536;
const MOST_WAITING_HASHES = 256;

// Node's few I/O threads also write the journal, so the whole process checks passwords on one of them at a time.
const hashes = new WorkQueue(MOST_WAITING_HASHES);

export async function createVerifier(
  password: string,
  iterations = ITERATIONS,
  salt = randomBytes(SALT_BYTES).toString("base64"),
): Promise<ScramVerifier> {
  const { storedKey, serverKey } = await deriveKeys(password, salt, iterations);
  return { iterations, salt, storedKey: storedKey.toString("base64"), serverKey: serverKey.toString("base64") };
}

export async function matchesVerifier(password: string, verifier: ScramVerifier): Promise<boolean> {
  const { storedKey } = await hashes.run(() => deriveKeys(password, verifier.salt, verifier.iterations));
  return timingSafeEqual(storedKey, Buffer.from(verifier.storedKey, "base64"));
}

/** Takes the same time wherever they differ. */
export function isSameSecret(a: string, b: string): boolean {
  return timingSafeEqual(digest(a), digest(b));
}

/** Matches no password. Like a real verifier, it costs a slow hash and shows the same salt each time. */
export function decoyVerifier(name: string, secret: string): ScramVerifier {
  const salt = sign(Buffer.from(secret, "base64"), name).toString("base64", 0, SALT_BYTES);
  const key = Buffer.alloc(KEY_BYTES).toString("base64");
  return { iterations: ITERATIONS, salt, storedKey: key, serverKey: key };
}
