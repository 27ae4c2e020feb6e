// A topic: feeds each subscription's queue with a row that points at one stored body.

import { type Row, RowFlag } from "../store/row.ts";
import type { Consumer } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import { Queue } from "./queue.ts";
import type { ConsumerSink } from "./shard.ts";

export class Topic {
  readonly #context: RouterContext;
  readonly #address: string;
  readonly #subscriptions = new Set<Queue>();

  constructor(context: RouterContext, address: string) {
    this.#context = context;
    this.#address = address;
  }

  get hasSubscribers(): boolean {
    return this.#subscriptions.size > 0;
  }

  add(message: Row): void {
    if (this.#subscriptions.size > 1) message.flags |= RowFlag.shared;
    for (const subscription of this.#subscriptions) subscription.add(message);
  }

  /** The subscription lasts as long as its consumer. */
  subscribe(sink: ConsumerSink): Consumer {
    const { tables } = this.#context.store;
    const table = tables.create(JSON.stringify({ subscriberOf: this.#address }), false);
    const subscription = new Queue(this.#context, table, {
      address: this.#address,
      onConsumerLeft: () => {
        this.#subscriptions.delete(subscription);
        this.#context.countDiscards("subscriber-left", table.count);
        tables.drop(table);
      },
    });
    this.#subscriptions.add(subscription);
    return subscription.attach("topic", sink);
  }
}
