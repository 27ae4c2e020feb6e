// Says what holds a queue up. It takes a census of the queue, and puts it to each inquiry in turn.

import { counted, quote } from "../../base/text.ts";
import type { Destination } from "../../router/destination.ts";
import { type Holdings, holdingsOf } from "../../router/operator/figures.ts";
import { Scan, stateOf } from "../../router/operator/scan.ts";
import { TRANSIT_PREFIX } from "../../router/policy.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import { NOT_ON_OFFER, type Row } from "../../store/row.ts";
import type { Call, Checked } from "../host.ts";
import { findQueues, placeOf } from "../places.ts";
import type { OutputOf } from "../table/index.ts";
import { capitalised, spanText } from "../words.ts";
import { bridges } from "./bridges.ts";
import { credit, holders, lackOfConsumers, selectors } from "./consumers.ts";
import { areMoving, type Census, type Finding, type Patient } from "./finding.ts";
import { forwarding } from "./forwarding.ts";
import { delays, incompleteGroups, transactions, units } from "./messages.ts";
import { brokerLimits, pauses, queueLimits, room } from "./surroundings.ts";

const ROWS_IN_CENSUS = 200_000;
/** Of a topic's subscriptions, the fullest. */
const MOST_QUEUES = 5;

const INQUIRIES = [
  forwarding,
  bridges,
  lackOfConsumers,
  holders,
  credit,
  selectors,
  units,
  incompleteGroups,
  transactions,
  delays,
  queueLimits,
];

/** An outbox has no consumers to ask about. */
const OUTBOX_INQUIRIES = [forwarding, bridges, transactions, queueLimits];

export async function why(input: Checked<"why">, { router }: Call): Promise<OutputOf<"why">> {
  const { destination, queues } = findQueues(router, input.queue);
  const findings = pauses(router, destination, queues);
  for (const queue of queues.toSorted((a, b) => b.messages - a.messages).slice(0, MOST_QUEUES)) {
    const patient = await examine(router, destination, queue);
    const label = (finding: Finding) => (queues.length > 1 ? `In ${patient.place}: ${finding.text}` : finding.text);
    for (const inquiry of queue.policy.outbound === undefined || destination.name.startsWith(TRANSIT_PREFIX)
      ? INQUIRIES
      : OUTBOX_INQUIRIES) {
      for (const finding of await inquiry(patient)) findings.push({ ...finding, text: label(finding) });
    }
  }
  if (queues.length === 0) {
    const text = "The topic has no subscriptions, so whatever is published to it is dropped.";
    findings.push({ cause: "no-consumer", blocking: false, text, mends: [] });
  }
  findings.push(...brokerLimits(router), ...room(router));
  findings.sort((a, b) => Number(b.blocking) - Number(a.blocking));
  return { summary: summaryOf(router, input.queue, holdingsOf(queues), findings), findings };
}

async function examine(router: Router, destination: Destination, queue: Queue): Promise<Patient> {
  const census = await takeCensus(router, queue);
  const now = router.clock.now();
  const consumers = [...queue.roster.consumers];
  const isMoving = areMoving(consumers, now);
  return { router, destination, queue, place: placeOf(queue.table)!, census, consumers, isMoving, now };
}

async function takeCensus(router: Router, { table }: Queue): Promise<Census> {
  const counts = { ready: 0, held: 0, scheduled: 0, retrying: 0, pending: 0, blocked: 0, parked: 0 };
  const firsts: { -readonly [State in keyof Census["firsts"]]: number } = {};
  const now = router.clock.now();
  let soonestDueAt = Number.POSITIVE_INFINITY;
  const count = (row: Row): boolean => {
    const state = stateOf(row, now);
    if (counts[state]++ === 0) firsts[state] = row.sequence;
    if (state === "scheduled" || state === "retrying") soonestDueAt = Math.min(soonestDueAt, row.dueAt);
    return true;
  };
  const scan = new Scan(router, table);
  await scan.rows(count, ROWS_IN_CENSUS);
  if (counts.ready === 0 && !scan.isDone && table.seekState(scan.next, NOT_ON_OFFER, 0, scan.row)) count(scan.row);
  return { counts, firsts, soonestDueAt, isComplete: scan.isDone };
}

export function summaryOf(router: Router, name: string, holdings: Holdings, findings: readonly Finding[]): string {
  const { messages, unsettled, consumers, oldestSince } = holdings;
  const blocking = findings.filter((finding) => finding.blocking).length;
  const out = `, ${unsettled} of them out with ${counted(consumers, "consumer")}`;
  const facts = `${quote(name)} has ${counted(messages, "message")}${unsettled + consumers > 0 ? out : " and no consumer"}.`;
  const age = oldestSince === undefined ? "" : ` The oldest has waited ${spanText(router.clock.now() - oldestSince)}.`;
  const verdict =
    blocking === 0 ? "nothing holds it up" : blocking === 1 ? "one thing holds it up" : `${blocking} things hold it up`;
  return `${messages === 0 ? `${quote(name)} is empty.` : facts + age} ${capitalised(verdict)}.`;
}
