// What holds a queue up from outside: pauses, limits, and a broker that is short of room.

import { MIB } from "../../base/bytes.ts";
import { counted, quote } from "../../base/text.ts";
import { approximateSize } from "../../base/units.ts";
import type { Destination } from "../../router/destination.ts";
import type { Queue } from "../../router/queue.ts";
import type { Router } from "../../router/router.ts";
import { nameOf } from "../places.ts";
import { type Finding, mend, type Patient } from "./finding.ts";

const WASTE_WORTH_A_WORD = 256 * MIB;

const PAUSES = {
  production: "Its production is paused, so sends are refused.",
  insertion: "Its insertion is paused, so sends are refused, and what commits or falls due is kept back.",
  consumption: "Its consumption is paused, so nothing is delivered.",
};

const WHEN_FULL = {
  "reject-newest": "sends are refused",
  "flow-control": "senders are kept waiting",
  "remove-oldest": "each send pushes out the oldest message",
  "remove-low-priority": "each send pushes out a message of the lowest priority",
};

export function pauses(router: Router, destination: Destination, queues: readonly Queue[]): Finding[] {
  const findings: Finding[] = [];
  if (destination.paused.size > 0) {
    const text = Array.from(destination.paused, (what) => PAUSES[what]).join(" ");
    const mends = [mend("Resume it", `${destination.kind}.resume`, { name: nameOf(destination) })];
    findings.push({ cause: "paused", blocking: true, text, mends });
  }
  const services = [...router.pausedServices] as string[];
  if (services.length > 0) {
    const text = `Clients can neither send nor receive through these services, which are paused: ${services.join(", ")}.`;
    const one = services.length === 1 ? mend("Resume it", "service.resume", { name: services[0]! }) : undefined;
    // With no consumer, the pause may be what keeps one out.
    const blocking = queues.some(
      ({ roster: { consumers } }) => consumers.size === 0 || [...consumers].some(({ client }) => client.isPaused),
    );
    findings.push({ cause: "paused", blocking, text, mends: [one ?? mend("Resume them", "broker.resume", {})] });
  }
  return findings;
}

export function queueLimits({ queue, destination }: Patient): Finding[] {
  const { maxMessages, maxSize, whenFull, maxProducers } = queue.policy;
  const finding = (key: string, limit: number, blocking: boolean, text: string): Finding => {
    const input = { name: nameOf(destination), settings: { [key]: 2 * limit } };
    const mends = destination.tenancy ? [] : [mend("Double the limit", `${destination.kind}.update`, input)];
    return { cause: "limit", blocking, text, mends };
  };
  const holdsSenders = whenFull === "reject-newest" || whenFull === "flow-control";
  const { load } = queue;
  const others = load === queue ? "" : ` with the other queues of the quota ${quote(queue.policy.quota!)}`;
  const effect = `${others}, so ${WHEN_FULL[whenFull]}`;
  const findings: Finding[] = [];
  if (load.messages >= maxMessages) {
    findings.push(
      finding("maxMessages", maxMessages, holdsSenders, `It is at its maxMessages of ${maxMessages}${effect}.`),
    );
  }
  if (isFull(load.bytes, load.messages, maxSize)) {
    findings.push(
      finding("maxSize", maxSize, holdsSenders, `It is at its maxSize of ${approximateSize(maxSize)}${effect}.`),
    );
  }
  if (destination.producers.size >= maxProducers) {
    const text = `It has its maxProducers of ${maxProducers}, so further ones are refused.`;
    findings.push(finding("maxProducers", maxProducers, false, text));
  }
  return findings;
}

export function brokerLimits({ limits, totals }: Router): Finding[] {
  const { maxMessages = Number.POSITIVE_INFINITY, maxSize = Number.POSITIVE_INFINITY } = limits;
  const reached = [
    ["limits.maxMessages", maxMessages, totals.messages >= maxMessages],
    ["limits.maxSize", maxSize, isFull(totals.bytes, totals.messages, maxSize)],
  ] as const;
  return reached
    .filter(([, , isReached]) => isReached)
    .map(([key, limit]) => ({
      cause: "limit",
      blocking: true,
      text: `The broker is at its ${key} of ${limit}, so every send is refused.`,
      mends: [fullest(), mend("Double the limit", "setting.set", { settings: { [key]: 2 * limit } })],
    }));
}

export function room({ store, totals }: Router): Finding[] {
  const { state, cause } = store.pressure;
  const { usedBytes, liveBytes, pinnedBytes, thinBytes } = store.usage();
  const findings: Finding[] = [];
  if (state !== "green") {
    const text = `Senders are ${state === "red" ? "stopped" : "slowed"}, as the broker's state is ${state}. ${cause}`;
    findings.push({ cause: "pressure", blocking: state === "red", text, mends: [fullest()] });
  }
  const { outage, warnings } = store.health();
  if (outage !== undefined) {
    const text = `Nothing is confirmed until the database is back. ${outage}`;
    findings.push({ cause: "disk", blocking: true, text, mends: [] });
  }
  for (const text of warnings) findings.push({ cause: "disk", blocking: false, text, mends: [] });
  const waste = usedBytes - liveBytes;
  if (waste > liveBytes && waste >= (state === "green" ? WASTE_WORTH_A_WORD : MIB)) {
    const reasons = [
      pinnedBytes > 0 && ` A backup or a read that is under way keeps ${approximateSize(pinnedBytes)}.`,
      thinBytes > 0 && ` A few old messages keep files of ${approximateSize(thinBytes)} until they are compacted.`,
    ];
    const sizes = `${approximateSize(usedBytes)} of disk for ${counted(totals.messages, "message")} of ${approximateSize(liveBytes)}`;
    const text = `The store takes ${sizes}.${reasons.filter(Boolean).join("")}`;
    findings.push({ cause: "disk", blocking: false, text, mends: [mend("Compact it now", "broker.compact", {})] });
  }
  return findings;
}

/** Whether one more message of the usual size would not fit. */
function isFull(bytes: number, messages: number, maxSize: number): boolean {
  return messages > 0 && bytes + bytes / messages > maxSize;
}

function fullest() {
  return mend("Find the fullest queues", "queue.list", { sort: "messages" });
}
