// What a queue's consumers have to do with its being stuck.

import { counted, quote } from "../../base/text.ts";
import type { Consumer } from "../../router/consumer.ts";
import type { Line } from "../../router/lines.ts";
import { readMessage, Scan } from "../../router/operator/scan.ts";
import { deliveryCount } from "../../router/outflow.ts";
import type { Queue } from "../../router/queue.ts";
import { Subject } from "../../selector/subject.ts";
import { consumerStateOf, idOf } from "../handlers/clients.ts";
import { idOfMessage } from "../message-text.ts";
import { nameOf, refOf } from "../places.ts";
import { spanText } from "../words.ts";
import { areMoving, atLeast, type Finding, MOST_ALIKE, mend, type Patient, STALE_MS } from "./finding.ts";

const ROWS_TESTED = 1000;
const MOST_SELECTORS = 100;

const UNABLE = {
  "no-credit": "without credit: a client asks for more only as it settles what it has, or it has stopped reading",
  full: "at the consumerFlowLimit of unsettled messages",
  overdue: "passed over for missing the ackDeadline",
  isolated: "waiting for a suspect message on its last attempt to be settled",
  resting: "slowed for releasing the same messages again and again",
  paused: "on a service that is paused",
  backup: "waiting as backup, because of maxActiveConsumers",
} as const;

const subject = new Subject();

export function lackOfConsumers({ router, queue, place, consumers, census }: Patient): Finding[] {
  const waiting = census.counts.ready + census.counts.blocked;
  if (consumers.length > 0 || waiting === 0) return [];
  if (queue === router.catalogue.deadMessages) {
    const text = "Dead messages wait here until they are replayed, moved or deleted.";
    const mends = [
      mend("See why they died", "message.list", { queue: place }),
      mend("Replay them", "message.replay", { all: true }),
    ];
    return [{ cause: "no-consumer", blocking: false, text, mends }];
  }
  const text = `Nobody is consuming it, and ${atLeast(census)}${counted(waiting, "message")} could go out. Start a consumer, or check the name and rights that it uses.`;
  const mends = [mend("See who is connected", "connection.list", {})];
  if (queue.address.startsWith("/topic/"))
    mends.push(mend("Delete the subscription, if its client is gone for good", "subscription.delete", { id: place }));
  return [{ cause: "no-consumer", blocking: true, text, mends }];
}

export async function holders(patient: Patient): Promise<Finding[]> {
  const { router, queue, destination, now } = patient;
  const holding = patient.consumers
    .flatMap((consumer) => (consumer.unsettled === 0 ? [] : [{ consumer, ...consumer.oldestHeld()! }]))
    .sort((a, b) => a.since - b.since);
  const findings: Finding[] = [];
  for (const { consumer, sequence, since, isPassedOver } of holding.slice(0, MOST_ALIKE)) {
    const id = await readMessage(router, queue.table, sequence, (_, message) => idOfMessage(message));
    const message = `the message ${id === undefined ? "" : `${quote(id)} at `}ref ${refOf(router, queue, sequence)}`;
    const others = consumer.unsettled > 1 ? `, and holds ${consumer.unsettled - 1} more` : "";
    const text = `${describe(patient, consumer)} has held ${message} for ${spanText(now - since)} without settling it${others}.`;
    const mends = [mend("Free what it holds", "consumer.close", { id: idOf(consumer) })];
    if (queue.policy.ackDeadline === 0 && destination.tenancy === undefined) {
      const input = { name: nameOf(destination), settings: { ackDeadline: "5min" } };
      mends.push(mend("Have such messages taken back by themselves", `${destination.kind}.update`, input));
    }
    // One that is working through what it has prefetched is only slow.
    const blocking = now - since >= STALE_MS && (isPassedOver || now - consumer.lastSettledAt >= STALE_MS);
    if (blocking || findings.length === 0) findings.push({ cause: "held", blocking, text, mends });
  }
  return findings;
}

