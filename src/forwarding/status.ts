// How a forwarder and its connection are getting on, for operators.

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
  const backoffs = dialler === undefined ? [forwarder.backoff] : [dialler.backoff, forwarder.backoff];
  const waiting = backoffs.find(({ nextRetryAt }) => nextRetryAt !== undefined);
  const errors = backoffs.flatMap(({ lastError }) => lastError ?? []).sort((a, b) => b.at - a.at);
  const error = waiting?.lastError ?? errors[0];
  const isFailing = waiting !== undefined || (dialler?.isConnected === false && error !== undefined);
  return {
    state: stateOf(forwarder, isFailing),
    inFlight: forwarder.inFlight,
    forwarded: forwarder.fates.forwarded,
    undeliverable: forwarder.fates.undeliverable,
    lastError: error?.message,
    lastErrorAt: error?.at,
    nextRetryAt: waiting?.nextRetryAt,
  };
}

function stateOf(forwarder: Forwarder, isFailing: boolean): Status["state"] {
  if (forwarder.queue.dispatcher.paused) return "paused";
  if (!forwarder.isForwarding) return isFailing ? "retrying" : "connecting";
  return forwarder.lacksCredit ? "held-back" : "forwarding";
}
