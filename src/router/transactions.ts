// The life of transactions: open, failed, committed or rolled back, and the prepared ones that outlast restarts.

import type { Task } from "../base/clock.ts";
import { WaybillError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Row } from "../store/row.ts";
import type { Table } from "../store/table.ts";
import type { Claim, Party } from "./consumer.ts";
import type { RouterContext } from "./context.ts";
import { define, type FoundTables, type PreparedDefinition } from "./definitions.ts";
import type { Duplicates } from "./duplicates.ts";
import type { Ledger } from "./ledger.ts";
import type { Claimant, Queue } from "./queue.ts";
import { Series } from "./series.ts";
import type { Reply, User } from "./shard.ts";
import { TransactionWork } from "./transaction-work.ts";

/** Begins the ids of what a cluster prepares for itself, and decides by itself. */
export const OWN_XID_PREFIX = "mq.sys.";

export interface TransactionsOptions {
  readonly timeout: number;
  readonly maxMessages: number;
  readonly maxSize: number;
  readonly rollBackPreparedAtStart: boolean;
}

interface Prepared {
  readonly user: string;
  /** For one from before the broker started, that time. */
  readonly since: number;
  readonly work: TransactionWork;
  /** Its definition is the record of the transaction. */
  readonly record: Table;
  readonly numbered: PreparedDefinition["numbered"];
  /** Called once it is no longer prepared. */
  readonly waiters: Task[];
}

type TransactionsHost = RouterContext & { readonly senders: Ledger };

export class Transactions {
  /** Those that have done work and are undecided, oldest first. */
  readonly open = new Set<Transaction>();
  readonly options: TransactionsOptions;
  readonly context: TransactionsHost;
  readonly flush: (done: Task) => void;
  readonly #duplicates: Duplicates;
  readonly prepared = new Map<string, Prepared>();
  /** Numbers them, for operators. */
  begun = 0;

  constructor(
    context: TransactionsHost,
    options: TransactionsOptions,
    duplicates: Duplicates,
    flush: (done: Task) => void,
  ) {
    this.context = context;
    this.options = options;
    this.flush = flush;
    this.#duplicates = duplicates;
  }

  newWork(): TransactionWork {
    return new TransactionWork(this.context, this.#duplicates);
  }

  restore(found: FoundTables, queues: readonly Queue[]): void {
    const byDefinition = new Map(queues.map((queue) => [queue.table.definition, queue]));
    for (const [record, definition] of found.ofType("prepared")) {
      const work = this.newWork();
      work.restore(definition, byDefinition);
      const { xid, user, numbered } = definition;
      this.prepared.set(xid, { user, since: this.context.clock.now(), work, record, numbered, waiters: [] });
    }
    for (const [table] of found.ofType("staged")) if (table.references === 0) this.context.store.tables.drop(table);
    const xids = [...this.prepared.keys()].filter((xid) => !xid.startsWith(OWN_XID_PREFIX));
    const count = xids.length;
    if (count === 0) return;
    const rollsBack = this.options.rollBackPreparedAtStart;
    this.context.logger.warn(
      { event: "store.prepared-transactions", count },
      `Prepared transactions ${rollsBack ? "were rolled back" : "are waiting for a decision"}.`,
    );
    if (rollsBack) for (const xid of xids) this.#finish(xid, false);
  }

  /** Called about once a second. */
  expire(): void {
    const { timeout } = this.options;
    const now = this.context.clock.elapsed();
    for (const transaction of this.open) {
      if (now - transaction.startedAt < timeout) return;
      const message = `The transaction was rolled back after ${timeout} ms. Commit sooner, or raise transactions.timeout.`;
      transaction.abort(new WaybillError("TRANSACTION_TIMEOUT", message));
    }
  }

  hasPreparedSends(queue: Queue): boolean {
    for (const { work } of this.prepared.values()) if (work.partIn(queue).sent > 0) return true;
    return false;
  }

  hasPreparedId(duplicateKeys: readonly string[]): boolean {
    for (const { work } of this.prepared.values()) if (duplicateKeys.some((key) => work.hasId(key))) return true;
    return false;
  }

  isPrepared(xid: string): boolean {
    return this.prepared.has(xid);
  }

  addPrepared(xid: string, user: string, work: TransactionWork, series?: Series): void {
    const numbered = series && ([series.key, series.number] as const);
    this.#store(xid, { user, since: this.context.clock.now(), work, numbered, waiters: [] });
  }

  /** For when messages that the prepared ones hold have been made persistent since, and must stay held. */
  storeAgain(): void {
    for (const [xid, prepared] of this.prepared) {
      this.context.store.tables.drop(prepared.record);
      this.#store(xid, prepared);
    }
  }

  #store(xid: string, prepared: Omit<Prepared, "record">): void {
    const { tables } = this.context.store;
    const { user, numbered, work } = prepared;
    const record = tables.create(define({ type: "prepared", xid, user, numbered, ...work.store() }), true);
    tables.declare(record);
    this.prepared.set(xid, { ...prepared, record });
  }

  /** Its work is the caller's to apply or undo, in this same change. */
  takePrepared(xid: string): TransactionWork | undefined {
    const prepared = this.prepared.get(xid);
    if (prepared === undefined) return undefined;
    this.prepared.delete(xid);
    this.context.store.tables.drop(prepared.record);
    return prepared.work;
  }

  /** Calls back once no commit of the series is in doubt, so that its history is final. */
  whenDecided(series: Series, done: Task): void {
    for (const { numbered, waiters } of this.prepared.values()) {
      if (numbered?.[0] !== series.key) continue;
      waiters.push(() => this.whenDecided(series, done));
      return;
    }
    done();
  }

