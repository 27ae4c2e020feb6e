// Tells the path of one message in words.

import { WaybillError } from "../../base/errors.ts";
import { counted, quote } from "../../base/text.ts";
import { stateOf } from "../../router/operator/scan.ts";
import type { Router } from "../../router/router.ts";
import { follow, type Path } from "../../router/trace/follow.ts";
import { HistoryEvent, NO_CLIENT, Step } from "../../router/trace/history.ts";
import { Row } from "../../store/row.ts";
import type { Call, Checked } from "../host.ts";
import { hashesOf } from "../message-ids.ts";
import { placeOf } from "../places.ts";
import type { OutputOf } from "../table/index.ts";
import { spanText } from "../words.ts";

type StepName = keyof typeof Step;

interface Facts {
  /** Empty if it is not known. */
  readonly client: string;
  readonly count: number;
  readonly remark: string;
}

const NAMES = new Map(Object.entries(Step).map(([name, step]) => [step as number, name as StepName]));
const by = (word: string, client: string): string => (client === "" ? "" : ` ${word} ${client}`);

const TEXTS: Record<StepName, (facts: Facts) => string> = {
  arrived: ({ client }) => `Arrived${by("from", client)}.`,
  staged: ({ client }) => `Sent in a transaction${by("by", client)}.`,
  refused: ({ client, remark }) => `Refused${by("when sent by", client)}. ${remark}`,
  dropped: ({ client, remark }) => `Dropped${by("when sent by", client)}. ${remark}`,
  committed: () => "Arrived, as its transaction committed.",
  delivered: ({ client, count }) => `Delivered${by("to", client)}${count === 0 ? "" : `, on attempt ${count + 1}`}.`,
  acknowledged: ({ client }) => `Acknowledged${by("by", client)}.`,
  returned: () => "Came back, with no failure counted.",
  failed: ({ count }) => `Came back as failed, which makes ${counted(count, "failure")}.`,
  parked: () => "Parked, holding up its unit of order.",
  retried: () => "Given its attempts again by an operator.",
  died: ({ remark }) => `Died. ${remark}`,
  discarded: ({ remark }) => `Died, and was not kept. ${remark}`,
  moved: ({ remark }) => remark || "Moved by an operator.",
  deleted: ({ remark }) => remark || "Deleted by an operator.",
  purged: () => "Purged.",
  rolledBack: () => "Dropped, as its transaction rolled back.",
  destroyed: () => "Dropped with its queue or subscription.",
};

const row = new Row();

export async function trace({ id }: Checked<"trace">, { router }: Call): Promise<OutputOf<"trace">> {
  const { history, clock } = router;
  if (history.capacity === 0) {
    throw new WaybillError("NOT_SUPPORTED", "This broker keeps no history. Set trace.size above 0, and restart it.");
  }
  const path = await follow(history, clock, hashesOf(id));
  const oldest = new HistoryEvent();
  if (history.end > 0) history.read(history.start, oldest);
  const historySince = history.end > 0 ? oldest.time : undefined;
  const events = withoutCarriers(path.events).map((event) => describe(router, event));
  const last = events.at(-1);
  if (last === undefined) {
    const reach = history.start > 0 ? `in the last ${spanText(clock.now() - oldest.time)}` : "since the broker started";
    const remedy = "If it came earlier and is still here, `waybill message list QUEUE --id ID` finds it.";
    return {
      summary: `No message with the id ${quote(id)} has come ${reach}. ${remedy}`,
      isHeld: false,
      historySince,
      events,
    };
  }
  const places = whereabouts(router, path);
  const more = places.length > 5 ? `, and in ${places.length - 5} more` : "";
  const now = places.length > 0 ? `It is ${places.slice(0, 5).join(", and ")}${more}.` : `It has ended. ${last.text}`;
  return {
    summary: path.isCut ? `${now} There were too many events to show them all.` : now,
    isHeld: places.length > 0,
    historySince,
    events,
  };
}

/** An operator's move is carried by a transaction, which is of no interest to the reader. */
function withoutCarriers(events: readonly HistoryEvent[]): HistoryEvent[] {
  const carriers = new Set(
    events.flatMap(({ step, table, client }) => (step === Step.staged && client === NO_CLIENT ? table : [])),
  );
  return events.flatMap((event) => {
    if (carriers.has(event.table)) return [];
    return event.step === Step.committed && carriers.has(event.first) ? { ...event, step: Step.arrived } : event;
  });
}

function describe(router: Router, event: HistoryEvent): OutputOf<"trace">["events"][number] {
  const { history, clients } = router;
  const name = NAMES.get(event.step)!;
  const known = clients.get(event.client)?.title ?? history.formerClients.get(event.client);
  const client = event.client === NO_CLIENT ? "" : (known ?? `connection ${event.client}`);
  const remarkNumber = name === "refused" || name === "dropped" ? event.sequence : event.second;
  const text = TEXTS[name]({ client, count: event.first, remark: history.remarkOf(remarkNumber) ?? "" }).trim();
  const step = name === "rolledBack" ? "rolled-back" : name;
  return { time: event.time, step, queue: placeOfTable(router, event.table), text };
}

function placeOfTable({ store, history }: Router, id: number): string | undefined {
  const table = store.tables.byId.get(id);
  return table === undefined ? history.formerTables.get(id) : placeOf(table);
}

function whereabouts(router: Router, { open }: Path): string[] {
  return [...open].flatMap(([id, rows]) => {
    const table = router.store.tables.byId.get(id);
    const place = table && placeOf(table);
    return [...rows.keys()].flatMap((sequence) => {
      if (!table?.find(sequence, row)) return [];
      if (place === undefined) return "in a transaction that has not committed";
      return `${stateOf(row, router.clock.now())} in ${quote(place)}`;
    });
  });
}
