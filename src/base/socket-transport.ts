// Joins a Node socket to a protocol engine.

import type { Socket } from "node:net";
import type { Endpoint, Transport } from "./transport.ts";

/** How long a peer has to read the last words and hang up. Closing first could reset them away. */
const LINGER_MS = 2000;

export class SocketTransport implements Transport {
  /** Why the socket broke, if it did. */
  error: Error | undefined;
  readonly #socket: Socket;
  #endpoint: Endpoint | undefined;
  #blocked = false;

  constructor(socket: Socket) {
    this.#socket = socket;
    socket.setNoDelay(true);
  }

  start(endpoint: Endpoint): void {
    const socket = this.#socket;
    this.#endpoint = endpoint;
    socket.on("data", (bytes: Buffer) => endpoint.receive(bytes, bytes.length));
    socket.on("end", () => endpoint.inputEnded());
    socket.on("close", () => endpoint.inputEnded());
    socket.on("error", (error) => {
      this.error = error;
    });
  }

  write(bytes: Buffer): boolean {
    const socket = this.#socket;
    // A broken socket stays blocked, so that nothing more is counted as delivered before its end is noticed.
    if (!socket.writable) return false;
    socket.write(bytes, this.#onWritten);
    this.#blocked = socket.writableLength > 0;
    return !this.#blocked;
  }

  end(): void {
    const socket = this.#socket;
    if (socket.destroyed) return;
    const timer = setTimeout(() => socket.destroy(), LINGER_MS);
    socket.once("close", () => clearTimeout(timer));
    socket.end();
  }

  pause(): void {
    this.#socket.pause();
  }

  resume(): void {
    this.#socket.resume();
  }

  readonly #onWritten = (error?: Error | null): void => {
    if (error || !this.#blocked || this.#socket.writableLength > 0) return;
    this.#blocked = false;
    this.#endpoint?.drained();
  };
}
