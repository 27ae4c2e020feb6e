// The slow checks of passwords that are under way. Like attempts share one, and no guesser takes many places.

import { randomBytes } from "node:crypto";
import { sign } from "../base/scram.ts";
import { tooManyLogins } from "./work-queue.ts";

const MOST_PASSWORDS_PER_NAME_AND_HOST = 8;

const fingerprintKey = randomBytes(32);

/** Tells attempts apart without keeping their passwords. */
export function fingerprintOf(...parts: string[]): string {
  return sign(fingerprintKey, JSON.stringify(parts)).toString("base64");
}

export class PasswordChecks<Result> {
  readonly #byFingerprint = new Map<string, Promise<Result>>();
  readonly #counts = new Map<string, number>();

  /** A fleet that reconnects at once with one login costs one check. */
  async run(host: string, name: string, fingerprint: string, check: () => Promise<Result>): Promise<Result> {
    const shared = this.#byFingerprint.get(fingerprint);
    if (shared) return shared;
    const source = `${host} ${name}`;
    const count = this.#counts.get(source) ?? 0;
    if (count >= MOST_PASSWORDS_PER_NAME_AND_HOST) throw tooManyLogins();
    const checking = check();
    this.#counts.set(source, count + 1);
    this.#byFingerprint.set(fingerprint, checking);
    try {
      return await checking;
    } finally {
      this.#byFingerprint.delete(fingerprint);
      const left = this.#counts.get(source)! - 1;
      if (left === 0) this.#counts.delete(source);
      else this.#counts.set(source, left);
    }
  }
}