export async function credit(patient: Patient): Promise<Finding[]> {
  const { census, place, destination, now } = patient;
  const { consumers, count, isAll } = await awaited(patient);
  // A bridge has a finding of its own.
  if (count === 0 || consumers.every(({ client }) => client.details.service === "forwarding")) return [];
  const states = consumers.map(consumerStateOf);
  const waiting = `${isAll ? atLeast(census) : "at least "}${counted(count, "message")}`;
  const see = mend("See the consumers", "consumer.list", { queue: place });
  if (areMoving(consumers, now)) {
    const rates = [destination.traffic.inPerSecond, destination.traffic.outPerSecond].map(Math.round);
    const text = `${isAll ? "Its consumers are all" : "The consumers that want them are"} busy, with ${waiting} waiting: ${rates[0]} a second come in and ${rates[1]} go out. More consumers would drain it sooner.`;
    return [{ cause: "slow", blocking: false, text, mends: [see] }];
  }
  const reasons = Object.entries(UNABLE).flatMap(([state, words]) => {
    const count = states.filter((one) => one === state).length;
    return count === 0 ? [] : `${count} ${count === 1 ? "is" : "are"} ${words}`;
  });
  const mends = [see];
  const active = consumers.find((_, i) => states[i] === "no-credit");
  if (states.includes("backup") && active)
    mends.push(mend("Let a backup take over", "consumer.close", { id: idOf(active) }));
  const text = `No consumer can take any of ${waiting} waiting. ${reasons.join("; ")}.`;
  return [{ cause: "no-credit", blocking: true, text, mends }];
}

/** The ready messages that no consumer can take now, and the consumers for whom they wait. */
async function awaited(patient: Patient): Promise<{ consumers: readonly Consumer[]; count: number; isAll: boolean }> {
  const { queue, consumers, census } = patient;
  const able = consumers.filter((one) => consumerStateOf(one) === "ready");
  if (able.length === 0) return { consumers, count: census.counts.ready, isAll: true };
  const ableLines = linesOf(queue, able);
  const wanting = new Set<Line>();
  let count = 0;
  if (able.length < consumers.length && !ableLines.some(takesAll)) {
    await matchReady(patient, linesOf(queue, consumers), (_, takers) => {
      if (takers.length === 0 || takers.some((line) => ableLines.includes(line))) return;
      count++;
      for (const line of takers) wanting.add(line);
    });
  }
  const isAwaited = (one: Consumer) => !one.closed && wanting.has(queue.dispatcher.lines.of(one));
  return { consumers: consumers.filter(isAwaited), count, isAll: false };
}

export async function selectors(patient: Patient): Promise<Finding[]> {
  const { router, queue, place, consumers } = patient;
  const lines = linesOf(queue, consumers);
  if (lines.length === 0 || lines.some(takesAll)) return [];
  const found = { tested: 0, unwanted: 0, first: 0, isRefused: false };
  await matchReady(patient, lines, (sequence, takers, isRefused) => {
    found.tested++;
    if (takers.length > 0) return;
    if (found.unwanted++ === 0) found.first = sequence;
    found.isRefused ||= isRefused;
  });
  if (found.unwanted === 0) return [];
  const texts = lines.flatMap(({ selector }) => (selector ? quote(selector.text) : []));
  const reasons = [
    texts.length > 0 &&
      `they take only ${texts.slice(0, MOST_ALIKE).join(" or ")}${texts.length > MOST_ALIKE ? " and the like" : ""}`,
    found.isRefused && "they have refused some as undeliverable to them",
  ];
  const text = `No consumer's selector takes ${found.unwanted} of the first ${counted(found.tested, "message")} waiting: ${reasons.filter(Boolean).join(", and ")}. Correct the selector, or add a consumer for the rest.`;
  const ref = refOf(router, queue, found.first);
  const mends = [
    mend("See the first one's properties", "message.show", { queue: place, ref }),
    mend("Delete it", "message.delete", { queue: place, refs: [ref] }),
  ];
  return [{ cause: "selector", blocking: true, text, mends }];
}

function linesOf({ dispatcher }: Queue, consumers: readonly Consumer[]): Line[] {
  return [...new Set(consumers.filter(({ closed }) => !closed).map((one) => dispatcher.lines.of(one)))];
}

function takesAll({ selector, refused }: Line): boolean {
  return selector === undefined && refused === undefined;
}

/** Says for each of the first ready messages which lines would take it. */
async function matchReady(
  { router, queue, census }: Patient,
  lines: readonly Line[],
  visit: (sequence: number, takers: readonly Line[], isRefused: boolean) => void,
): Promise<void> {
  if (census.counts.ready === 0 || lines.length > MOST_SELECTORS) return;
  await new Scan(router, queue.table, { state: "ready" }, census.firsts.ready).messages((row, message) => {
    subject.reset(message, deliveryCount(row));
    const matching = lines.filter(({ selector }) => selector?.matches(subject) ?? true);
    const takers = matching.filter(({ refused }) => !refused?.has(row.sequence));
    visit(row.sequence, takers, takers.length < matching.length);
    return true;
  }, ROWS_TESTED);
}

function describe({ router }: Patient, consumer: Consumer): string {
  return `Consumer ${idOf(consumer)}, on ${router.clients.get(consumer.client.number)?.title ?? "a closed connection"},`;
}
