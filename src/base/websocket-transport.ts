// Joins an open WebSocket to a protocol engine, at either end. What arrives is one byte stream, however it is cut.

import { isUtf8 } from "node:buffer";
import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import type { MessageTransport } from "./batched-output.ts";
import { KIB } from "./bytes.ts";
import { ReadPace } from "./read-pace.ts";
import { socketWrites } from "./socket-transport.ts";
import type { Endpoint } from "./transport.ts";

/** How long a peer has to read the last words and answer the close. */
const LINGER_MS = 2000;
const NORMAL_CLOSURE = 1000;
const READ_BYTES = 128 * KIB;

export class WebSocketTransport implements MessageTransport {
  /** Why the connection broke, if it did. */
  error: Error | undefined;
  readonly #webSocket: WebSocket;
  readonly #socket: Duplex;
  readonly #prefersText: boolean;
  readonly #pace: ReadPace;
  #endpoint!: Endpoint;
  #blocked = false;
  #midMessage = false;

  /**
   * `socket` is the one under it, which a client finds in the response of the `upgrade` event. With `prefersText`,
   * a whole message that is valid UTF-8 goes as text. Call `start` in the same turn.
   */
  constructor(webSocket: WebSocket, socket: Duplex, prefersText = false) {
    this.#webSocket = webSocket;
    this.#socket = socket;
    this.#prefersText = prefersText;
    this.#pace = new ReadPace(webSocket, READ_BYTES);
  }

  start(endpoint: Endpoint): void {
    this.#endpoint = endpoint;
    this.#webSocket.on("message", (bytes: Buffer) => {
      endpoint.receive(bytes, bytes.length);
      this.#pace.onRead(bytes.length);
    });
    this.#webSocket.on("close", () => endpoint.inputEnded());
    this.#webSocket.on("error", (error) => {
      this.error = error;
    });
  }

  write(bytes: Buffer): boolean {
    return this.writeMessages(bytes, [bytes.length]);
  }

  writeMessages(bytes: Buffer, ends: readonly number[]): boolean {
    const webSocket = this.#webSocket;
    // A closing one stays blocked, so that nothing more is counted as delivered before its end is noticed.
    if (webSocket.readyState !== webSocket.OPEN) return false;
    socketWrites.count++;
    this.#socket.cork();
    for (let i = 0, start = 0; start < bytes.length; i++) {
      const fin = i < ends.length;
      const end = fin ? ends[i]! : bytes.length;
      const part = bytes.subarray(start, end);
      const binary = !(this.#prefersText && fin && !this.#midMessage && isUtf8(part));
      webSocket.send(part, { binary, fin }, end === bytes.length ? this.#onWritten : undefined);
      this.#midMessage = !fin;
      start = end;
    }
    this.#socket.uncork();
    this.#blocked = webSocket.bufferedAmount > 0;
    return !this.#blocked;
  }

  end(): void {
    const webSocket = this.#webSocket;
    if (webSocket.readyState === webSocket.CLOSED) return;
    const timer = setTimeout(() => webSocket.terminate(), LINGER_MS);
    webSocket.once("close", () => clearTimeout(timer));
    this.#pace.resume();
    webSocket.close(NORMAL_CLOSURE);
  }

  pause(): void {
    this.#pace.pause();
  }

  resume(): void {
    this.#pace.resume();
  }

  readonly #onWritten = (error?: Error | null): void => {
    if (error || !this.#blocked) return;
    // What still waits may be a pong, whose write has no callback of ours.
    if (this.#webSocket.bufferedAmount > 0) {
      this.#socket.write("", this.#onWritten);
      return;
    }
    this.#blocked = false;
    this.#endpoint.drained();
  };
}
