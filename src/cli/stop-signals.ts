// Turns SIGINT and SIGTERM into a request to finish cleanly.

import { WaybillError } from "../base/errors.ts";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;
// Under npm one Ctrl-C arrives twice, from the terminal and from npm. Only a later signal means "stop at once".
const SAME_REQUEST_MS = 1000;

export function onStopSignal(finish: () => void): void {
  const restoreDefaults = (): void => {
    for (const signal of SIGNALS) process.off(signal, listener);
  };
  const listener = (): void => {
    setTimeout(restoreDefaults, SAME_REQUEST_MS).unref();
    finish();
  };
  for (const signal of SIGNALS) process.on(signal, listener);
}

/** Aborts at such a request, with the error that a command is to end with. */
export function interruption(): AbortSignal {
  const stopping = new AbortController();
  onStopSignal(() => stopping.abort(new WaybillError("ABORTED", "The command was interrupted.")));
  return stopping.signal;
}
