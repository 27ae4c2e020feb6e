// Takes deliveries and keeps only their receipts, so that any number can be settled together in little memory.

import { ACCEPTED, type DeliveryState } from "../../amqp/performatives.ts";
import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { Coordinator } from "../coordinator.ts";
import { type Delivery, RELEASED } from "../delivery.ts";
import { addressOf, type Destination, isNamed, requireDestination } from "../destination.ts";
import { closed } from "../failures.ts";
import { Inbox, type InboxOwner } from "../inbox.ts";
import type { Line } from "../line.ts";
import type { SourceOptions } from "../source.ts";
import { Transaction } from "../transaction.ts";
import { clock, Deferred, ignore, isTurnSpent, watch } from "../waiting.ts";

/** Well inside a broker's limit on one transaction, even with a report for each. */
const MOST_IN_A_COMMIT = 10_000;

export class Intake implements InboxOwner {
  readonly line: Line;
  readonly #inbox: Inbox;
  readonly #stallTimeoutMs: number;
  #held: Delivery[] = [];
  #putBack: Delivery | undefined;
  #waiting: Deferred | undefined;
  #coordinator: Coordinator | undefined;

  /** `get` outranks the queue's own get options, and sets its `truncate` aside. */
  constructor(line: Line, queue: Destination, get: string, options: SourceOptions, stallTimeoutMs = 30_000) {
    requireDestination(queue);
    const address = addressOf(queue);
    if (address.includes("?")) {
      throw new WaybillError(
        "ADDRESS_INVALID",
        `${quote(address)} has get options. Leave them out: the right ones are added.`,
      );
    }
    this.line = line;
    this.#stallTimeoutMs = stallTimeoutMs;
    const source = isNamed(queue) && queue.temporary && get === "none" ? queue : withSuffix(queue, `?get=${get}`);
    this.#inbox = new Inbox(line, source, options, this);
  }

  get heldCount(): number {
    return this.#held.length;
  }

  get isWaiting(): boolean {
    return this.#waiting !== undefined;
  }

  /** False once the broker has taken back what is held, as it does when a connection is lost. */
  get isIntact(): boolean {
    return this.#held[0]?.isLive ?? true;
  }

  open(signal?: AbortSignal): Promise<void> {
    return this.#inbox.open(signal);
  }

  /** Undefined if the time runs out or the signal aborts. With 0 the broker is asked for what it has now. */
  async next(timeoutMs: number | undefined, signal?: AbortSignal): Promise<Delivery | undefined> {
    const inbox = this.#inbox;
    const deadline = clock.elapsed() + (timeoutMs ?? Number.POSITIVE_INFINITY);
    if (isTurnSpent()) await new Promise<void>((resolve) => clock.defer(resolve));
    if (timeoutMs === 0 && !this.#putBack?.isLive && !inbox.hasMessage) await inbox.fetch();
    while (!signal?.aborted) {
      if (inbox.failure !== undefined) throw inbox.failure;
      const delivery = this.#putBack?.isLive ? this.#putBack : inbox.take();
      this.#putBack = undefined;
      const leftMs = deadline - clock.elapsed();
      if (delivery !== undefined || leftMs <= 0) return delivery;
      const waiting = new Deferred();
      this.#waiting = waiting;
      const stop = watch(timeoutMs === undefined ? 0 : Math.ceil(leftMs), () => waiting.resolve(), signal);
      inbox.topUp();
      await waiting.promise.finally(stop);
      this.#waiting = undefined;
    }
    return undefined;
  }

  /** What must follow those that are held. Throws if they have gone back to the broker. */
  async following(isDue: boolean): Promise<Delivery | undefined> {
    // Only a consumer that asks for all there is gets more of a unit of order while it holds part of it.
    let delivery = await this.next(0);
    if (delivery === undefined && isDue && this.isIntact) delivery = await this.next(this.#stallTimeoutMs);
    if (this.isIntact) return delivery;
    this.#putBack = delivery;
    throw cutOff();
  }

  hold(delivery: Delivery): void {
    this.#held.push(delivery.receipt());
  }

  /** For when it is no longer intact. */
  forget(): void {
    this.#held = [];
  }

  /** It is the next again. */
  putBack(delivery: Delivery): void {
    this.#putBack = delivery;
  }

  /** Settles all that is held, without waiting for the broker. */
  settle(outcome: DeliveryState): void {
    for (const receipt of this.#held.splice(0)) receipt.settle(outcome);
  }

  /** Settles all that is held, in such a way that it can come again before whatever was fetched ahead. */
  async giveBack(outcome: DeliveryState): Promise<void> {
    await this.#inbox.pause();
    this.settle(outcome);
    this.#putBack?.settle(RELEASED);
    this.#inbox.resume();
  }

  /** Resolves once the broker has stored it. One delivery needs no transaction, unless that must be known. */
  async acknowledge(mustBeStored: boolean): Promise<void> {
    if (!this.isIntact) {
      this.forget();
      throw cutOff();
    }
    if (this.#held.length <= (mustBeStored ? 0 : 1)) return this.settle(ACCEPTED);
    try {
      this.#coordinator ??= new Coordinator(this.line);
      await this.#coordinator.attached();
      while (this.#held.length > 0) {
        const transaction = new Transaction(this.#coordinator);
        for (const receipt of this.#held.splice(0, MOST_IN_A_COMMIT)) transaction.acknowledge(receipt);
        await transaction.commit();
      }
    } catch (error) {
      await this.giveBack(RELEASED);
      throw error;
    }
  }

  /** Gives back whatever is not settled, as if it had not been delivered. */
  async close(): Promise<void> {
    const reason = closed("consumer");
    await this.#inbox.pause();
    this.settle(RELEASED);
    this.#putBack?.settle(RELEASED);
    await Promise.all([this.#inbox.end(reason), this.#coordinator?.end(reason)].map((ending) => ending?.catch(ignore)));
  }

  decide(): boolean {
    return false;
  }

  onArrival(): void {
    this.#waiting?.resolve();
  }

  onEnded(): void {
    this.#waiting?.resolve();
  }
}

function withSuffix(queue: Destination, suffix: string): Destination {
  return isNamed(queue)
    ? { kind: queue.kind, temporary: queue.temporary, name: queue.name + suffix }
    : addressOf(queue) + suffix;
}

function cutOff(): WaybillError {
  const message = "The connection was lost before the whole had been acknowledged. It will come again from its start.";
  return new WaybillError("CONNECTION_LOST", message);
}
