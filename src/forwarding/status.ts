// How a forwarder and its connection are getting on, for operators.

import type { Backoff } from "./backoff.ts";
import type { Dialler } from "./dialler.ts";
import type { Forwarder } from "./forwarder.ts";

export interface Status {
  readonly state: "forwarding" | "held-back" | "paused" | "connecting" | "retrying";
  readonly inFlight: number;
  readonly forwarded: number;
  readonly undeliverable: number;
  readonly lastError: string | undefined;
  readonly lastErrorAt: number | undefined;
  readonly nextRetryAt: number | undefined;
}

export function statusOf(forwarder: Forwarder, dialler: Dialler | undefined): Status {
  const trouble = troubleOf(dialler === undefined ? [forwarder.backoff] : [dialler.backoff, forwarder.backoff]);
  const { lastError, nextRetryAt } = trouble;
  const isFailing = nextRetryAt !== undefined || (dialler?.isConnected === false && lastError !== undefined);
  return {
    state: stateOf(forwarder, isFailing),
    inFlight: forwarder.inFlight,
    forwarded: forwarder.fates.forwarded,
    undeliverable: forwarder.fates.undeliverable,
    ...trouble,
  };
}

/** The error that a retry is waiting over, or else the latest. */
export function troubleOf(backoffs: readonly Backoff[]): Pick<Status, "lastError" | "lastErrorAt" | "nextRetryAt"> {
  const waiting = backoffs.find(({ nextRetryAt }) => nextRetryAt !== undefined);
  const errors = backoffs.flatMap(({ lastError }) => lastError ?? []).sort((a, b) => b.at - a.at);
  const error = waiting?.lastError ?? errors[0];
  return { lastError: error?.message, lastErrorAt: error?.at, nextRetryAt: waiting?.nextRetryAt };
}

function stateOf(forwarder: Forwarder, isFailing: boolean): Status["state"] {
  if (forwarder.queue.dispatcher.paused) return "paused";
  if (!forwarder.isForwarding) return isFailing ? "retrying" : "connecting";
  return forwarder.lacksCredit ? "held-back" : "forwarding";
}
