// What a broker holds at one moment, and how far above its idle level that may stay once the load has gone.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { MIB } from "../../src/base/bytes.ts";
import type { BrokerProcess } from "../support/broker-process.ts";
import { askAdmin } from "../support/metrics.ts";
import { eventually } from "./site.ts";

export const PROBE_FLAGS = ["--expose-gc", "--import", new URL("probe.js", import.meta.url).href];

export const TOLERANCES = {
  // Without compiled code. For `waybill trace` it keeps the names of the last 10,000 clients and queues, about 4 MiB.
  "heap MiB": 5,
  // The cache of bodies and the pool of buffers, each of 8 MiB, need not have been full before.
  "buffers MiB": 16,
  // V8 and malloc keep some of what has been freed.
  "resident MiB": 64,
  // A segment of the journal, and one of the spill, may be open for reading.
  "file descriptors": 2,
  sockets: 0,
  timers: 0,
  "metric series": 0,
  // The segment being written may be a reused file of full size, and a quiet store does not tidy up for under 1 MiB.
  "disk MiB": 7,
};

export type Levels = Record<keyof typeof TOLERANCES | "CPU seconds", number>;

/** The broker's own log and audit trail grow by design, up to the sizes at which they are rotated. */
function diskBytes(directory: string): number {
  const paths = readdirSync(directory, { recursive: true }).filter((path) => !/^logs?\b|^audit/.test(path));
  return paths.reduce((sum, path) => sum + (statSync(join(directory, path), { throwIfNoEntry: false })?.size ?? 0), 0);
}

export async function measure(broker: BrokerProcess): Promise<Levels> {
  const from = broker.output().length;
  process.kill(broker.pid, "SIGUSR2");
  const probed = JSON.parse(await eventually(() => /^probe (.*)\n/m.exec(broker.output().slice(from))?.[1]));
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
    "CPU seconds": probed.cpuSeconds,
  };
}

export function excesses(idle: Levels, now: Levels): string[] {
  return Object.entries(TOLERANCES)
    .filter(([name, tolerance]) => !(now[name] <= idle[name] + tolerance))
    .map(([name, tolerance]) => `${name}: ${now[name]} is more than ${tolerance} above the idle ${idle[name]}`);
}
