// One transaction, local or XA, from its start until it is committed, prepared or rolled back.

import type { Task } from "../../base/clock.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Reply, Session, Transaction } from "../../session/session.ts";

export interface BranchHost {
  /** Whose transaction it is. */
  session(): Session;
  onFinished(branch: Branch): void;
}

export class Branch {
  readonly id: number;
  readonly xid: string | undefined;
  /** The JMS session of a local one. */
  readonly sessionId: number;
  /** An XA one has been ended, and awaits its manager's word. */
  isEnded = false;
  readonly #host: BranchHost;
  readonly #whenFinished: Task[] = [];
  /** There while a commit or prepare awaits its answer. */
  #whenAnswered: Task[] | undefined;
  #transaction: Transaction | undefined;
  #failure: WaybillError | undefined;

  constructor(host: BranchHost, id: number, xid: string | undefined, sessionId: number) {
    this.#host = host;
    this.id = id;
    this.xid = xid;
    this.sessionId = sessionId;
  }

  get hasWork(): boolean {
    return this.#transaction !== undefined;
  }

  /** Begun late, since a connection may still get its client id, and with that another Session. */
  get transaction(): Transaction {
    if (this.#transaction === undefined) {
      this.#transaction = this.#host.session().begin();
      if (this.#failure !== undefined) this.#transaction.fail(this.#failure);
    }
    return this.#transaction;
  }

  get awaitsAnswer(): boolean {
    return this.#whenAnswered !== undefined;
  }

  /** For one that awaits an answer. */
  whenAnswered(task: Task): void {
    this.#whenAnswered!.push(task);
  }

  whenFinished(task: Task): void {
    this.#whenFinished.push(task);
  }

  /** After a failed commit the client stays in the transaction, which must go on failing until it rolls back. */
  commit(reply: Reply<undefined>): void {
    this.#take().commit((error) => this.#conclude(error, reply));
  }

  prepare(reply: Reply<undefined>): void {
    this.#take().prepare(this.xid!, (error) => this.#conclude(error, reply));
  }

  rollBack(claimed: "fail" | "mark"): void {
    this.#transaction?.rollBack(claimed);
    this.#transaction = undefined;
    this.#finish();
    this.#stopAwaiting();
  }

  #conclude(error: WaybillError | undefined, reply: Reply<undefined>): void {
    this.#failure = error;
    // A manager rolls back a branch that failed to prepare, and takes "unknown" for a broker that is down.
    if (error === undefined) this.#finish();
    reply(error);
    this.#stopAwaiting();
  }

  #stopAwaiting(): void {
    const tasks = this.#whenAnswered ?? [];
    this.#whenAnswered = undefined;
    for (const task of tasks) task();
  }

  /** Until the answer comes, whatever else names this transaction fails. */
  #take(): Transaction {
    const { transaction } = this;
    this.#transaction = undefined;
    this.#whenAnswered ??= [];
    this.#failure ??= new WaybillError(
      "TRANSACTION_UNKNOWN",
      "The transaction is being finished. Wait for the answer.",
    );
    return transaction;
  }

  #finish(): void {
    this.#transaction?.rollBack("mark");
    this.#transaction = undefined;
    this.#host.onFinished(this);
    for (const task of this.#whenFinished.splice(0)) task();
  }
}
