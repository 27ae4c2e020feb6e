// What a broker holds at one moment, and how far above its idle level that may stay once the load has gone.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { KIB, MIB } from "../../src/base/bytes.ts";
import type { BrokerProcess } from "../support/broker-process.ts";
import { askAdmin } from "../support/metrics.ts";
import { probe } from "../support/probe.ts";

/** What the compilers make and discard is most of a heap's noise, and would hide a leak of 1 MiB. */
export const STEADY_HEAP_FLAGS = ["opt", "maglev", "sparkplug", "flush-bytecode", "lazy-feedback-allocation"].map(
  (flag) => `--no-${flag}`,
);

export const TOLERANCES = {
  // Without code. That is 90 bytes for each visit of a run of 20 minutes.
  "heap MiB": 0.5,
  // The pools need not have been full before. They and the cache come to 5 MiB when idle, and 11 MiB at most.
  "buffers MiB": 6,
  // V8 and malloc keep some of what has been freed.
  "resident MiB": 48,
  // A segment of the journal, and one of the spill, may be open for reading.
  "file descriptors": 2,
  sockets: 0,
  timers: 0,
  "metric series": 0,
  // A quiet store does not tidy up for under 1 MiB, and each of two files may end in half a MiB of zeros.
  "disk MiB": 3,
  // Holds every stored row, and so shows a leak of them long before the disk does.
  "checkpoint KiB": 32,
};

export type Levels = Record<keyof typeof TOLERANCES | "CPU seconds", number>;

const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** The broker's own log and audit trail grow by design, up to the sizes at which they are rotated. */
function diskBytes(directory: string): number {
  const paths = readdirSync(directory, { recursive: true }).filter((path) => !/^logs?\b|^audit/.test(path));
  return paths.reduce((sum, path) => sum + sizeOf(join(directory, path)), 0);
}

export async function measure(broker: BrokerProcess): Promise<Levels> {
  const probed = await probe(broker);
  const descriptors = readdirSync(`/proc/${broker.pid}/fd`).length;
  const headers = { authorization: `Basic ${btoa(`${broker.user}:${broker.password}`)}`, connection: "close" };
  const metrics = await (await askAdmin(broker, "/metrics", { headers })).text();
  return {
    "heap MiB": (probed.heapUsed - probed.code) / MIB,
    "buffers MiB": probed.arrayBuffers / MIB,
    "resident MiB": probed.rss / MIB,
    "file descriptors": descriptors,
    sockets: probed.sockets,
    timers: probed.timers,
    "metric series": metrics.match(/^waybill_/gm)!.length,
    "disk MiB": diskBytes(broker.dataDir) / MIB,
    "checkpoint KiB": sizeOf(join(broker.dataDir, "journal", "checkpoint")) / KIB,
    "CPU seconds": probed.cpuSeconds,
  };
}

export function excesses(idle: Levels, now: Levels): string[] {
  return Object.entries(TOLERANCES)
    .filter(([name, tolerance]) => !(now[name] <= idle[name] + tolerance))
    .map(([name, tolerance]) => `${name}: ${now[name]} is more than ${tolerance} above the idle ${idle[name]}`);
}
