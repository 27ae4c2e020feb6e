// A shard's consumer as a session hands it out, so that the session learns when it closes.

import type { Task } from "../base/clock.ts";
import type { Abandon, DestinationKind, Settlement, ShardConsumer, ShardTransaction } from "../router/shard.ts";

export class SessionConsumer implements ShardConsumer {
  readonly kind: DestinationKind;
  readonly #consumer: ShardConsumer;
  readonly #onClose: Task;

  constructor(consumer: ShardConsumer, onClose: Task) {
    this.kind = consumer.kind;
    this.#consumer = consumer;
    this.#onClose = onClose;
  }

  resume(): void {
    this.#consumer.resume();
  }

  setDraining(draining: boolean): void {
    this.#consumer.setDraining(draining);
  }

  settle(tag: number, how: Settlement): boolean {
    return this.#consumer.settle(tag, how);
  }

  settleIn(transaction: ShardTransaction, tag: number, how: Settlement, keep: boolean): void {
    this.#consumer.settleIn(transaction, tag, how, keep);
  }

  close(unsettled: Abandon): void {
    this.#onClose();
    this.#consumer.close(unsettled);
  }
}
