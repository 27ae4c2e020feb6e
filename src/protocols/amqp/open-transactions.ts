// The transactions that one connection has declared and not yet discharged, by their ids on the wire.

import { ACCEPTED, type DeliveryState } from "../../amqp/performatives.ts";
import { readU48, writeU48 } from "../../base/bytes.ts";
import { WaybillError } from "../../base/errors.ts";
import type { Transaction } from "../../session/session.ts";

const ID_BYTES = 6;
const MAX_OPEN = 10_000;

export class OpenTransaction {
  readonly id = Buffer.alloc(ID_BYTES);
  readonly work: Transaction;
  /** The coordinator link that declared it. */
  readonly owner: object;
  /** The answer to each of its sends. */
  readonly accepted: DeliveryState = { kind: "transactional-state", transactionId: this.id, outcome: ACCEPTED };
  /** Told whether it committed, after the router has dealt with it. */
  readonly onEnded: ((committed: boolean) => void)[] = [];

  constructor(number: number, work: Transaction, owner: object) {
    writeU48(this.id, 0, number);
    this.work = work;
    this.owner = owner;
  }

  tell(committed: boolean): void {
    for (const listener of this.onEnded) listener(committed);
  }
}

export class OpenTransactions {
  readonly #byNumber = new Map<number, OpenTransaction>();
  /** Never used twice, so a late request cannot join a later transaction. */
  #lastNumber = 0;

  get isEmpty(): boolean {
    return this.#byNumber.size === 0;
  }

  add(work: Transaction, owner: object): OpenTransaction | WaybillError {
    if (this.#byNumber.size >= MAX_OPEN) {
      return new WaybillError(
        "LIMIT_EXCEEDED",
        `A connection may have ${MAX_OPEN} open transactions. Commit or roll back some.`,
      );
    }
    const transaction = new OpenTransaction(++this.#lastNumber, work, owner);
    this.#byNumber.set(this.#lastNumber, transaction);
    return transaction;
  }

  find(id: Uint8Array): OpenTransaction | WaybillError {
    return (
      (id.length === ID_BYTES && this.#byNumber.get(readU48(id, 0))) ||
      new WaybillError("TRANSACTION_UNKNOWN", "The transaction is not open on this connection. Declare a new one.")
    );
  }

  remove({ id }: OpenTransaction): void {
    this.#byNumber.delete(readU48(id, 0));
  }

  rollBack(transaction: OpenTransaction, stopping = false): void {
    this.remove(transaction);
    transaction.work.rollBack(stopping ? "mark" : "fail");
    transaction.tell(false);
  }

  rollBackAllOf(owner: object, stopping: boolean): void {
    for (const transaction of this.#byNumber.values())
      if (transaction.owner === owner) this.rollBack(transaction, stopping);
  }
}
