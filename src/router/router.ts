// One shard: the destinations by name, on one store.

import type { Clock, Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Edits } from "../message/edit.ts";
import type { Row } from "../store/row.ts";
import type { Store } from "../store/store.ts";
import type { Table } from "../store/table.ts";
import type { DiscardReason, MessageHome, RouterContext } from "./context.ts";
import { DEAD_MESSAGE_QUEUE, deadLetter } from "./dead-letters.ts";
import { Producer, type ProducerHost } from "./producer.ts";
import { Queue } from "./queue.ts";
import { Rewriter } from "./rewriter.ts";
import type { Address, ConsumerSink, ProducerListener, Reply, Shard, ShardConsumer, ShardProducer } from "./shard.ts";
import { Topic } from "./topic.ts";

export const RESERVED_PREFIX = "mq.";

export interface RouterOptions {
  readonly store: Store;
  readonly clock: Clock;
  readonly maxAttempts: number;
  readonly maxDestinations: number;
}

export class Router implements Shard, RouterContext, ProducerHost {
  readonly store: Store;
  readonly clock: Clock;
  readonly maxAttempts: number;
  readonly discards = new Map<DiscardReason, number>();
  readonly waitingForRelief = new Set<ProducerListener>();
  readonly #maxDestinations: number;
  readonly #queues = new Map<string, Queue>();
  readonly #topics = new Map<string, Topic>();
  readonly #rewriter: Rewriter;
  readonly #deadMessages: Queue;

  constructor({ store, clock, maxAttempts, maxDestinations }: RouterOptions) {
    this.store = store;
    this.clock = clock;
    this.maxAttempts = maxAttempts;
    this.#maxDestinations = maxDestinations;
    this.#rewriter = new Rewriter(store, clock);
    for (const table of store.tables.byId.values()) {
      if (table.definition !== "") this.#addQueue(JSON.parse(table.definition).queue, table);
    }
    this.#deadMessages = this.#queues.get(DEAD_MESSAGE_QUEUE) ?? this.#addQueue(DEAD_MESSAGE_QUEUE);
    store.onRelief = () => this.#onRelief();
  }

  openProducer(address: Address | undefined, listener: ProducerListener, reply: Reply<ShardProducer>): void {
    const destination = address && this.resolve(address);
    reply(destination instanceof WaybillError ? destination : new Producer(this, this, destination, listener));
  }

  openConsumer(address: Address, sink: ConsumerSink, reply: Reply<ShardConsumer>): void {
    const destination = this.resolve(address);
    if (destination instanceof Queue) reply(destination.attach("queue", sink));
    else reply(destination instanceof Topic ? destination.subscribe(sink) : destination);
  }

  flush(done: Task): void {
    this.#rewriter.whenDone(() => this.store.whenSynced({ onSynced: () => done() }, 0));
  }

  /** For a clean stop, once every session has closed. The store may be closed when this calls back. */
  stop(done: Task): void {
    this.flush(() => {
      for (const queue of this.#queues.values()) queue.prepareToStop();
      done();
    });
  }

  resolve({ name, kind }: Address): Queue | Topic | WaybillError {
    const existing = (kind !== "topic" && this.#queues.get(name)) || (kind !== "queue" && this.#topics.get(name));
    if (existing) return existing;
    if (name.startsWith(RESERVED_PREFIX)) {
      const message = `There is no ${quote(name)}, and names that begin with "${RESERVED_PREFIX}" are the broker's. Choose another.`;
      return new WaybillError("NOT_FOUND", message);
    }
    if (this.#queues.size - 1 + this.#topics.size >= this.#maxDestinations) {
      const message = `${quote(name)} was not created: there are ${this.#maxDestinations} destinations. Raise limits.maxDestinations.`;
      return new WaybillError("LIMIT_EXCEEDED", message);
    }
    if (kind !== "topic") return this.#addQueue(name);
    const topic = new Topic(this, `/topic/${name}`);
    this.#topics.set(name, topic);
    return topic;
  }

  countDiscards(reason: DiscardReason, count: number): void {
    this.discards.set(reason, (this.discards.get(reason) ?? 0) + count);
  }

  deadLetter(home: MessageHome, row: Row, comment: string, exception?: string): void {
    deadLetter(this, this.#deadMessages, home, row, comment, exception);
  }

  rewrite(table: Table, sequence: number, edits: Edits, done: (row: Row | undefined) => void): void {
    this.#rewriter.add({ table, sequence, edits, done });
  }

  #addQueue(name: string, table = this.store.tables.create(JSON.stringify({ queue: name }), true)): Queue {
    const queue = new Queue(this, table, { address: `/queue/${name}`, isLastResort: name === DEAD_MESSAGE_QUEUE });
    this.#queues.set(name, queue);
    return queue;
  }

  #onRelief(): void {
    if (this.waitingForRelief.size === 0) return;
    const listeners = [...this.waitingForRelief];
    this.waitingForRelief.clear();
    for (const listener of listeners) listener.onRelief();
  }
}
