// Who a client is, and what vouches for that.

export interface Identity {
  readonly name: string;
  /** Only an administrator manages the broker or uses the `mq.` destinations. */
  readonly admin: boolean;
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

export interface Authenticator {
  /** Resolves to undefined for a wrong name or password, and rejects when the answer cannot be had right now. */
  verifyPassword(name: string, password: string, peer: Peer): Promise<Identity | undefined>;
}
