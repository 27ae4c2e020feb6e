// Presents a request of Node's HTTP server to the logic.

import type { IncomingMessage, ServerResponse } from "node:http";
import type { Task } from "../base/clock.ts";
import type { Exchange, ResponseHeaders } from "../protocols/http/exchange.ts";

export class HttpExchange implements Exchange {
  readonly method: string;
  readonly target: string;
  isOver = false;
  onOver: ((wasAnswered: boolean) => void) | undefined;
  onDrained: Task | undefined;
  /** Added to the answer, whatever it is. */
  readonly extraHeaders: ResponseHeaders = [];
  readonly #request: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #isStale: () => boolean;

  constructor(request: IncomingMessage, response: ServerResponse, isStale: () => boolean) {
    this.method = request.method!;
    this.target = request.url!;
    this.#request = request;
    this.#response = response;
    this.#isStale = isStale;
  }

  /** Whether a silence on its connection is the broker's own. */
  get isAwaitingAnswer(): boolean {
    return this.#request.complete && !this.#response.headersSent;
  }

  /** Whether all of its answer has been handed to the socket. */
  get isWritten(): boolean {
    return this.#response.writableEnded && this.#response.socket !== null;
  }

  header(name: string): string | undefined {
    return this.#request.headers[name] as string | undefined;
  }

  readBody(onBytes: (bytes: Buffer) => void, onEnd: Task): void {
    // Until now a refusal could spare the caller its upload.
    if (this.header("expect") !== undefined && this.#request.httpVersion === "1.1") this.#response.writeContinue();
    this.#request
      .on("data", (bytes) => this.#abortIfStale() || onBytes(bytes))
      .on("end", () => this.#abortIfStale() || onEnd());
  }

  pause(): void {
    this.#request.pause();
  }

  resume(): void {
    this.#request.resume();
  }

  beginAnswer(status: number, headers: ResponseHeaders): void {
    if (this.isOver) return;
    this.#response.writeHead(status, [...headers, ...this.extraHeaders]);
    // A caller that is refused halfway through its body may read nothing until it has sent the rest.
    if (!this.#request.complete) this.#request.resume();
  }

  write(bytes: Buffer, isLast: boolean): boolean {
    if (this.isOver || this.#abortIfStale()) return false;
    const response = this.#response;
    const copy = bytes.length === 0 ? bytes : Buffer.from(bytes);
    if (isLast) response.end(copy);
    else if (!response.write(copy)) {
      response.once("drain", () => this.onDrained?.());
      return false;
    }
    return true;
  }

  abort(): void {
    this.#request.socket.destroy();
  }

  end(wasAnswered: boolean): void {
    if (this.isOver) return;
    this.isOver = true;
    this.onOver?.(wasAnswered);
  }

  #abortIfStale(): boolean {
    const isStale = this.#isStale();
    if (isStale) this.abort();
    return isStale;
  }
}