  recover(user: User, only: string | undefined): string[] {
    const xids = only === undefined ? [...this.prepared.keys()] : [only];
    return xids.filter((xid) => this.isPrepared(xid) && mayDecide(user, this.prepared.get(xid)!));
  }

  decide(xid: string, commit: boolean, user: User, reply: Reply<undefined>): void {
    const prepared = this.prepared.get(xid);
    const isKnown = prepared !== undefined && mayDecide(user, prepared);
    if (isKnown) this.#finish(xid, commit);
    // Even a no waits, since the earlier decision that it speaks of may not be durable yet.
    this.flush(() => reply(isKnown ? undefined : notPrepared(xid)));
  }

  #finish(xid: string, commit: boolean): void {
    const { numbered, waiters } = this.prepared.get(xid)!;
    const work = this.takePrepared(xid)!;
    if (commit) work.apply();
    else work.undo(false);
    if (commit && numbered !== undefined) Series.recordDecided(this.context.senders, ...numbered);
    for (const waiter of waiters) waiter();
  }
}

export function notPrepared(xid: string): WaybillError {
  const message = `No transaction ${quote(xid)} is waiting for this user's decision. It may have been decided already.`;
  return new WaybillError("NOT_FOUND", message);
}

function mayDecide(user: User, prepared: Prepared): boolean {
  return user.admin || user.name === prepared.user;
}

export class Transaction implements Claimant {
  readonly user: string;
  readonly client: Party;
  number = 0;
  startedAt = 0;
  /** Why it cannot commit. */
  failure: WaybillError | undefined;
  /** It dropped a duplicate, whose original must be durable before the commit is answered. */
  mustFlush = false;
  /** Its client then counts on its commit being remembered, even if no durable subscription wants the message. */
  hasPersistentSend = false;
  readonly #all: Transactions;
  #work: TransactionWork | undefined;

  constructor(all: Transactions, client: Party) {
    this.#all = all;
    this.client = client;
    this.user = client.details.user.name;
  }

  get work(): TransactionWork | undefined {
    return this.#work;
  }

  hasId(duplicateKey: string): boolean {
    return this.#work?.hasId(duplicateKey) ?? false;
  }

  /** Rolls it back if so many more messages, of this size in all, would be too much, and says why no send can join it. */
  refusalOf(count: number, size: number): WaybillError | undefined {
    const { maxMessages, maxSize } = this.#all.options;
    const { messages = 0, bytes = 0 } = this.#work ?? {};
    if (messages + count > maxMessages || bytes + size > maxSize) {
      const limit = messages + count > maxMessages ? `maxMessages of ${maxMessages}` : `maxSize of ${maxSize} bytes`;
      const message = `The transaction was rolled back at its ${limit}. Commit more often, or raise that under transactions.`;
      this.abort(new WaybillError("LIMIT_EXCEEDED", message));
    }
    return this.failure;
  }

  send(queues: readonly Queue[], message: Row, duplicateKey: string | undefined): void {
    this.#begin().send(queues, message, duplicateKey);
    // Its reports count too, and are known only now.
    if (message.note !== undefined) this.refusalOf(0, 0);
  }

  /** A failed transaction still holds its claims, or its consumer would be fed the same messages again and again. */
  claim(queue: Queue, claim: Claim): void {
    this.refusalOf(queue.weightOf(claim.sequence), 0);
    this.#begin().claim(queue, claim);
  }

  fail(error: WaybillError): void {
    this.failure ??= error;
  }

  abort(error: WaybillError): void {
    this.fail(error);
    this.#end()?.undo(false);
  }

  commit(reply: Reply<undefined>, series?: Series): void {
    const failure = this.failure ?? series?.refusal;
    const work = this.#end();
    // The next owner must know of it even if it stores no message, or its client would be told of a rollback.
    if (work !== undefined && series !== undefined && (series.followsShard || this.hasPersistentSend))
      work.mayBeStored = true;
    if (failure === undefined) work?.apply();
    else work?.undo(true);
    if (failure === undefined) series?.record(work?.mayBeStored ?? false);
    if (work === undefined && !this.mustFlush) reply(failure);
    else this.#all.flush(() => reply(failure));
  }

  rollBack(claimed: "fail" | "mark"): void {
    this.#end()?.undo(true, claimed);
  }

  prepare(xid: string, reply: Reply<undefined>, series?: Series): void {
    if (this.#all.isPrepared(xid))
      this.fail(new WaybillError("IN_USE", `${quote(xid)} is prepared already. Use a new id.`));
    const failure = this.failure ?? series?.refusal;
    const work = this.#end() ?? this.#all.newWork();
    if (failure === undefined) this.#all.addPrepared(xid, this.user, work, series);
    else work.undo(true);
    this.fail(new WaybillError("TRANSACTION_UNKNOWN", "The transaction has been prepared. Decide it by its id."));
    this.#all.flush(() => reply(failure));
  }

  /** Ends it. Its work is the caller's. */
  takeWork(): TransactionWork | undefined {
    return this.#end();
  }

  /** For one that has done nothing yet. */
  adopt(work: TransactionWork, ageMs: number): TransactionWork {
    this.#work = work;
    this.startedAt = this.#all.context.clock.elapsed() - ageMs;
    this.number = ++this.#all.begun;
    this.#all.open.add(this);
    return work;
  }

  #begin(): TransactionWork {
    return this.#work ?? this.adopt(this.#all.newWork(), 0);
  }

  #end(): TransactionWork | undefined {
    const work = this.#work;
    this.#work = undefined;
    this.#all.open.delete(this);
    return work;
  }
}
