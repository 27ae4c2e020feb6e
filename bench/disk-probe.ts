// What the bare disk under the brokers' data does with synced overwrites, with no broker in the way.

import { randomBytes } from "node:crypto";
import { closeSync, constants, openSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { scratchDirectory } from "../test/support/tools/paths.ts";
import { MIB } from "./machine.ts";

export interface DiskFloors {
  /** From an arrival to the end of the small write that covers it. */
  p50_us: number;
  p99_us: number;
  /** With large writes, one at a time. */
  bytes_per_second: number;
}

export const ARRIVALS_PER_SECOND = 5000;
const SECONDS_EACH = 2;
const SMALL_WRITE_BYTES = 4096;
const FILE_BYTES = 128 * MIB;

export function probeDisk(): DiskFloors {
  using directory = scratchDirectory("disk-probe");
  const path = join(directory.path, "file");
  // Written beforehand, as journals are: a write that makes a file grow must sync its metadata too.
  writeFileSync(path, randomBytes(FILE_BYTES), { flush: true });
  const fd = openSync(path, constants.O_WRONLY | constants.O_DSYNC);
  try {
    const waitsMs = groupCommit(overwriter(fd, SMALL_WRITE_BYTES), ARRIVALS_PER_SECOND, SECONDS_EACH).sort();
    const percentile = (share: number) => Math.round(waitsMs[Math.ceil(share * waitsMs.length) - 1]! * 1000);
    const bytesPerSecond = Math.round(writesPerSecond(overwriter(fd, MIB)) * MIB);
    return { p50_us: percentile(0.5), p99_us: percentile(0.99), bytes_per_second: bytesPerSecond };
  } finally {
    closeSync(fd);
  }
}

/** Each arrival's wait in milliseconds, when one write serves all that came before it began. */
export function groupCommit(write: () => void, perSecond: number, seconds: number, now = () => performance.now()) {
  const waitsMs = new Float64Array(perSecond * seconds);
  const start = now();
  for (let served = 0; served < waitsMs.length; ) {
    const arrived = Math.min(waitsMs.length, Math.floor(((now() - start) * perSecond) / 1000) + 1);
    // Spins, since no timer is fine enough for the gap between arrivals.
    if (arrived === served) continue;
    write();
    const durableAt = now() - start;
    for (; served < arrived; served++) waitsMs[served] = durableAt - (served * 1000) / perSecond;
  }
  return waitsMs;
}

function writesPerSecond(write: () => void): number {
  const start = performance.now();
  let writes = 0;
  for (; performance.now() < start + SECONDS_EACH * 1000; writes++) write();
  return (writes * 1000) / (performance.now() - start);
}

/** Goes through the file from start to end, and round again. */
function overwriter(fd: number, size: number): () => void {
  const block = randomBytes(size);
  let position = 0;
  return () => {
    if (writeSync(fd, block, 0, size, position) < size) throw new Error("The disk probe's write was cut short.");
    position = (position + size) % FILE_BYTES;
  };
}
