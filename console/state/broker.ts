// The broker's totals and its clock, which every page shows.

import { useLayoutEffect } from "preact/hooks";
import { manage, type OutputOf } from "./api.ts";
import { Cell } from "./cell.ts";
import { LIVE_MS, usePoll } from "./query.ts";

export type Totals = OutputOf<"broker.show">;

/** A broker that hangs, or a network that drops packets, gives no error. */
const PATIENCE_MS = 6000;

export const totals = new Cell<Totals | undefined>(undefined);

let clockOffsetMs = 0;

export function isCluster(): boolean {
  return totals.value?.node !== undefined;
}

/** Ages are by the broker's clock, since the browser's may be wrong. */
export function brokerNow(): number {
  return Date.now() + clockOffsetMs;
}

/** Returns what the broker has answered in place of its totals, if anything. */
export function useWatchOnBroker(): Error | undefined {
  const { data, error } = usePoll("totals", load, LIVE_MS);
  useLayoutEffect(() => totals.set(data), [data]);
  return error;
}

async function load(signal: AbortSignal): Promise<Totals> {
  const answer = await manage("broker.show", {}, AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]));
  clockOffsetMs = answer.now - Date.now();
  return answer;
}
