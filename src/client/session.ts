// Sessions: groups of consumers and producers that are acknowledged, or committed, together.

import { WaybillError } from "../base/errors.ts";
import type { Coordinator } from "./coordinator.ts";
import { FAILED } from "./delivery.ts";
import { Messenger } from "./messenger.ts";
import type { Mode, SessionState } from "./session-state.ts";
import type { SharedOutboxes } from "./shared-outboxes.ts";
import { Transaction } from "./transaction.ts";
import { ignore } from "./waiting.ts";
import { Branches, type XAResource } from "./xa-resource.ts";

/**
 * - `auto`: a message is acknowledged when its listener returns, or when the program asks for the next.
 * - `duplicates-ok`: the same, but in batches, so that a crash may repeat more messages.
 * - `client`: `acknowledge` on any message covers all that the session has handed over.
 * - `individual`: `acknowledge` covers that message alone.
 */
export type AcknowledgeMode = Exclude<Mode, "transacted">;

export interface SessionParts {
  readonly state: SessionState;
  readonly outboxes: SharedOutboxes;
  /** The connection's open sessions. */
  readonly sessions: Set<SessionState>;
}

abstract class AnySession extends Messenger {
  readonly #parts: SessionParts;
  #closing: Promise<void> | undefined;

  constructor(parts: SessionParts) {
    super(parts.state, parts.outboxes);
    this.#parts = parts;
    parts.sessions.add(parts.state);
  }

  /** Closes its consumers and producers. Whatever is not acknowledged, committed or prepared goes back. */
  close(): Promise<void> {
    const { state, sessions } = this.#parts;
    this.#closing ??= state.closeConsumers().then(async (failure) => {
      await state.closeSenders();
      sessions.delete(state);
      if (failure !== undefined) throw failure;
    });
    return this.#closing;
  }
}

/** Its listeners take turns, so no two of them ever run at once. */
export class Session extends AnySession {
  readonly #state: SessionState;

  constructor(parts: SessionParts) {
    super(parts);
    this.#state = parts.state;
  }

  /** Gives back every message that is not acknowledged. They come again first, marked as redelivered. */
  async recover(): Promise<void> {
    const state = this.#state;
    state.requireOpen();
    await state.rewind(() => {
      for (const consumer of state.consumers) consumer.acknowledgements.settleAll(FAILED);
    });
  }
}

/** What it sends, and the messages that it hands over, take effect together at each `commit`. */
export class TransactedSession extends AnySession {
  readonly #state: SessionState;
  readonly #coordinator: Coordinator;
  #current: Transaction | undefined;
  /** Transactions end in the order in which the program ended them. */
  #lastEnding: Promise<unknown> = Promise.resolve();

  constructor(parts: SessionParts, coordinator: Coordinator) {
    super(parts);
    this.#state = parts.state;
    this.#coordinator = coordinator;
    parts.state.transaction = () => this.#open();
    parts.state.listeners.rollBack = () => this.rollback().catch(ignore);
  }

  /**
   * Resolves once the transaction is on disk. Rejects with TRANSACTION_ROLLED_BACK if any of its work failed or a
   * reconnection cut it, and with TRANSACTION_IN_DOUBT if the answer was lost and the broker cannot be asked.
   * Either way the next transaction has begun.
   */
  async commit(): Promise<void> {
    const transaction = this.#take();
    if (transaction === undefined) return this.#state.requireOpen();
    // The next is declared right behind the commit, which saves it a round trip.
    await this.#inTurn(() => this.#state.rewindOnFailure(() => transaction.commit(() => this.#open())));
  }

  /** Drops the transaction's sends. Its messages come again first, marked as redelivered. */
  async rollback(): Promise<void> {
    const transaction = this.#take();
    if (transaction === undefined) return;
    await this.#state.rewind(() => this.#inTurn(() => transaction.rollBack()));
  }

  #open(): Transaction {
    const current = this.#current;
    if (current !== undefined && (current.hasWork || current.failure === undefined)) return current;
    this.#current = new Transaction(this.#coordinator);
    return this.#current;
  }

  #take(): Transaction | undefined {
    const transaction = this.#current;
    if (!transaction?.hasWork) return undefined;
    this.#current = undefined;
    return transaction;
  }

  #inTurn(end: () => Promise<void>): Promise<void> {
    const ending = this.#lastEnding.then(end);
    this.#lastEnding = ending.catch(ignore);
    return ending;
  }
}

/** Its work belongs to the branch that `resource` has started. */
export class XASession extends AnySession {
  readonly resource: XAResource;

  constructor(parts: SessionParts, coordinator: Coordinator) {
    super(parts);
    this.resource = new Branches(coordinator, parts.state);
  }

  /** Always rejects, since a branch must be started before each message is handed over. */
  override async listen(): Promise<never> {
    throw new WaybillError("NOT_SUPPORTED", "An XA session has no listeners. Call receive() within a branch.");
  }
}
