// Carries a consumer's unsettled messages through a planned move of the shard, so that none is delivered again.
// They wait as a prepared transaction, which the next owner finds locked and hands back to the same client.

import { Row } from "../store/row.ts";
import type { Consumer } from "./consumer.ts";
import type { Queue } from "./queue.ts";
import type { Settlement } from "./shard.ts";
import { OWN_XID_PREFIX, type Transactions } from "./transactions.ts";

export const HOLD_PREFIX = `${OWN_XID_PREFIX}hold.`;
const RELEASE: Settlement = { kind: "return", failed: false };

export interface Hold {
  readonly xid: string;
  readonly deliveries: readonly (readonly [tag: number, sequence: number])[];
}

const row = new Row();

/** Closes the consumer. The hold, if it needs one, is on disk after the next flush. */
export function putOnHold(transactions: Transactions, consumer: Consumer): Hold | undefined {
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
  consumer.close("release");
  return deliveries.length > 0 ? { xid, deliveries } : undefined;
}

/** Returns the tags of the messages that did not outlast the move, or nothing if the hold has been given up. */
export function takeOffHold(transactions: Transactions, consumer: Consumer, hold: Hold): number[] | undefined {
  const queue = consumer.host as Queue;
  const { backlog, dispatcher, table } = queue;
  const claims = transactions.prepared.get(hold.xid)?.work.claimsOn(queue);
  if (claims === undefined) return undefined;
  const waiting = new Set(claims.map(({ sequence }) => sequence));
  const gone: number[] = [];
  for (const [tag, sequence] of hold.deliveries) {
    if (!waiting.delete(sequence)) {
      gone.push(tag);
      continue;
    }
    consumer.regain(tag, sequence);
    queue.countEnlisted(sequence, -1);
    for (const part of queue.rowsOf(sequence)) {
      dispatcher.gate.reached = Math.max(dispatcher.gate.reached, part + 1);
      if (!table.find(part, row) || row.key === undefined) continue;
      const unit = backlog.units.of(row);
      unit.holder = consumer;
      backlog.units.review(unit);
    }
  }
  // The stored segments of a whole that has lost its others.
  for (const sequence of waiting) queue.countEnlisted(sequence, -1);
  queue.takeBack([...waiting], "mark");
  // The clean stop took back the mark that says that these may have been delivered.
  dispatcher.gate.advance();
  if (claims.length > 0) transactions.takePrepared(hold.xid);
  else abandonHold(transactions, hold.xid);
  return gone;
}

/** For a consumer that has not come back. */
export function abandonHold(transactions: Transactions, xid: string): void {
  transactions.takePrepared(xid)?.undo(false, "mark");
}
