// Checks passwords against verifiers, and spares a client the slow hash for a password that it has already proved.

import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { createDecoyVerifier, matchesVerifier, type ScramVerifier } from "./scram.ts";

export class PasswordChecker {
  readonly #fingerprintKey = randomBytes(32);
  readonly #decoy = createDecoyVerifier();
  /** Keyed by the verifier itself, so an entry ends with the password that it vouches for. */
  readonly #proved = new WeakMap<ScramVerifier, Buffer>();
  readonly #checking = new Map<string, Promise<boolean>>();

  /** A name with no verifier takes the same steps as a wrong password, so timing does not tell which names exist. */
  async check(name: string, password: string, verifier = this.#decoy): Promise<boolean> {
    const fingerprint = createHmac("sha256", this.#fingerprintKey)
      .update(JSON.stringify([name, password, verifier.storedKey]))
      .digest();
    const proved = this.#proved.get(verifier);
    if (proved && timingSafeEqual(proved, fingerprint)) return true;

    // A fleet that reconnects at once with one login shares one hash.
    const attempt = fingerprint.toString("base64");
    let checking = this.#checking.get(attempt);
    if (!checking) {
      checking = matchesVerifier(password, verifier).finally(() => this.#checking.delete(attempt));
      this.#checking.set(attempt, checking);
    }
    const matches = await checking;
    if (matches) this.#proved.set(verifier, fingerprint);
    return matches;
  }
}
