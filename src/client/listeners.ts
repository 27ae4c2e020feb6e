// Runs a session's listeners in turn, one message at a time, and retries those that throw.

import { messageOf, WaybillError } from "../base/errors.ts";
import { printable } from "../base/text.ts";
import type { Listener } from "./consumer-types.ts";
import type { Delivery } from "./delivery.ts";
import type { Inbox } from "./inbox.ts";
import type { Line } from "./line.ts";
import { clock, isTurnSpent, pause } from "./waiting.ts";

export interface Listening {
  readonly inbox: Inbox;
  readonly listener: Listener | undefined;
  readonly closing: AbortController;
  readonly hasMessage: boolean;
  handOver(): Delivery | undefined;
  finish(handled: boolean): void;
}

export class Listeners {
  /** In a transacted session, what a throw leads to in place of retries. */
  rollBack: (() => Promise<void>) | undefined;
  readonly #line: Line;
  /** Those that may have a message, in the order of their turns. */
  readonly #due = new Set<Listening>();
  #isRunning = false;

  constructor(line: Line) {
    this.#line = line;
  }

  wake(consumer: Listening): void {
    this.#due.add(consumer);
    if (this.#isRunning) return;
    this.#isRunning = true;
    // The program's code never runs in the middle of the frames that are being read.
    clock.defer(() => void this.#run());
  }

  async #run(): Promise<void> {
    // A set's loop also reaches what is added meanwhile.
    for (const consumer of this.#due) {
      do {
        if (isTurnSpent()) await new Promise<void>((resolve) => clock.defer(resolve));
        const delivery = consumer.hasMessage ? consumer.handOver() : undefined;
        if (delivery === undefined) break;
        let handled = true;
        try {
          const result = consumer.listener!(delivery);
          if (result !== undefined) await result;
        } catch (error) {
          handled = await this.#retry(consumer, delivery, error);
        }
        consumer.finish(handled);
      } while (this.#due.size === 1);
      this.#due.delete(consumer);
      if (consumer.hasMessage) this.#due.add(consumer);
      else consumer.inbox.topUp();
    }
    this.#isRunning = false;
  }

  /** Returns whether the message was handled in the end. */
  async #retry(consumer: Listening, delivery: Delivery, firstError: unknown): Promise<boolean> {
    const { listenerRetries, listenerRetryDelayMs } = this.#line.settings;
    const { signal } = consumer.closing;
    let cause = firstError;
    for (let retry = 0; retry < listenerRetries && this.rollBack === undefined; retry++) {
      if (retry > 0) await pause(listenerRetryDelayMs, signal);
      if (!delivery.isLive || signal.aborted) break;
      delivery.isRetried = true;
      try {
        await consumer.listener!(delivery);
        return true;
      } catch (error) {
        cause = error;
      }
    }
    if (this.rollBack === undefined) delivery.fail();
    else await this.rollBack();
    const message = `A listener threw, so its message was not acknowledged: ${describe(cause)}`;
    this.#line.report(new WaybillError("LISTENER_FAILED", message, { cause }));
    return false;
  }
}

/** Anything at all can be thrown, even a value that has no text. */
function describe(thrown: unknown): string {
  return thrown instanceof Error || typeof thrown === "string"
    ? printable(String(messageOf(thrown)))
    : "see the cause.";
}
