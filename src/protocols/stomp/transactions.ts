// The open transactions of one connection, by the names that its client gave them.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Transaction } from "../../session/session.ts";
import { limitCount } from "../refusals.ts";
import { ABSENT, type HeaderList } from "../text/header-list.ts";
import { Header } from "../text/standard-headers.ts";
import { awaiting, required, type StompContext } from "./context.ts";
import { violation } from "./syntax.ts";

export class Transactions {
  readonly #context: StompContext;
  readonly #open = new Map<string, Transaction>();

  constructor(context: StompContext) {
    this.#context = context;
  }

  begin(headers: HeaderList): void {
    const name = required("BEGIN", headers, Header.transaction);
    if (this.#open.has(name)) throw violation(`The transaction ${quote(name)} is open already. Use another name.`);
    limitCount(this.#open.size, "open transactions");
    this.#open.set(name, this.#context.session.begin());
  }

  end(command: "COMMIT" | "ABORT", headers: HeaderList): void {
    const name = required(command, headers, Header.transaction);
    const transaction = this.#named(name);
    this.#open.delete(name);
    if (command === "ABORT") transaction.rollBack("fail");
    else transaction.commit(awaiting(this.#context, () => {}));
  }

  /** The one that the header at this index names, if there is such a header. */
  at(headers: HeaderList, index: number): Transaction | undefined {
    return index === ABSENT ? undefined : this.#named(headers.value(index));
  }

  rollBackAll(claimed: "fail" | "mark"): void {
    for (const transaction of this.#open.values()) transaction.rollBack(claimed);
    this.#open.clear();
  }

  #named(name: string): Transaction {
    const transaction = this.#open.get(name);
    if (transaction !== undefined) return transaction;
    throw new WaybillError("TRANSACTION_UNKNOWN", `No transaction ${quote(name)} is open. Send BEGIN first.`);
  }
}
