// Two-phase commit: a session's work as branches that a transaction manager prepares and decides.

import { LONGEST_XID } from "../amqp/extensions.ts";
import { decide, prepare, recover } from "../amqp/performatives.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Coordinator } from "./coordinator.ts";
import type { SessionState } from "./session-state.ts";
import { errorOf, inDoubt, rolledBack, Transaction } from "./transaction.ts";

/** An xid is a string of 1 to 512 characters that names one branch of a global transaction. */
export interface XAResource {
  /** The session's sends and receives belong to this branch until `end`. One that was ended is resumed. */
  start(xid: string): Promise<void>;
  /** With `failed`, the branch can only be rolled back. */
  end(xid: string, options?: { readonly failed?: boolean }): Promise<void>;
  /**
   * Resolves once the branch is on the broker's disk, where it waits for a decision through any crash.
   * Rejects with TRANSACTION_ROLLED_BACK, or with TRANSACTION_IN_DOUBT if the broker could not be asked.
   */
  prepare(xid: string): Promise<void>;
  /** Commits a prepared branch of any connection, or with `onePhase` an ended one. NOT_FOUND if there is none. */
  commit(xid: string, options?: { readonly onePhase?: boolean }): Promise<void>;
  /** Rolls back a branch, prepared or not. NOT_FOUND if there is none. */
  rollback(xid: string): Promise<void>;
  /** The prepared branches that wait for a decision. */
  recover(): Promise<string[]>;
  /** XA uses this for a branch that a broker decided by itself. Waybill keeps none, so the answer is NOT_FOUND. */
  forget(xid: string): Promise<void>;
}

export class Branches implements XAResource {
  readonly #coordinator: Coordinator;
  readonly #state: SessionState;
  /** Started and not yet prepared. */
  readonly #open = new Map<string, Transaction>();
  #active: string | undefined;

  constructor(coordinator: Coordinator, state: SessionState) {
    this.#coordinator = coordinator;
    this.#state = state;
    state.transaction = () => {
      if (this.#active !== undefined) return this.#open.get(this.#active)!;
      throw new WaybillError("USAGE", "An XA session works only within a branch. Call resource.start(xid) first.");
    };
  }

  async start(xid: string): Promise<void> {
    this.#check(xid);
    if (this.#active !== undefined) throw misuse(this.#active, "is still active. End it first");
    if (!this.#open.has(xid)) this.#open.set(xid, new Transaction(this.#coordinator));
    this.#active = xid;
  }

  async end(xid: string, { failed = false } = {}): Promise<void> {
    this.#check(xid);
    if (this.#active !== xid) throw misuse(xid, "is not active. Start it first");
    if (failed) this.#open.get(xid)!.fail(new WaybillError("TRANSACTION_ROLLED_BACK", "It was ended as failed."));
    this.#active = undefined;
  }

  async prepare(xid: string): Promise<void> {
    const transaction = this.#takeEnded(xid);
    await this.#state.rewindOnFailure(async () => {
      let era = 0;
      const answer = await transaction.conclude((transactionId) => {
        era = this.#coordinator.era;
        return this.#coordinator.ask(prepare, { transactionId, xid });
      });
      if (answer.kind === "accepted") return;
      if (answer.kind === "failed") throw inDoubt("prepare", answer.error);
      if (answer.kind !== "unknown") throw rolledBack(errorOf(answer));
      // Attaching again ends the old link first, so the list that follows is the last word.
      const prepared = await this.recover().catch((error) => Promise.reject(inDoubt("prepare", error)));
      if (prepared.includes(xid)) return;
      throw era === this.#coordinator.era ? rolledBack(errorOf(answer)) : inDoubt("prepare", errorOf(answer));
    });
  }

  async commit(xid: string, { onePhase = false } = {}): Promise<void> {
    if (onePhase) {
      const transaction = this.#takeEnded(xid);
      return this.#state.rewindOnFailure(() => transaction.commit());
    }
    this.#check(xid);
    if (this.#open.has(xid)) throw misuse(xid, "is not prepared. Prepare it, or commit with onePhase");
    await this.#decide(xid, true);
  }

  async rollback(xid: string): Promise<void> {
    this.#check(xid);
    if (this.#active === xid) this.#active = undefined;
    const transaction = this.#open.get(xid);
    this.#open.delete(xid);
    await this.#state.rewind(() => transaction?.rollBack() ?? this.#decide(xid, false));
  }

  async recover(): Promise<string[]> {
    const xids: string[] = [];
    for (;;) {
      const answer = await this.#coordinator.ask(recover, { after: xids.at(-1) });
      if (answer.kind === "unknown" || answer.kind === "no-effect") continue;
      if (answer.kind !== "recovered") throw errorOf(answer);
      if (answer.xids.length === 0) return xids;
      xids.push(...answer.xids);
    }
  }

  async forget(xid: string): Promise<void> {
    this.#check(xid);
    const message = `The broker has not decided ${quote(xid)} by itself, so there is nothing to forget.`;
    throw new WaybillError("NOT_FOUND", `${message} Commit or roll back a branch that recover() lists.`);
  }

  async #decide(xid: string, commit: boolean): Promise<void> {
    let lostInEra: number | undefined;
    for (;;) {
      const answer = await this.#coordinator.ask(decide, { xid, commit });
      if (answer.kind === "accepted") return;
      if (answer.kind === "unknown") lostInEra ??= this.#coordinator.era;
      if (answer.kind === "unknown" || answer.kind === "no-effect") continue;
      const error = errorOf(answer);
      if (answer.kind === "rejected" && lostInEra === undefined) throw error;
      // The same broker no longer has the branch, so the decision whose answer was lost took effect.
      if (error.code === "NOT_FOUND" && lostInEra === this.#coordinator.era) return;
      throw inDoubt("decision", error);
    }
  }

  #takeEnded(xid: string): Transaction {
    this.#check(xid);
    const transaction = this.#open.get(xid);
    if (this.#active === xid) throw misuse(xid, "is still active. End it first");
    if (transaction === undefined) {
      throw new WaybillError("NOT_FOUND", `This session has no open branch ${quote(xid)}. Start one first.`);
    }
    this.#open.delete(xid);
    return transaction;
  }

  #check(xid: string): void {
    this.#state.requireOpen();
    if (typeof xid === "string" && xid.length > 0 && xid.length <= LONGEST_XID && Buffer.from(xid).toString() === xid)
      return;
    throw new WaybillError("USAGE", `That is not an xid. Give a string of 1 to ${LONGEST_XID} characters.`);
  }
}

function misuse(xid: string, problem: string): WaybillError {
  return new WaybillError("USAGE", `The branch ${quote(xid)} ${problem}.`);
}
