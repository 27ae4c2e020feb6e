// Carries a client's unsettled messages and open transactions through a planned move of the shard, so that nothing is
// delivered again or rolled back. Each waits as a prepared transaction, which the next owner finds locked and hands
// back to the same client. Transactions are put on hold before their consumers, and taken off after them.

import { WaybillError } from "../base/errors.ts";
import { Row } from "../store/row.ts";
import type { Claim, Consumer } from "./consumer.ts";
import type { Queue } from "./queue.ts";
import type { Abandon, Settlement } from "./shard.ts";
import type { TransactionWork } from "./transaction-work.ts";
import { OWN_XID_PREFIX, type Transaction, type Transactions } from "./transactions.ts";

export const HOLD_PREFIX = `${OWN_XID_PREFIX}hold.`;
const RELEASE: Settlement = { kind: "return", failed: false };

export interface Hold {
  readonly xid: string;
  readonly deliveries: readonly (readonly [tag: number, sequence: number])[];
  /** What it has settled in each transaction that is on hold. */
  readonly enlisted: readonly {
    readonly xid: string;
    readonly claims: readonly Pick<Claim, "sequence" | "keptAs">[];
  }[];
}

export interface TransactionHold extends Pick<TransactionWork, "messages" | "bytes"> {
  readonly xid: string;
  readonly ageMs: number;
  /** Its sends and settlements, which the next owner must find every one of. */
  readonly size: number;
  readonly failure: Pick<WaybillError, "code" | "message"> | undefined;
}

const row = new Row();

/**
 * Closes the consumer, and gives nothing if it has nothing to come back for. `heldWork` are the xids of its client's
 * transactions. The hold is on disk after the next flush.
 */
export function putOnHold(
  transactions: Transactions,
  consumer: Consumer,
  heldWork: readonly string[],
): Hold | undefined {
  const queue = consumer.host as Queue;
  const deliveries = consumer.heldTags().map((tag) => [tag, consumer.giveUp(tag)!] as const);
  const xid = HOLD_PREFIX + transactions.context.uniqueName();
  if (deliveries.length > 0) {
    const work = transactions.newWork();
    for (const [, sequence] of deliveries) {
      queue.countEnlisted(sequence, 1);
      work.claim(queue, { consumer: undefined, sequence, how: RELEASE, keptAs: undefined });
    }
    transactions.addPrepared(xid, consumer.client.details.user.name, work);
  }
  const ownIn = (xid: string) =>
    claimsIn(transactions, xid, queue)
      .filter((claim) => claim.consumer === consumer)
      .map(({ sequence, keptAs }) => ({ sequence, keptAs }));
  const enlisted = heldWork.map((xid) => ({ xid, claims: ownIn(xid) })).filter(({ claims }) => claims.length > 0);
  closeForMove(consumer, "release");
  return deliveries.length + enlisted.length > 0 || !queue.table.durable ? { xid, deliveries, enlisted } : undefined;
}

/** A subscription that would end with the consumer goes on to the next owner. */
export function closeForMove(consumer: Consumer, unsettled: Abandon): void {
  (consumer.host as Queue).onConsumerLeft = undefined;
  consumer.close(unsettled);
}

