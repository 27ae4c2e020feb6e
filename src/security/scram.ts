// Salted SCRAM-SHA-256 verifiers (RFC 5802 and RFC 7677): what is stored in place of a password.

import { createHash, createHmac, pbkdf2, randomBytes, timingSafeEqual } from "node:crypto";
import { promisify } from "node:util";
import { WorkQueue } from "./work-queue.ts";

/** The salt and the keys are in base64. */
export interface ScramVerifier {
  readonly iterations: number;
  readonly salt: string;
  readonly storedKey: string;
  readonly serverKey: string;
}

export const KEY_BYTES = 32;
const SALT_BYTES = 16;
// Far above the RFC's 4096, yet bearable for a SCRAM client, which does the same work at each connection.
const ITERATIONS = 100_000;
const MOST_WAITING_HASHES = 256;

// Node's few I/O threads also write the journal, so the whole process hashes on one of them at a time.
const hashes = new WorkQueue(MOST_WAITING_HASHES);

export async function createVerifier(
  password: string,
  salt = randomBytes(SALT_BYTES).toString("base64"),
  iterations = ITERATIONS,
): Promise<ScramVerifier> {
  const saltedPassword = await hashes.run(() =>
    promisify(pbkdf2)(normalize(password), Buffer.from(salt, "base64"), iterations, KEY_BYTES, "sha256"),
  );
  const key = (name: string): Buffer => createHmac("sha256", saltedPassword).update(name).digest();
  const storedKey = createHash("sha256").update(key("Client Key")).digest("base64");
  return { iterations, salt, storedKey, serverKey: key("Server Key").toString("base64") };
}

export async function matchesVerifier(password: string, verifier: ScramVerifier): Promise<boolean> {
  const { storedKey } = await createVerifier(password, verifier.salt, verifier.iterations);
  return timingSafeEqual(Buffer.from(storedKey, "base64"), Buffer.from(verifier.storedKey, "base64"));
}

/** Matches no password, and costs as much to check as a real verifier. */
export function createDecoyVerifier(): ScramVerifier {
  const random = (bytes: number): string => randomBytes(bytes).toString("base64");
  const [storedKey, serverKey] = [random(KEY_BYTES), random(KEY_BYTES)];
  return { iterations: ITERATIONS, salt: random(SALT_BYTES), storedKey, serverKey };
}

const NON_ASCII_SPACE = /[\u00a0\u1680\u2000-\u200b\u202f\u205f\u3000]/g;
const MAPPED_TO_NOTHING = /[\u00ad\u1806\u2060\ufeff]|\u034f|[\u180b-\u180d]|\u200c|\u200d|[\ufe00-\ufe0f]/g;

/** The mapping and normalisation steps of SASLprep (RFC 4013), which a SCRAM client applies before it hashes. */
export function normalize(password: string): string {
  return password.replace(NON_ASCII_SPACE, " ").replace(MAPPED_TO_NOTHING, "").normalize("NFKC");
}
