// Picks out of the history the events of the messages that have one id.

import type { Clock } from "../../base/clock.ts";
import { Slice } from "../../base/slice.ts";
import { type History, HistoryEvent, Step } from "./history.ts";
import type { IdHash } from "./id-hash.ts";

export interface Path {
  /** Oldest first. */
  readonly events: HistoryEvent[];
  /** Whether there were more than that, in which case some are missing. */
  readonly isCut: boolean;
  /** The copies that have not ended, by table and sequence, each with its last event. */
  readonly open: ReadonlyMap<number, ReadonlyMap<number, HistoryEvent>>;
}

const EVENTS_PER_STEP = 64;
/** Some senders give all their messages one id. */
const MOST_COPIES = 2000;
const MOST_EVENTS = 500;
const ENDINGS: readonly number[] = [Step.acknowledged, Step.died, Step.discarded, Step.moved, Step.deleted];

export async function follow(history: History, clock: Clock, ids: readonly IdHash[]): Promise<Path> {
  const events: HistoryEvent[] = [];
  const open = new Map<number, Map<number, HistoryEvent>>();
  const event = new HistoryEvent();
  let count = 0;
  let copies = 0;
  const keep = (): HistoryEvent => {
    const copy = Object.assign(new HistoryEvent(), event);
    if (count++ >= MOST_EVENTS) events.splice(MOST_EVENTS / 2, 1);
    events.push(copy);
    return copy;
  };
  const advance = (): void => {
    open.set(event.table, (open.get(event.table) ?? new Map()).set(event.sequence, keep()));
  };
  const isWanted = ({ high, low }: IdHash): boolean => high === event.first && low === event.second;

  const take = (): void => {
    const { step } = event;
    if (step <= Step.dropped) {
      if (!ids.some(isWanted) || copies++ >= MOST_COPIES) return;
      if (step <= Step.staged) advance();
      else keep();
    } else if (open.size === 0) {
      return;
    } else if (step === Step.committed) {
      if (open.get(event.first)?.delete(event.second)) advance();
    } else if (step < Step.purged) {
      if (!open.get(event.table)?.has(event.sequence)) return;
      advance();
      if (ENDINGS.includes(step)) open.get(event.table)!.delete(event.sequence);
    } else {
      const rows = open.get(event.table);
      for (const [sequence, last] of rows ?? []) {
        const isSpared = last.step === Step.delivered || sequence < event.sequence - event.first;
        if (sequence >= event.sequence || (step === Step.purged && isSpared)) continue;
        keep();
        rows!.delete(sequence);
      }
    }
  };

  const { end } = history;
  const slice = new Slice(clock);
  for (let next = history.start; next < end; next = Math.max(next, history.start)) {
    for (const stop = Math.min(end, next + EVENTS_PER_STEP); next < stop; next++) {
      history.read(next, event);
      take();
    }
    if (slice.step()) continue;
    await new Promise<void>((resume) => clock.nextTurn(resume));
    slice.restart();
  }
  return { events, isCut: count > MOST_EVENTS, open };
}
