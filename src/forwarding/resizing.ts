// Puts segments that fit the far side in place of a message at the head of an outbox, in one atomic change.

import { WaybillError } from "../base/errors.ts";
import type { Envelope } from "../message/envelope.ts";
import { MessageFlag, Reason } from "../message/mq/constants.ts";
import { readDescriptor } from "../message/mq/descriptor.ts";
import type { RouterContext } from "../router/context.ts";
import { type Facts, factsOf, JsonNote } from "../router/facts.ts";
import { Splitter } from "../router/groups/splitter.ts";
import { FOREMOST_PRIORITY } from "../router/outbound.ts";
import type { Queue } from "../router/queue.ts";
import { Step } from "../router/trace/history.ts";
import { Row } from "../store/row.ts";

const original = new Row();
const segment = new Row();

/** Throws if not. */
export function checkMaySplit(queue: Queue, message: Envelope, limit: number): void {
  const descriptor = readDescriptor(message);
  const maySplit = descriptor?.has(MessageFlag.maySplit) && !descriptor.isReport;
  if (!maySplit || queue.policy.outbound === undefined || limit < 1) {
    const problem = "It is larger than the far side takes. Raise the limit there, or let the message be split.";
    throw new WaybillError("MESSAGE_TOO_LARGE", problem, { reason: Reason.tooBigForBroker });
  }
}

/** The rest of a large message is then to be added. */
export function beginSplitting(context: RouterContext, queue: Queue, message: Envelope, facts: Facts, limit: number) {
  const place = { address: queue.address, policy: { ...queue.policy, maxMessageSize: limit } };
  const splitter = new Splitter(context, place, message, readDescriptor(message)!, {
    to: undefined,
    replyTo: facts.wish?.replyTo,
  });
  try {
    splitter.add(message.bytes, message.bodyStart, message.end);
  } catch (error) {
    splitter.discard();
    throw error;
  }
  return splitter;
}

/** The original is held. */
export function replaceBySegments({ history }: RouterContext, queue: Queue, sequence: number, splitter: Splitter) {
  const segments = splitter.finish();
  if (!queue.table.find(sequence, original)) return;
  const { journey } = factsOf(original);
  for (let next = 0; segments.find(next, segment); next++) {
    // In no unit and before all else, they go next and in order.
    segment.key = undefined;
    segment.priority = FOREMOST_PRIORITY;
    segment.dueAt = 0;
    segment.expiresAt = original.expiresAt;
    segment.note = new JsonNote({ ...factsOf(segment), journey });
    queue.add(segment);
  }
  history.remark(Step.moved, queue.table, sequence, `It was split into ${segments.count} segments for the far side.`);
  queue.table.find(sequence, original);
  queue.backlog.remove(original);
}
