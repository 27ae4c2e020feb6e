// Counts the memory held by a connection's unconfirmed sends.

import { MIB } from "../base/bytes.ts";
import { WaybillError } from "../base/errors.ts";
import { Deferred } from "./waiting.ts";

/** About what the promise and the records of one send take. */
const BYTES_PER_SEND = 300;
/** Enough in flight to keep a broker busy. More would only make the collector's work longer. */
const AMPLE_BYTES = 4 * MIB;
const READY = Promise.resolve();

export class Unconfirmed {
  #bytes = 0;
  readonly #limit: number;
  readonly #ample: number;
  #room: Deferred | undefined;

  constructor(limit: number) {
    this.#limit = limit;
    this.#ample = Math.min(AMPLE_BYTES, limit / 2);
  }

  /** The message that crosses the limit is let through, so that one of any size can be sent. */
  requireRoom(): void {
    if (this.#bytes < this.#limit) return;
    const remedy = "Await each send, or ready() before each, or raise maxUnconfirmedBytes.";
    throw new WaybillError("LIMIT_EXCEEDED", `Unconfirmed sends already hold ${this.#limit} bytes. ${remedy}`);
  }

  add(messageBytes: number): void {
    this.#bytes += messageBytes + BYTES_PER_SEND;
  }

  remove(messageBytes: number): void {
    this.#bytes -= messageBytes + BYTES_PER_SEND;
    if (this.#room === undefined || this.#bytes >= this.#ample) return;
    this.#room.resolve();
    this.#room = undefined;
  }

  ready(): Promise<void> {
    if (this.#bytes < this.#ample) return READY;
    this.#room ??= new Deferred();
    return this.#room.promise;
  }
}
