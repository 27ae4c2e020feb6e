// Hands an inbox's messages to the program, by `receive`, a loop or a listener.
// Invariant: a message is acknowledged only if the program says so, comes back for more, or returns from its listener.

import type { DeliveryState } from "../amqp/performatives.ts";
import { WaybillError } from "../base/errors.ts";
import { Fifo } from "../base/fifo.ts";
import { Acknowledgements } from "./acknowledgements.ts";
import { check } from "./checks.ts";
import type { Consumer, Listener, ReceiveOptions } from "./consumer-types.ts";
import { type Delivery, FAILED } from "./delivery.ts";
import type { Destination } from "./destination.ts";
import { aborted, closed } from "./failures.ts";
import { Inbox, type InboxOwner } from "./inbox.ts";
import type { Message } from "./message-types.ts";
import { abortSignal, duration } from "./options.ts";
import type { SessionState } from "./session-state.ts";
import { isDurable, type SourceOptions } from "./source.ts";
import { clock, Deferred, ignore, isTurnSpent, watch } from "./waiting.ts";

type Waiter = Deferred<Delivery | undefined>;

const RECEIVE_RULES = { timeoutMs: duration, signal: abortSignal };
const DONE = { done: true, value: undefined } as const;

export class OpenConsumer implements Consumer, InboxOwner {
  readonly inbox: Inbox;
  readonly acknowledgements: Acknowledgements;
  readonly options: SourceOptions;
  readonly listener: Listener | undefined;
  /** Aborts when the consumer starts to close. */
  readonly closing = new AbortController();
  readonly #session: SessionState;
  readonly #waiters = new Fifo<Waiter>();
  readonly #closed = new Deferred<WaybillError | undefined>();
  /** The message that was handed over last, until the program has finished with it. */
  #inHand: Delivery | undefined;
  /** Whether a listener or a loop has it, which a close waits for. */
  #isBusy = false;
  #isClosing = false;
  #isEnding = false;
  #isOpen = false;
  #stopWatching = ignore;

  constructor(session: SessionState, destination: Destination, options: SourceOptions, listener?: Listener) {
    this.#session = session;
    this.options = options;
    this.listener = listener;
    this.inbox = new Inbox(session.line, destination, options, this);
    this.acknowledgements = new Acknowledgements(session);
  }

  get closed(): Promise<WaybillError | undefined> {
    return this.#closed.promise;
  }

  get isWaiting(): boolean {
    return this.listener === undefined ? this.#waiters.size > 0 : !this.#isBusy;
  }

  get hasMessage(): boolean {
    return this.inbox.hasMessage && !this.#isClosing;
  }

  async open(): Promise<this> {
    const { signal } = this.options;
    this.#session.consumers.add(this);
    await this.inbox.open(signal);
    this.#isOpen = true;
    this.#stopWatching = watch(0, () => this.#closeWhenIdle(), signal);
    if (signal?.aborted) this.#startClosing();
    return this;
  }

