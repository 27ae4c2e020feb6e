// Sends messages to one address, and tells each caller what became of its own.

import type { Ending } from "../amqp/link.ts";
import type { DeliveryState } from "../amqp/performatives.ts";
import type { Sender, SenderHandler } from "../amqp/sender.ts";
import { Fifo } from "../base/fifo.ts";
import { refusal } from "./failures.ts";

const PIECE_BYTES = 2 ** 16;

interface Send {
  readonly bytes: Buffer;
  readonly token: number;
  sentBytes: number;
}

export class Outbox implements SenderHandler {
  ended = false;
  readonly #link: Sender;
  readonly #explain: (ending: Ending) => Error;
  readonly #unsent = new Fifo<Send>();
  readonly #callers = new Map<number, (error?: Error) => void>();
  #nextToken = 0;

  constructor(link: Sender, address: string, explain: (ending: Ending) => Error) {
    this.#link = link;
    this.#explain = explain;
    link.attach({ source: { kind: "source" }, target: { kind: "target", address } }, this);
  }

  send(bytes: Buffer): Promise<void> {
    return new Promise((resolve, reject) => {
      const token = this.#nextToken++;
      this.#callers.set(token, (error) => (error === undefined ? resolve() : reject(error)));
      this.#unsent.push({ bytes, token, sentBytes: 0 });
      this.onSendable();
    });
  }

  onSendable(): void {
    for (let next = this.#unsent.first; next !== undefined && this.#link.canSend(); next = this.#unsent.first) {
      const { bytes, token, sentBytes } = next;
      next.sentBytes = Math.min(bytes.length, sentBytes + PIECE_BYTES);
      const continues = next.sentBytes < bytes.length;
      this.#link.send(bytes, sentBytes, next.sentBytes, token, continues);
      if (!continues) this.#unsent.shift();
    }
  }

  onOutcome(token: number, deliveryId: number, state: DeliveryState | undefined, settled: boolean): void {
    if (!settled) this.#link.settle(deliveryId, state);
    const error =
      state?.kind === "accepted" ? undefined : refusal(state?.kind === "rejected" ? state.error : undefined);
    this.#callers.get(token)?.(error);
    this.#callers.delete(token);
  }

  onDetached(ending: Ending): void {
    this.ended = true;
    for (const answer of this.#callers.values()) answer(this.#explain(ending));
  }
}
