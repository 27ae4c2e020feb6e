// Joins a Node socket to a protocol engine.
// All plain sockets read into one buffer: a new one for each read costs more in page faults than parsing it does.

import { type OnReadOpts, Socket, type SocketConstructorOpts } from "node:net";
import { EMPTY, KIB } from "./bytes.ts";
import { ReadPace } from "./read-pace.ts";
import type { Endpoint, Transport } from "./transport.ts";

/** How long a peer has to read the last words and hang up. Closing first could reset them away. */
const LINGER_MS = 2000;
/** Also the most that one connection is read in one turn. */
const READ_BYTES = 256 * KIB;
const TLS_READ_BYTES = 64 * KIB;

let readBuffer: Buffer | undefined;

/** Of the whole process. */
export const socketWrites = { count: 0 };

export class SocketTransport implements Transport {
  /** Why the socket broke, if it did. */
  error: Error | undefined;
  readonly socket: Socket;
  readonly #isPlain: boolean;
  readonly #pace: ReadPace;
  #endpoint!: Endpoint;
  #blocked = false;

  /** Node takes a read buffer only when a socket is made, so an accepted one hands its handle to a new one. */
  static adopt(accepted: Socket): SocketTransport {
    const inner = accepted as unknown as { _handle: unknown };
    const handle = inner._handle;
    inner._handle = null;
    accepted.destroy();
    return new SocketTransport({ handle, allowHalfOpen: true });
  }

  /** Takes a TLS socket, dialled or accepted, or the options for a plain one. Call `start` in the same turn. */
  constructor(source: Socket | object = {}) {
    this.#isPlain = !(source instanceof Socket);
    if (source instanceof Socket) {
      this.socket = source;
    } else {
      readBuffer ??= Buffer.allocUnsafeSlow(READ_BYTES);
      const onread: OnReadOpts = { buffer: readBuffer, callback: (length) => this.#onRead(length) };
      this.socket = new Socket({ ...source, onread } as SocketConstructorOpts);
    }
    this.socket.setNoDelay(true);
    this.#pace = new ReadPace(this.socket, TLS_READ_BYTES);
  }

  start(endpoint: Endpoint): void {
    const { socket } = this;
    this.#endpoint = endpoint;
    if (!this.#isPlain) socket.on("data", (bytes: Buffer) => this.#onDecrypted(bytes));
    socket.on("end", () => endpoint.inputEnded());
    socket.on("close", () => endpoint.inputEnded());
    socket.on("error", (error) => {
      this.error = error;
    });
    socket.resume();
  }

  write(bytes: Buffer): boolean {
    const { socket } = this;
    // A broken socket stays blocked, so that nothing more is counted as delivered before its end is noticed.
    if (!socket.writable) return false;
    socketWrites.count++;
    // Only a write that has to wait pays for a callback. Under TLS all do; otherwise an empty write carries it.
    socket.write(bytes, this.#isPlain ? undefined : this.#onWritten);
    this.#blocked = socket.writableLength > 0;
    if (this.#blocked && this.#isPlain) socket.write(EMPTY, this.#onWritten);
    return !this.#blocked;
  }

  end(): void {
    const { socket } = this;
    if (socket.destroyed) return;
    const timer = setTimeout(() => socket.destroy(), LINGER_MS);
    socket.once("close", () => clearTimeout(timer));
    socket.end();
  }

  pause(): void {
    this.#pace.pause();
  }

  resume(): void {
    this.#pace.resume();
  }

  /** Returns whether to read on. After a full buffer the disk and the other clients get their turn first. */
  #onRead(length: number): boolean {
    this.#endpoint.receive(readBuffer!, length);
    if (length === READ_BYTES) this.#pace.readOnNextTurn();
    return length < READ_BYTES;
  }

  #onDecrypted(bytes: Buffer): void {
    this.#endpoint.receive(bytes, bytes.length);
    this.#pace.onRead(bytes.length);
  }

  readonly #onWritten = (error?: Error | null): void => {
    if (error || !this.#blocked || this.socket.writableLength > 0) return;
    this.#blocked = false;
    this.#endpoint.drained();
  };
}
