// Who a client is, and what vouches for that.

import type { ScramVerifier } from "./verifier.ts";

/** Membership makes a user an administrator. */
export const ADMIN_GROUP = "admin";

export interface Identity {
  readonly name: string;
  readonly groups: readonly string[];
  /** Only an administrator manages the broker or uses the `mq.` destinations. */
  readonly admin: boolean;
  readonly origin: "local" | "file" | "ldap" | "anonymous";
  /** What a user of the file logged in with. The stamp changes whenever that does, and is no secret. */
  readonly proof?: { readonly kind: ProofKind; readonly stamp: string | undefined };
}

export type ProofKind = "password" | "certificate";

export const ANONYMOUS: Identity = { name: "anonymous", groups: [], admin: false, origin: "anonymous" };

export function identityOf(name: string, groups: readonly string[], origin: Identity["origin"]): Identity {
  return { name, groups, admin: groups.some((group) => folded(group) === ADMIN_GROUP), origin };
}

/** Names of users and groups that differ only in letter case, or in how an accent is encoded, are the same. */
export function folded(name: string): string {
  return name.normalize("NFC").toLowerCase();
}

export interface Peer {
  /** Address and port, for logs. */
  readonly address: string;
  /** The address alone. */
  readonly host: string;
  readonly loopback: boolean;
  readonly tls: boolean;
  /** The common name in its certificate, if an authority that the broker trusts has signed that. */
  readonly certificateName?: string | undefined;
  /** Stops the clock that ends connections which have not logged in. The gate calls it. */
  onLoggedIn(): void;
}

/** A method that looks a user up fails when the answer cannot be had right now. */
export interface Authenticator {
  /** Resolves to undefined for a wrong name or password. */
  verifyPassword(name: string, password: string, peer: Peer): Promise<Identity | undefined>;
  /** A name that cannot log in has a verifier like any other, and no identity. */
  findVerifier(name: string, peer: Peer): Promise<{ verifier: ScramVerifier; identity: Identity | undefined }>;
  /** Checks the answer to a nonce, as Open MQ's `digest` login gives it. */
  verifyDigest(name: string, nonce: string, answer: string, peer: Peer): Identity | undefined;
  findByCertificate(commonName: string): Identity | undefined;
  /** Whether every user who has a password could log in by SCRAM. */
  allPassScram(): boolean;
  /** Who a client that logged in earlier is now, as far as is known. Undefined if the user is gone or inactive. */
  current(identity: Identity): Identity | undefined;
}