  async receive(options: ReceiveOptions = {}): Promise<Message | undefined> {
    check(options, RECEIVE_RULES, "The call to receive");
    const { timeoutMs, signal } = options;
    if (signal?.aborted) throw aborted(signal);
    const isOver = this.#isClosing && this.inbox.left > 0 && !this.#awaitsVerdict();
    if (isOver) throw this.inbox.failure ?? closed("consumer");
    const waiter = this.#ask();
    if (!(waiter instanceof Deferred)) return waiter;
    const giveUp = (error?: Error): void => {
      this.#waiters.keepOnly((other) => other !== waiter);
      if (error === undefined) waiter.resolve(undefined);
      else waiter.reject(error);
      this.inbox.topUp();
    };
    const stop = watch(timeoutMs ?? 0, giveUp, signal, () => giveUp(aborted(signal!)));
    if (timeoutMs === 0)
      this.inbox
        .fetch()
        .then(this.#serve)
        .then(() => giveUp(), giveUp);
    return waiter.promise.finally(stop);
  }

  [Symbol.asyncIterator](): AsyncIterableIterator<Message> {
    return this.loop(false);
  }

  /** With `closes`, leaving the loop closes the consumer. */
  loop(closes: boolean): AsyncIterableIterator<Message> {
    const leave = async (): Promise<typeof DONE> => {
      if (closes) await this.close();
      return DONE;
    };
    const step = (value: Delivery | undefined): IteratorResult<Message> | Promise<typeof DONE> => {
      if (value === undefined && !this.#isClosing && closes) return this.#retire().then(() => DONE);
      if (value === undefined) return leave();
      this.#isBusy = true;
      return { done: false, value };
    };
    // A loop whose `next` rejects never calls `return`.
    const quit = async (error: unknown): Promise<never> => {
      await leave().catch(ignore);
      throw error;
    };
    return {
      next: () => {
        try {
          const waiter = this.#ask();
          return waiter instanceof Deferred ? waiter.promise.then(step, quit) : Promise.resolve(step(waiter));
        } catch (error) {
          return quit(error);
        }
      },
      // A break and a throw look the same from here, so neither may acknowledge.
      return: () => {
        if (this.#isBusy) this.#giveBack();
        return leave();
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }

  async close(): Promise<void> {
    const hadFailed = this.inbox.failure !== undefined && !this.#isClosing;
    this.#startClosing();
    const failure = this.#isBusy || hadFailed ? undefined : await this.closed;
    if (failure !== undefined && failure !== this.inbox.failure) throw failure;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Closes without waiting any longer for the message in hand. */
  abandon(): void {
    this.#startClosing();
    if (this.#isBusy) this.#giveBack();
  }

  /** The next message, which from now on is the program's. */
  handOver(): Delivery | undefined {
    // First, since an XA session outside a branch throws.
    const transaction = this.#session.transaction?.();
    const wasBusy = this.#isBusy;
    this.#isBusy ||= this.listener !== undefined;
    const delivery = this.inbox.take();
    if (delivery === undefined) this.#isBusy = wasBusy;
    else this.acknowledgements.onHandedOver(delivery, transaction);
    this.#inHand = delivery;
    return delivery;
  }

  /** The program has finished with the message in hand. */
  finish(handled: boolean): void {
    const delivery = this.#inHand;
    const wasBusy = this.#isBusy;
    this.#inHand = undefined;
    this.#isBusy = false;
    if (delivery !== undefined) this.acknowledgements.onFinished(delivery, handled, this.inbox.hasMessage);
    if (this.#isClosing && (wasBusy || delivery !== undefined)) void this.#end();
    else if (this.listener !== undefined && this.inbox.left === 0) this.#retire().catch(ignore);
  }

  decide(delivery: Delivery, outcome: DeliveryState): boolean {
    const decided = this.acknowledgements.decide(delivery, outcome);
    // A program that has settled its message holds up no close, even one that it awaits.
    if (this.listener === undefined && !this.#session.transaction && this.#inHand?.isSettled) this.finish(true);
    return decided;
  }

  onArrival(): void {
    if (this.listener !== undefined) this.#session.listeners.wake(this);
    else if (this.#waiters.size > 0) this.#serve();
  }

  onEnded(error: WaybillError): void {
    this.#session.consumers.delete(this);
    this.#stopWatching();
    if (this.#isEnding) return;
    const wasClosed = error.code === "CLOSED";
    this.closing.abort();
    this.#closed.resolve(wasClosed ? undefined : error);
    while (this.#waiters.size > 0) this.#waiters.shift()!.reject(error);
    // The line reports its own end.
    const isUntold = this.listener !== undefined && this.#isOpen && this.#session.line.failure === undefined;
    if (isUntold && !wasClosed) this.#session.line.report(error);
  }

  /** The next message if it may be handed over now, else something to wait on; undefined if none will come. */
  #ask(): Delivery | Waiter | undefined {
    if (this.listener !== undefined) throw misuse("This consumer has a listener. Make another to receive from.");
    if (this.#waiters.size > 0 && this.acknowledgements.isAutomatic) {
      throw misuse(
        'Two calls cannot wait on one consumer that acknowledges automatically. Use an "individual" session.',
      );
    }
    this.finish(true);
    if (this.#isClosing || this.inbox.left === 0) return undefined;
    if (this.inbox.failure !== undefined) throw this.inbox.failure;
    const mustYield = this.inbox.hasMessage && isTurnSpent();
    const delivery = mustYield || this.#waiters.size > 0 ? undefined : this.handOver();
    if (delivery !== undefined) return delivery;
    const waiter: Waiter = new Deferred();
    this.#waiters.push(waiter);
    if (mustYield) clock.defer(this.#serve);
    else this.inbox.topUp();
    return waiter;
  }

  readonly #serve = (): void => {
    while (this.#waiters.size > 0 && this.hasMessage) {
      const waiter = this.#waiters.shift()!;
      try {
        const delivery = this.handOver();
        if (delivery !== undefined) waiter.resolve(delivery);
        else this.#waiters.push(waiter);
      } catch (error) {
        waiter.reject(error as Error);
      }
    }
    if (this.inbox.left === 0) this.#dismissWaiters();
    this.inbox.topUp();
  };

  /** It has reached its limit. A close would give back what the program has yet to acknowledge, so it waits for that. */
  async #retire(): Promise<void> {
    if (this.acknowledgements.isOwed) this.acknowledgements.onAllSettled = () => this.#startClosing();
    else await this.close();
  }

  #dismissWaiters(): void {
    while (this.#waiters.size > 0) this.#waiters.shift()!.resolve(undefined);
  }

  /** Whether it depends on the program's next call what becomes of the message in hand. */
  #awaitsVerdict(): boolean {
    return this.acknowledgements.isAutomatic && this.#inHand?.isSettled === false;
  }

  #closeWhenIdle(): void {
    this.#isClosing = true;
    this.closing.abort();
    this.#dismissWaiters();
    if (!this.#isBusy && !this.#awaitsVerdict()) void this.#end();
  }

  #startClosing(): void {
    this.#closeWhenIdle();
    // A close after `receive` looks the same at the end of a block and during a throw, so it may not acknowledge.
    if (!this.#isBusy && this.#awaitsVerdict()) this.#giveBack();
  }

  /** The program may have handled the message and expect never to see it again, so it is told. */
  #giveBack(): void {
    if (this.#awaitsVerdict() && this.#inHand!.isLive) this.#session.line.report(notAcknowledged());
    this.finish(false);
  }

  async #end(): Promise<void> {
    // A transaction's acknowledgements cannot be sent until it has its id.
    await this.acknowledgements.sent();
    if (this.#isEnding) return;
    this.#isEnding = true;
    this.acknowledgements.settleAll(FAILED);
    const failure = await this.inbox
      .end(closed("consumer"), isDurable(this.options))
      .then(ignore, (cause: WaybillError) => {
        const message = `${cause.message} Messages that were acknowledged last may be delivered again.`;
        return this.acknowledgements.hasAcknowledged ? new WaybillError(cause.code, message, { cause }) : undefined;
      });
    this.#closed.resolve(failure ?? undefined);
  }
}

function notAcknowledged(): WaybillError {
  const problem = "A message went back as failed, since its loop was left or its consumer closed while it was in hand.";
  return new WaybillError("NOT_ACKNOWLEDGED", `${problem} If it was handled, call its acknowledge() first.`);
}

function misuse(message: string): WaybillError {
  return new WaybillError("USAGE", message);
}
