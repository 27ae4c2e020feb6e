// How a protocol adapter learns who a client is.

export interface Identity {
  readonly name: string;
  /** Only an administrator manages the broker or uses the `mq.` destinations. */
  readonly admin: boolean;
}

export interface Peer {
  /** Address and port, for logs. */
  readonly address: string;
  readonly loopback: boolean;
}

export interface Authenticator {
  /** Resolves to undefined for a wrong name or password, and rejects when the answer cannot be had right now. */
  verifyPassword(name: string, password: string, peer: Peer): Promise<Identity | undefined>;
}
