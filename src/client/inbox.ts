// Receives a given number of messages from one address, asking for no more than that.

import { ProtocolError } from "../amqp/conditions.ts";
import type { Ending } from "../amqp/link.ts";
import { ACCEPTED } from "../amqp/performatives.ts";
import type { Receiver, ReceiverHandler } from "../amqp/receiver.ts";
import { ByteBuffer } from "../base/byte-buffer.ts";
import { MIB } from "../base/bytes.ts";
import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { Fifo } from "../base/fifo.ts";
import { decodeMessage, type IncomingMessage } from "./message.ts";

const MOST_PREFETCHED = 500;
const PREFETCHED_BYTES = 8 * MIB;

export interface ReceivedMessage extends IncomingMessage {
  accept(): void;
}

export class Inbox implements ReceiverHandler {
  readonly #link: Receiver;
  readonly #explain: (ending: Ending) => Error;
  readonly #arriving = new ByteBuffer();
  readonly #arrived = new Fifo<{ bytes: Buffer; deliveryId: number }>();
  /** Messages that are still to arrive. */
  #wanted: number;
  /** Unknown until the first message has come, so that only one is asked for. */
  #largestBytes = 0;
  #failure: Error | undefined;
  #onChange: Task = () => {};

  constructor(link: Receiver, address: string, count: number, explain: (ending: Ending) => Error) {
    this.#link = link;
    this.#wanted = count;
    this.#explain = explain;
    link.attach({ source: { kind: "source", address }, target: { kind: "target" } }, this);
  }

  async *messages(signal: AbortSignal | undefined): AsyncGenerator<ReceivedMessage> {
    const onAbort = (): void => this.#onChange();
    signal?.addEventListener("abort", onAbort);
    try {
      while (!signal?.aborted && this.#wanted + this.#arrived.size > 0) {
        if (this.#failure !== undefined) throw this.#failure;
        const next = this.#arrived.shift();
        this.#topUp();
        if (next !== undefined) yield this.#open(next.bytes, next.deliveryId);
        else await new Promise<void>((resolve) => (this.#onChange = resolve));
      }
    } finally {
      signal?.removeEventListener("abort", onAbort);
    }
  }

  onAttached(): void {
    this.#topUp();
  }

  onPayload(bytes: Buffer, start: number, end: number, more: boolean): void {
    this.#arriving.append(bytes, start, end);
    if (more) return;
    this.#wanted--;
    this.#largestBytes = Math.max(this.#largestBytes, this.#arriving.length, 1);
    this.#arrived.push({ bytes: this.#arriving.take(), deliveryId: this.#link.deliveryId });
    this.#onChange();
  }

  onAborted(): void {
    this.#arriving.release();
    this.#topUp();
  }

  onDetached(ending: Ending): void {
    this.#failure = this.#explain(ending);
    this.#onChange();
  }

  #topUp(): void {
    const link = this.#link;
    const prefetch =
      this.#largestBytes === 0 ? 1 : Math.min(MOST_PREFETCHED, Math.ceil(PREFETCHED_BYTES / this.#largestBytes));
    const begun = this.#arriving.length > 0 ? 1 : 0;
    const credit = Math.min(this.#wanted, prefetch - this.#arrived.size) - begun;
    if (link.active && credit > link.credit && link.credit + this.#arrived.size <= prefetch / 2) link.grant(credit);
  }

  #open(bytes: Buffer, deliveryId: number): ReceivedMessage {
    try {
      return { ...decodeMessage(bytes), accept: () => this.#link.settle(deliveryId, ACCEPTED) };
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.#link.settle(deliveryId, {
        kind: "rejected",
        error: { condition: error.condition, description: error.message },
      });
      throw new WaybillError("MESSAGE_INVALID", `A message could not be read, and was rejected. ${error.message}`);
    }
  }
}
