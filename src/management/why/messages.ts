// What a queue's messages have to do with its being stuck: their units, groups, transactions and due times.

import { inSlices } from "../../base/slice.ts";
import { counted, quote } from "../../base/text.ts";
import type { Orphan } from "../../router/groups/orphans.ts";
import type { Gap } from "../../router/groups/parts.ts";
import { Row } from "../../store/row.ts";
import { idOf } from "../handlers/clients.ts";
import { undecidedIn } from "../handlers/transactions.ts";
import { nameOf, refOf } from "../places.ts";
import { capitalised, spanText } from "../words.ts";
import { atLeast, type Finding, MOST_ALIKE, mend, type Patient, STALE_MS } from "./finding.ts";

const row = new Row();

export function units({ router, queue, place, census, isMoving }: Patient): Finding[] {
  const { backlog, table } = queue;
  const findings: Finding[] = [];
  for (const sequence of backlog.parked) {
    if (!table.find(sequence, row)) continue;
    const { name: unit, size } = backlog.units.of(row);
    const more = findings.length === MOST_ALIKE - 1 ? backlog.parked.size - MOST_ALIKE : 0;
    const text = `The message at ref ${refOf(router, queue, sequence)} is parked after ${counted(row.failures, "failure")}, and blocks its unit of order ${quote(unit)}, with ${size - 1} more behind it.`;
    const mends = [
      mend("Try it again", "parked.retry", { queue: place, unit }),
      mend("Let the unit go on without it", "parked.skip", { queue: place, unit }),
    ];
    if (more > 0) mends.push(mend(`See the ${more} others`, "parked.list", { queue: place }));
    if (findings.push({ cause: "parked", blocking: true, text, mends }) === MOST_ALIKE) break;
  }
  if (census.firsts.blocked === undefined || !table.find(census.firsts.blocked, row)) return findings;
  const { name, held, holder, sequences, first } = backlog.units.of(row);
  if (held === 0 && !(table.find(sequences[first]!, row) && row.dueAt > router.clock.now())) return findings;
  const isOut = held > 0 && holder?.closed === false;
  const waitsFor = isOut
    ? `consumer ${idOf(holder)} to settle`
    : held > 0
      ? "a transaction to end"
      : "an earlier one to fall due";
  const text = `${capitalised(atLeast(census))}${counted(census.counts.blocked, "message")} must wait for earlier ones of the same unit of order. The first is in ${quote(name)}, which waits for ${waitsFor}.`;
  const mends = isOut ? [mend("Hand the unit to another consumer", "consumer.close", { id: idOf(holder) })] : [];
  return [...findings, { cause: "blocked", blocking: !isMoving, text, mends }];
}

export function incompleteGroups({ queue, destination, place, now }: Patient): Finding[] {
  const findings: Finding[] = [];
  const isAwaited = queue.policy.get?.length || queue.dispatcher.lines.all.some(({ gatherer }) => gatherer);
  for (const orphan of queue.orphans.list()) {
    const quiet = now - orphan.lastArrival;
    const text = `The group ${quote(orphan.groupId)} has ${counted(orphan.messages, "part")} here, and lacks ${lackOf(orphan)}. Nothing has come for ${spanText(quiet)}; its sender may send the rest again.`;
    const selector = `JMSXGroupID = '${orphan.groupId.replaceAll("'", "''")}'`;
    const mends = [mend("Delete the parts", "message.delete", { queue: place, selector })];
    if (queue.policy.orphanTimeout === 0 && destination.tenancy === undefined) {
      const input = { name: nameOf(destination), settings: { orphanTimeout: "1h" } };
      mends.push(mend("Have such parts die by themselves", `${destination.kind}.update`, input));
    }
    const blocking = Boolean(isAwaited) && quiet >= STALE_MS;
    if (findings.push({ cause: "incomplete", blocking, text, mends }) === MOST_ALIKE) break;
  }
  return findings;
}

export async function transactions({ router, queue, now }: Patient): Promise<Finding[]> {
  const findings: Finding[] = [];
  await inSlices(router.clock, undecidedIn(router), ({ id, user, since, work, open }) => {
    const { sent, settled } = work.partIn(queue);
    const blocking = now - since >= STALE_MS;
    if (sent + settled === 0 || findings.length >= (blocking ? MOST_ALIKE : 1)) return;
    const deeds = [
      sent > 0 && `sent ${counted(sent, "message")} here`,
      settled > 0 && `taken ${counted(settled, "message")}`,
    ];
    const who = open ? `is open on ${router.clients.get(open.client.number)?.title}` : `of ${quote(user)} is prepared`;
    const text = `The transaction ${quote(id)} ${who}. It has ${deeds.filter(Boolean).join(" and ")}, and has been undecided for ${spanText(now - since)}.`;
    const mends = [mend("Roll it back", "transaction.rollback", { id })];
    if (open === undefined) mends.push(mend("Commit it, if its other resources did", "transaction.commit", { id }));
    findings.push({ cause: "transaction", blocking, text, mends });
  });
  return findings;
}

export function delays({ census, place, now }: Patient): Finding[] {
  const { counts, soonestDueAt } = census;
  if (!Number.isFinite(soonestDueAt)) return [];
  const kinds = [
    counts.scheduled > 0 && `${counted(counts.scheduled, "message")} scheduled for later`,
    counts.retrying > 0 && `${counted(counts.retrying, "message")} waiting out a redeliveryDelay`,
  ];
  const text = `It has ${atLeast(census)}${kinds.filter(Boolean).join(" and ")}. The next is due in ${spanText(soonestDueAt - now)}.`;
  const state = counts.scheduled > 0 ? "scheduled" : "retrying";
  return [
    { cause: "scheduled", blocking: false, text, mends: [mend("See them", "message.list", { queue: place, state })] },
  ];
}

function lackOf({ missingMessages, missingBytes }: Orphan): string {
  const ranges = (gaps: readonly Gap[]): string =>
    gaps
      .slice(0, MOST_ALIKE)
      .map(({ from, to }) =>
        to === undefined ? `${from} to the end` : to === from + 1 ? from : `${from} to ${to - 1}`,
      )
      .join(", ");
  const lacks = missingBytes
    .slice(0, MOST_ALIKE)
    .map((one) => `bytes ${ranges(one.gaps)} of message ${one.sequenceNumber}`);
  if (missingMessages.length > 0) lacks.unshift(`messages ${ranges(missingMessages)}`);
  return lacks.join(", and ");
}
