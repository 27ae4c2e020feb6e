// Moves messages to the dead message queue, with properties that say why. The move is one atomic change.

import { scalar, type Value } from "../amqp/values.ts";
import { Row, RowFlag } from "../store/row.ts";
import type { MessageHome, RouterContext } from "./context.ts";
import type { Queue } from "./queue.ts";

export const DEAD_MESSAGE_QUEUE = "mq.sys.dmq";
const LONGEST_EXCEPTION = 4096;

const original = new Row();

export function deadLetter(
  context: RouterContext,
  deadMessages: Queue,
  home: MessageHome,
  { sequence, failures }: Row,
  comment: string,
  exception: string | undefined,
): void {
  const applicationProperties = new Map<string, Value>([
    ["JMS_SUN_DMQ_UNDELIVERED_REASON", "UNDELIVERABLE"],
    ["JMS_SUN_DMQ_UNDELIVERED_TIMESTAMP", scalar("long", BigInt(Math.floor(context.clock.now())))],
    ["JMS_SUN_DMQ_UNDELIVERED_COMMENT", comment],
    ["JMS_SUN_DMQ_DELIVERY_COUNT", scalar("int", failures)],
    ["JMS_SUN_DMQ_BODY_TRUNCATED", false],
    ["JMS_WAYBILL_DMQ_DESTINATION", home.address],
  ]);
  if (exception !== undefined) {
    applicationProperties.set("JMS_SUN_DMQ_UNDELIVERED_EXCEPTION", exception.slice(0, LONGEST_EXCEPTION));
  }
  context.rewrite(home.table, sequence, { applicationProperties, withoutExpiry: true }, (copy) => {
    if (copy === undefined) return;
    copy.flags &= ~(RowFlag.held | RowFlag.redelivered);
    copy.failures = 0;
    copy.expiresAt = 0;
    deadMessages.add(copy);
    if (home.table.find(sequence, original)) context.store.tables.remove(home.table, original);
  });
}