/** Returns the tags of the messages that did not outlast the move, or nothing if the hold has been given up. */
export function takeOffHold(transactions: Transactions, consumer: Consumer, hold: Hold): number[] | undefined {
  const queue = consumer.host as Queue;
  for (const { xid, claims: own } of hold.enlisted) {
    const bySequence = new Map(own.map((claim) => [claim.sequence, claim]));
    const claims = claimsIn(transactions, xid, queue);
    for (const [i, claim] of claims.entries()) {
      if (!bySequence.has(claim.sequence)) continue;
      claims[i] = { ...claim, consumer, keptAs: bySequence.get(claim.sequence)!.keptAs };
      giveUnits(consumer, claim.sequence);
    }
  }
  if (hold.deliveries.length === 0) return [];
  if (!transactions.isPrepared(hold.xid)) return undefined;
  const claims = claimsIn(transactions, hold.xid, queue);
  const waiting = new Set(claims.map(({ sequence }) => sequence));
  const gone: number[] = [];
  markDelivered(queue, claims);
  for (const [tag, sequence] of hold.deliveries) {
    if (!waiting.delete(sequence)) {
      gone.push(tag);
      continue;
    }
    consumer.regain(tag, sequence);
    queue.countEnlisted(sequence, -1);
    giveUnits(consumer, sequence);
  }
  // The stored segments of a whole that has lost its others.
  for (const sequence of waiting) queue.countEnlisted(sequence, -1);
  queue.takeBack([...waiting], "mark");
  if (claims.length > 0) transactions.takePrepared(hold.xid);
  else abandonHold(transactions, hold.xid);
  return gone;
}

/** Ends the transaction. Gives nothing if it had to be rolled back. The hold is on disk after the next flush. */
export function putWorkOnHold(transactions: Transactions, transaction: Transaction): TransactionHold | undefined {
  const { context } = transactions;
  const ageMs = transaction.work === undefined ? 0 : context.clock.elapsed() - transaction.startedAt;
  const work = transaction.takeWork() ?? transactions.newWork();
  if ([...work.parts()].some(({ queue }) => work.claimsOn(queue).some(isBeyondStoring))) {
    work.undo(true, "mark");
    return undefined;
  }
  const xid = HOLD_PREFIX + context.uniqueName();
  const failure = transaction.failure && { code: transaction.failure.code, message: transaction.failure.message };
  transactions.addPrepared(xid, transaction.user, work);
  return { xid, ageMs, size: sizeOf(work), messages: work.messages, bytes: work.bytes, failure };
}

/** Gives the work to a new transaction. False if it has been given up, or some of it did not outlast the move. */
export function takeWorkOffHold(transactions: Transactions, transaction: Transaction, hold: TransactionHold): boolean {
  const work = transactions.takePrepared(hold.xid);
  if (work === undefined) return false;
  for (const { queue } of work.parts()) markDelivered(queue, work.claimsOn(queue));
  if (sizeOf(work) !== hold.size) {
    work.undo(true, "mark");
    return false;
  }
  transaction.adopt(Object.assign(work, { messages: hold.messages, bytes: hold.bytes, mayBeStored: true }), hold.ageMs);
  if (hold.failure !== undefined) transaction.fail(new WaybillError(hold.failure.code, hold.failure.message));
  return true;
}

/** For a client that has not come back. */
export function abandonHold(transactions: Transactions, xid: string): void {
  transactions.takePrepared(xid)?.undo(false, "mark");
}

function claimsIn(transactions: Transactions, xid: string, queue: Queue): Claim[] {
  return transactions.prepared.get(xid)?.work.claimsOn(queue) ?? [];
}

function isBeyondStoring({ how }: Claim): boolean {
  return how.kind === "return" && Boolean(how.notHere || how.annotations?.size);
}

function sizeOf(work: TransactionWork): number {
  let size = 0;
  for (const { queue, sent, settled } of work.parts()) if (!queue.table.dropped) size += sent + settled;
  return size;
}

function giveUnits(consumer: Consumer, sequence: number): void {
  const queue = consumer.host as Queue;
  const { units } = queue.backlog;
  for (const part of queue.rowsOf(sequence)) {
    if (!queue.table.find(part, row) || row.key === undefined) continue;
    const unit = units.of(row);
    unit.holder = consumer;
    units.review(unit);
  }
}

/** The clean stop took back the mark that says that these may have been delivered. */
function markDelivered(queue: Queue, claims: readonly Claim[]): void {
  const { gate } = queue.dispatcher;
  for (const { sequence } of claims)
    for (const part of queue.rowsOf(sequence)) gate.reached = Math.max(gate.reached, part + 1);
  gate.advance();
}
