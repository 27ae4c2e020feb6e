// One transaction: its id at the broker, the work that waits for that id, and its ending.
// Invariant: once any of its work has failed or been cut off, it is never committed or prepared.

import { transferState } from "../amqp/frame-output.ts";
import { ACCEPTED, type DeliveryState, declare, discharge } from "../amqp/performatives.ts";
import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import type { Answer, Coordinator } from "./coordinator.ts";
import { type Delivery, FAILED } from "./delivery.ts";
import { refusal } from "./failures.ts";
import { Deferred } from "./waiting.ts";

export class Transaction {
  failure: WaybillError | undefined;
  hasWork = false;
  /** Resolves once it has an id, or never will. */
  readonly declared: Promise<void>;
  readonly #coordinator: Coordinator;
  /** Set while it is open at the broker. */
  #open: { id: Uint8Array; accepted: DeliveryState; transferState: Uint8Array } | undefined;
  #isCutOff = false;
  /** Handed over, and not yet acknowledged for want of an id. */
  #received: Delivery[] = [];
  readonly #waitingOutboxes = new Set<Task>();
  #sends = 0;
  /** If all its sends are non-persistent, a commit may deliver them and leave nothing on disk. */
  #sent: "nothing" | "non-persistent" | "persistent" = "nothing";
  #sendsDone: Deferred | undefined;

  constructor(coordinator: Coordinator) {
    this.#coordinator = coordinator;
    coordinator.openTransactions.add(this);
    this.declared = coordinator.ask(declare, {}).then((answer) => this.#onDeclared(answer));
  }

  stateToSend(wake: Task): Uint8Array | undefined {
    if (this.#open === undefined) this.#waitingOutboxes.add(wake);
    return this.#open?.transferState;
  }

  noteMessage(isPersistent: boolean): void {
    if (this.#sent !== "persistent") this.#sent = isPersistent ? "persistent" : "non-persistent";
  }

  onSend(): void {
    this.hasWork = true;
    this.#sends++;
  }

  onSendDone(error?: WaybillError): void {
    if (error !== undefined) this.fail(error);
    if (--this.#sends === 0) this.#sendsDone?.resolve();
  }

  acknowledge(delivery: Delivery): void {
    this.hasWork = true;
    if (this.#open === undefined) this.#received.push(delivery);
    else if (!delivery.settle(this.#open.accepted)) {
      this.fail(new WaybillError("CLOSED", "One of its messages had already gone back to the broker."));
    }
  }

  fail(error: WaybillError): void {
    this.failure ??= error;
    this.#sendsDone?.resolve();
    // Later, since an outbox may be the caller.
    queueMicrotask(() => this.#wakeOutboxes());
  }

  onCutOff(error: WaybillError): void {
    this.#isCutOff = true;
    this.#open = undefined;
    this.fail(error);
  }

  /** Sends the command that commits or prepares it. If it has failed, rolls it back and throws instead. */
  async conclude(command: (transactionId: Uint8Array) => Promise<Answer>): Promise<Answer> {
    await this.declared;
    if (this.#sends > 0 && this.failure === undefined) {
      this.#sendsDone = new Deferred();
      await this.#sendsDone.promise;
    }
    if (this.failure === undefined) return command(this.#takeId()!);
    await this.rollBack();
    throw rolledBack(this.failure);
  }

  /** `onAsked` is called just after the commit has been sent. */
  async commit(onAsked?: Task): Promise<void> {
    const answer = await this.conclude((transactionId) => {
      const asked = this.#coordinator.ask(discharge, { transactionId, fail: false }, true);
      onAsked?.();
      return asked;
    });
    if (answer.kind === "accepted" || answer.kind === "took-effect") return;
    const error = errorOf(answer);
    const isCertain =
      answer.kind === "rejected" ||
      answer.kind === "no-effect" ||
      (answer.kind === "not-stored" && this.#sent !== "non-persistent");
    throw isCertain || error.code === "TRANSACTION_ROLLED_BACK" ? rolledBack(error) : inDoubt("commit", error);
  }

  /** Never fails: a transaction that cannot be reached is rolled back by the broker. */
  async rollBack(): Promise<void> {
    this.fail(new WaybillError("TRANSACTION_ROLLED_BACK", "The program rolled it back."));
    if (this.#coordinator.isAttached) await this.declared;
    const transactionId = this.#takeId();
    for (const delivery of this.#received.splice(0)) delivery.settle(FAILED);
    if (transactionId !== undefined) await this.#coordinator.ask(discharge, { transactionId, fail: true });
  }

  #takeId(): Uint8Array | undefined {
    const id = this.#open?.id;
    this.#open = undefined;
    this.#coordinator.openTransactions.delete(this);
    return id;
  }

  #onDeclared(answer: Answer): void {
    if (answer.kind !== "declared") {
      this.#coordinator.openTransactions.delete(this);
      this.fail(errorOf(answer));
    } else if (!this.#isCutOff) {
      const { transactionId } = answer;
      const state = { kind: "transactional-state", transactionId } as const;
      this.#open = {
        id: transactionId,
        accepted: { ...state, outcome: ACCEPTED },
        transferState: transferState(state),
      };
      for (const delivery of this.#received.splice(0)) this.acknowledge(delivery);
      this.#wakeOutboxes();
      // It was rolled back while no broker could be reached.
      if (!this.#coordinator.openTransactions.has(this)) void this.rollBack();
    }
  }

  #wakeOutboxes(): void {
    const waiting = [...this.#waitingOutboxes];
    this.#waitingOutboxes.clear();
    for (const wake of waiting) wake();
  }
}

export function errorOf(answer: Answer): WaybillError {
  if (answer.kind === "failed") return answer.error;
  if (answer.kind === "rejected") return refusal(answer.error);
  return new WaybillError("CONNECTION_LOST", "The connection was lost before the broker answered.");
}

export function rolledBack(cause: WaybillError): WaybillError {
  const message = `The transaction was rolled back, so do its work again. ${cause.message}`;
  return new WaybillError("TRANSACTION_ROLLED_BACK", message, { cause, reason: cause.reason });
}

export function inDoubt(step: string, cause: WaybillError): WaybillError {
  const message = `The ${step} may or may not have taken effect, so check before doing its work again. ${cause.message}`;
  return new WaybillError("TRANSACTION_IN_DOUBT", message, { cause });
}
