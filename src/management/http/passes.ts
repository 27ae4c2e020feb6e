// The logins of browsers. A page keeps its token itself and sends it as a header: a cookie would also go to every
// other port of the same host, and would be sent for other sites' pages.

import { createHash } from "node:crypto";
import type { Clock } from "../../base/clock.ts";
import type { Identity, Peer } from "../../security/authenticator.ts";

const MOST_KEPT = 1000;

/** Secrets that stand for users, each for a limited time. */
export class Passes {
  readonly #clock: Clock;
  readonly #lifetimeMs: number;
  readonly #newSecret: () => string;
  /** By a digest, so that the time of a look-up tells nothing. Oldest first. */
  readonly #held = new Map<string, { readonly user: Identity; readonly endsAt: number }>();

  constructor(clock: Clock, lifetimeMs: number, newSecret: () => string) {
    this.#clock = clock;
    this.#lifetimeMs = lifetimeMs;
    this.#newSecret = newSecret;
  }

  issue(user: Identity): string {
    const secret = this.#newSecret();
    this.#held.set(digest(secret), { user, endsAt: this.#clock.elapsed() + this.#lifetimeMs });
    if (this.#held.size > MOST_KEPT) this.#held.delete(this.#held.keys().next().value!);
    return secret;
  }

  holderOf(secret: string, peer: Peer): Identity | undefined {
    const pass = this.#held.get(digest(secret));
    if (pass === undefined || pass.endsAt <= this.#clock.elapsed()) return undefined;
    return pass.user.origin === "local" && !peer.loopback ? undefined : pass.user;
  }

  revoke(secret: string): void {
    this.#held.delete(digest(secret));
  }
}

function digest(secret: string): string {
  return createHash("sha256").update(secret).digest("base64");
}
