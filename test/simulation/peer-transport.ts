// A scripted client's end of a connection, as the broker sees it.

import type { Endpoint, Transport } from "../../src/base/transport.ts";

export abstract class PeerTransport implements Transport {
  endpoint!: Endpoint;
  ended = false;
  paused = false;
  /** While set, a write is taken but not finished. */
  stalled = false;
  longestWrite = 0;

  protected abstract read(bytes: Buffer): void;

  write(bytes: Buffer): boolean {
    this.longestWrite = Math.max(this.longestWrite, bytes.length);
    this.read(bytes);
    return !this.stalled;
  }

  end(): void {
    this.ended = true;
  }

  pause(): void {
    this.paused = true;
  }

  resume(): void {
    this.paused = false;
  }

  /** Spoils the bytes afterwards, since the broker has only borrowed them. */
  protected lend(bytes: Buffer | string): void {
    const borrowed = Buffer.from(bytes);
    this.endpoint.receive(borrowed, borrowed.length);
    borrowed.fill(0xee);
  }
}
