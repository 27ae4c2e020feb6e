// The messages that one consumer has handed over and not settled, and what each mode does with them.

import { ACCEPTED, type DeliveryState } from "../amqp/performatives.ts";
import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { type Delivery, FAILED } from "./delivery.ts";
import type { SessionState } from "./session-state.ts";
import type { Transaction } from "./transaction.ts";

/** In `duplicates-ok` mode, the most handled messages that wait to be acknowledged together, and for how long. */
const LAZY_COUNT = 256;
const LAZY_MS = 100;

export class Acknowledgements {
  readonly isAutomatic: boolean;
  hasAcknowledged = false;
  onAllSettled: Task | undefined;
  readonly #session: SessionState;
  readonly #unsettled = new Set<Delivery>();
  /** In an automatic mode there is only one. */
  #only: Delivery | undefined;
  #handled: Delivery[] = [];
  #handledSince = 0;
  #transaction: Transaction | undefined;

  constructor(session: SessionState) {
    this.#session = session;
    this.isAutomatic = session.mode === "auto" || session.mode === "duplicates-ok";
  }

  /** Whether the program has messages that it must settle itself. */
  get isOwed(): boolean {
    return this.#unsettled.size > 0;
  }

  onHandedOver(delivery: Delivery, transaction: Transaction | undefined): void {
    this.#transaction = transaction;
    if (transaction !== undefined) transaction.acknowledge(delivery);
    else if (this.isAutomatic) this.#only = delivery;
    else this.#unsettled.add(delivery);
  }

  onFinished(delivery: Delivery, handled: boolean, hasMore: boolean): void {
    if (!this.isAutomatic) return;
    this.#only = undefined;
    if (handled && this.#session.mode === "duplicates-ok") {
      if (this.#handled.push(delivery) === 1) this.#handledSince = Date.now();
      if (!hasMore || this.#handled.length >= LAZY_COUNT || Date.now() - this.#handledSince >= LAZY_MS) this.#flush();
    } else {
      this.#flush();
      this.#settle(delivery, handled ? ACCEPTED : FAILED);
    }
  }

  decide(delivery: Delivery, outcome: DeliveryState): boolean {
    const { mode, consumers } = this.#session;
    if (mode === "transacted") {
      if (outcome === ACCEPTED) return true;
      throw new WaybillError("USAGE", "A transaction decides the fate of its messages. Commit it or roll it back.");
    }
    if (mode !== "client" || outcome !== ACCEPTED || !delivery.isLive) return this.#settle(delivery, outcome);
    let all = true;
    for (const consumer of consumers) all = consumer.acknowledgements.settleAll(ACCEPTED) && all;
    return all;
  }

  /** Returns whether each was in time. */
  settleAll(outcome: DeliveryState): boolean {
    let all = true;
    this.#flush();
    if (this.#only !== undefined) this.#settle(this.#only, outcome);
    for (const delivery of this.#unsettled) all = this.#settle(delivery, outcome) && all;
    return all;
  }

  async sent(): Promise<void> {
    if (this.#session.line.wire !== undefined) await this.#transaction?.declared;
  }

  #flush(): void {
    if (this.#handled.length === 0) return;
    for (const delivery of this.#handled) this.#settle(delivery, ACCEPTED);
    this.#handled = [];
  }

  #settle(delivery: Delivery, outcome: DeliveryState): boolean {
    if (!this.isAutomatic) this.#unsettled.delete(delivery);
    this.hasAcknowledged ||= outcome === ACCEPTED;
    const inTime = delivery.settle(outcome);
    if (this.onAllSettled !== undefined && !this.isOwed) this.onAllSettled();
    return inTime;
  }
}
