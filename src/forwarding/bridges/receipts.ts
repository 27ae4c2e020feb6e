// How a source is told that its messages are safe here. Invariant: it is never told before they are on the disk.

import { ACCEPTED } from "../../amqp/performatives.ts";
import type { Receiver } from "../../amqp/receiver.ts";
import type { Transaction } from "../../router/transactions.ts";
import type { SyncWaiter } from "../../store/journal.ts";
import type { Store } from "../../store/store.ts";

export interface Receipts {
  /** That the next message joins. */
  readonly transaction: Transaction | undefined;
  /** Whether the source has answered all that it was told. */
  readonly isIdle: boolean;
  /** The message has been put, in this very change. */
  add(link: Receiver, deliveryId: number): void;
  stop(): void;
}

/** Accepts each message by itself. */
export class PlainReceipts implements Receipts, SyncWaiter {
  readonly transaction = undefined;
  readonly isIdle = true;
  readonly #store: Store;
  readonly #onSettled: (count: number) => void;
  #link: Receiver | undefined;

  constructor(store: Store, onSettled: (count: number) => void) {
    this.#store = store;
    this.#onSettled = onSettled;
  }

  add(link: Receiver, deliveryId: number): void {
    this.#link = link;
    if (link.presettled) this.#onSettled(1);
    else this.#store.whenSynced(this, deliveryId);
  }

  onSynced(deliveryId: number): void {
    if (!this.#link?.active) return;
    this.#link.settle(deliveryId, ACCEPTED);
    this.#onSettled(1);
  }

  stop(): void {
    this.#link = undefined;
  }
}
