// Asks a broker's process what it holds.

import { join } from "node:path";
import type { BrokerProcess } from "./broker-process.ts";
import { until } from "./until.ts";

/** Without the second, buffers that a collection has found dead are still counted for a while. */
export const GC_FLAGS = ["--expose-gc", "--no-concurrent-array-buffer-sweeping"];
/** The broker must be started with these. */
export const PROBE_FLAGS = [...GC_FLAGS, "--import", join(import.meta.dirname, "probe-preload.js")];

interface Probed extends NodeJS.MemoryUsage {
  readonly code: number;
  readonly timers: number;
  readonly sockets: number;
  readonly cpuSeconds: number;
  /** Since the last probe, if PROBE_TURNS is set. */
  readonly longestTurnMs: number;
}

export async function probe(broker: BrokerProcess): Promise<Probed> {
  const known = broker.output().length;
  process.kill(broker.pid, "SIGUSR2");
  return JSON.parse((await until(() => /probe (\{.*\})\n/.exec(broker.output().slice(known))))[1]);
}
