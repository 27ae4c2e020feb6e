// Browsing: lists of messages and single ones, read without disturbing them.

import { WaybillError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { type Criteria, type MessageState, readMessage, Scan } from "../../router/operator/scan.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import { compileSelector } from "../../selector/selector.ts";
import type { Call, Checked, Handlers } from "../host.ts";
import { hashesOf } from "../message-ids.ts";
import { detailsOf, summaryOf } from "../message-text.ts";
import { findQueue, refOf, sequenceOf, titleOf } from "../places.ts";
import type { OutputOf } from "../table/index.ts";
import { idOf } from "./clients.ts";

/** Keeps each answer quick. A page that ends here has a `next`. */
export const ROWS_PER_PAGE = 100_000;

export const messageViewHandlers: Handlers<"message.list" | "message.show" | "scheduled.list" | "parked.list"> = {
  "message.list": browse,
  "scheduled.list": (input, call) => browse({ ...input, state: "scheduled" }, call),
  "parked.list": (input, call) => browse({ ...input, state: "parked" }, call),

  async "message.show"(input, { router }) {
    const queue = findQueue(router, input.queue);
    const sequence = sequenceOf(queue, input.ref);
    const found = await readMessage(router, queue.table, sequence, (row, message) => {
      const summary = summaryOf(router, queue, row, message);
      const heldBy = summary.state === "held" ? holderOf(router, queue, sequence) : undefined;
      return { ...summary, heldBy, ...detailsOf(row, message) };
    });
    if (found !== undefined) return found;
    throw gone(queue, input.ref);
  },
};

export function criteriaOf(input: { selector?: string; id?: string; state?: MessageState }): Criteria {
  const ids = input.id === undefined ? undefined : hashesOf(input.id);
  return { state: input.state, selector: compileSelector(input.selector ?? ""), ids };
}

export function gone(queue: Queue, ref: string): WaybillError {
  return new WaybillError(
    "NOT_FOUND",
    `The message ${quote(ref)} has left ${titleOf(queue)}. List the messages again.`,
  );
}

async function browse(input: Checked<"message.list">, { router }: Call): Promise<OutputOf<"message.list">> {
  const queue = findQueue(router, input.queue);
  const criteria = criteriaOf(input);
  const scan = new Scan(router, queue.table, criteria, input.after === undefined ? 0 : sequenceOf(queue, input.after));
  const items: OutputOf<"message.list">["items"] = [];
  await scan.messages(
    (row, message) => items.push(summaryOf(router, queue, row, message)) < input.limit,
    ROWS_PER_PAGE,
  );
  const isAll = Object.values(criteria).every((criterion) => criterion === undefined);
  const next = scan.isDone ? undefined : refOf(router, queue, scan.next);
  return { items, total: isAll ? queue.table.count : undefined, next };
}

function holderOf({ clients }: Router, queue: Queue, sequence: number): string {
  for (const consumer of queue.roster.consumers) {
    if (consumer.holds(sequence)) return `consumer ${idOf(consumer)}, on ${clients.get(consumer.client.number)?.title}`;
  }
  return "a transaction, or a consumer as part of a larger message";
}
