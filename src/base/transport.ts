// The two halves of a byte stream, as a protocol engine sees them. The engine owns no socket.

export interface Transport {
  /** True if the bytes are gone and their memory is free. Otherwise `Endpoint.drained` follows when they are. */
  write(bytes: Buffer): boolean;
  /** Ends the stream once everything written has been sent. */
  end(): void;
  pause(): void;
  resume(): void;
}

export interface Endpoint {
  /** The bytes are only borrowed: the caller may reuse their memory afterwards. */
  receive(bytes: Buffer, length: number): void;
  drained(): void;
  /** No more bytes will arrive. */
  inputEnded(): void;
}

/** What many connections have carried together, control frames included. */
export class WireCounts {
  framesIn = 0;
  framesOut = 0;
  bytesIn = 0;
  bytesOut = 0;
}
