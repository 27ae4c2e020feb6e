// What the consumers and producers of one session share.

import type { DeliveryState } from "../amqp/performatives.ts";
import type { WaybillError } from "../base/errors.ts";
import type { Consumer } from "./consumer-types.ts";
import type { Coordinator } from "./coordinator.ts";
import { closed } from "./failures.ts";
import type { Inbox } from "./inbox.ts";
import type { Line } from "./line.ts";
import { Listeners } from "./listeners.ts";
import type { MessageOutbox } from "./message-outbox.ts";
import type { Transaction } from "./transaction.ts";
import { ignore, within } from "./waiting.ts";

export type Mode = "auto" | "client" | "individual" | "duplicates-ok" | "transacted";

export interface SessionConsumer extends Consumer {
  readonly inbox: Inbox;
  readonly acknowledgements: { settleAll(outcome: DeliveryState): boolean };
  abandon(): void;
}

export class SessionState {
  readonly line: Line;
  readonly mode: Mode;
  readonly consumers: Set<SessionConsumer>;
  readonly outboxes = new Set<MessageOutbox>();
  readonly listeners: Listeners;
  coordinator: Coordinator | undefined;
  /** In a transacted session, gives the transaction that new work joins. */
  transaction: (() => Transaction) | undefined;
  #isClosed = false;

  constructor(line: Line, mode: Mode, consumers = new Set<SessionConsumer>()) {
    this.line = line;
    this.mode = mode;
    this.consumers = consumers;
    this.listeners = new Listeners(line);
  }

  requireOpen(): void {
    if (this.line.failure !== undefined) throw this.line.failure;
    if (this.#isClosed) throw closed("session");
  }

  /** Gives messages back, in such a way that they come again before those that were fetched ahead. */
  async rewind(giveBack: () => unknown): Promise<void> {
    const inboxes = Array.from(this.consumers, ({ inbox }) => inbox);
    try {
      await Promise.all(inboxes.map((inbox) => inbox.pause()));
      await giveBack();
    } finally {
      for (const inbox of inboxes) inbox.resume();
    }
  }

  async rewindOnFailure(conclude: () => Promise<void>): Promise<void> {
    await conclude().catch(async (error) => {
      await this.rewind(ignore);
      throw error;
    });
  }

  /** Lets the messages in hand be handled, and returns the first failure to close a consumer. */
  async closeConsumers(): Promise<WaybillError | undefined> {
    const consumers = [...this.consumers].filter(({ inbox }) => inbox.failure === undefined);
    const ended = Promise.all(consumers.map((consumer) => consumer.closed));
    for (const consumer of consumers) consumer.close().catch(ignore);
    await within(this.line.settings.closeTimeoutMs, ended).catch(ignore);
    for (const consumer of consumers) consumer.abandon();
    return (await ended).find((failure) => failure !== undefined);
  }

  /** Closing the coordinator's link rolls back whatever is open. */
  async closeSenders(): Promise<void> {
    const reason = closed("session");
    this.#isClosed = true;
    for (const transaction of this.coordinator?.openTransactions ?? []) transaction.onCutOff(reason);
    await Promise.all([...this.outboxes, this.coordinator].map((outbox) => outbox?.close(reason)));
  }
}
