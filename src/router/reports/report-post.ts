// Puts a report on its queue, or on the dead message queue if that cannot take it.

import { Writer } from "../../amqp/writer.ts";
import { WaybillError } from "../../base/errors.ts";
import { TEMPORARY_PREFIX } from "../../base/name-pattern.ts";
import { writeEdited } from "../../message/edit.ts";
import { Envelope } from "../../message/envelope.ts";
import { readDescriptor } from "../../message/mq/descriptor.ts";
import { optionsOfReport } from "../../message/mq/report.ts";
import { Row, RowFlag } from "../../store/row.ts";
import type { Table } from "../../store/table.ts";
import { noteFacts, summarise, withOverrides } from "../arrival.ts";
import type { Catalogue } from "../catalogue.ts";
import type { RouterContext } from "../context.ts";
import { asDeadMessage, COULD_NOT_BE_PUT, deathEdits, undeliverable } from "../death.ts";
import type { Destination } from "../destination.ts";
import type { Wish } from "../facts.ts";
import type { Measured } from "../groups/measure.ts";
import { markOutbound } from "../outbound.ts";
import type { Policy } from "../policy.ts";
import { outlastsRestart, type Queue } from "../queue.ts";
import type { Address } from "../shard.ts";

export interface ReportsHost extends RouterContext {
  readonly catalogue: Catalogue;
  /** In a cluster: the queue in which what is made here waits, if its destination may be on another shard. */
  readonly transitFor: ((address: Address) => Destination | WaybillError | undefined) | undefined;
}

/** What the report's data comes to. */
export interface Body extends Measured {
  /** The pieces that follow its first bytes, and the sequence of the first of them. */
  readonly rest: Table | undefined;
  readonly firstOfRest: number;
}

const dead = new Writer();
const made = new Envelope();
const row = new Row();

export function post(host: ReportsHost, written: Envelope, wish: Wish, body: Body): void {
  const transit = host.transitFor?.(wish.replyTo);
  const destination = transit ?? host.catalogue.resolve(wish.replyTo);
  if (destination instanceof WaybillError) {
    // With a temporary destination, whoever wanted to know has gone.
    if (wish.replyTo.name.startsWith(TEMPORARY_PREFIX)) host.countDiscards("undeliverable-report", 1);
    else bury(host, written, wish, body, destination);
    return;
  }
  // Its pieces may be the original's, and are then no more durable than that.
  const message = body.rest === undefined ? withOverrides(written, destination, undefined, undefined) : written;
  const queues = destination.route(message, undefined);
  let refusal = destination.refusalOf(body.dataBytes);
  for (const queue of queues) refusal ??= queue.refusalOf(1, written.end + (body.rest?.bytes ?? 0));
  if (refusal !== undefined) bury(host, message, wish, body, refusal);
  else if (queues.length === 0) host.countDiscards("no-subscriber", 1);
  else {
    const { name, policy } = destination;
    describe(host, message, policy, wish, body);
    if (policy.outbound !== undefined)
      markOutbound(row, policy.outbound, name === wish.replyTo.name ? {} : { to: wish.replyTo }, host.clock.now());
    store(host, message, body, queues);
  }
}

function bury(host: ReportsHost, report: Envelope, wish: Wish, body: Body, refusal: WaybillError): void {
  if (optionsOfReport(wish.options) !== 0) {
    host.countDiscards("undeliverable-report", 1);
    return;
  }
  const queue = host.catalogue.deadMessages;
  const death = undeliverable(COULD_NOT_BE_PUT, refusal.message);
  const edits = deathEdits(host, report, death, { address: wish.replyTo.name }, 0);
  dead.release();
  writeEdited(dead, report, { ...edits, withoutBody: false });
  const message = made.read(dead.bytes, 0, dead.length);
  describe(host, message, queue.policy, wish, body);
  asDeadMessage(row, false);
  store(host, message, body, [queue]);
}

function describe({ clock }: ReportsHost, message: Envelope, policy: Policy, wish: Wish, body: Body): void {
  summarise(message, policy, clock, row);
  const hasFacts = !wish.isBare || row.key !== undefined || body.rest !== undefined || optionsOfReport(wish.options);
  if (hasFacts) noteFacts(message, readDescriptor(message), body, undefined, clock, row);
}

function store({ store: { tables } }: ReportsHost, message: Envelope, body: Body, queues: readonly Queue[]): void {
  const { bytes, end, durable } = message;
  if (body.rest === undefined) {
    tables.writeBody(row, durable && queues.some(outlastsRestart), bytes, 0, end);
    addTo(queues);
  } else {
    tables.writeMessage(row, durable, bytes.subarray(0, end), body.rest, body.firstOfRest, () => addTo(queues));
  }
}

function addTo(queues: readonly Queue[]): void {
  if (queues.length > 1) row.flags |= RowFlag.shared;
  // Nobody may see it before its event is durable.
  for (const queue of queues) queue.add(row, true);
}
