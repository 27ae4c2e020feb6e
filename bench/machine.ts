// What Linux says about this machine and the processes on it.

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { cpus, release, totalmem } from "node:os";
import { join } from "node:path";

export const MIB = 1024 * 1024;

export interface Pinning {
  brokerCpu: number;
  clientCpu: number;
}

function statusField(pid: number, name: string): string {
  const value = new RegExp(`^${name}:\\s*(\\S+)`, "m").exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  if (value === undefined) throw new Error(`Process ${pid} has no ${name}; it has probably ended.`);
  return value;
}

/** The first two CPUs that this process may use, which in a container need not be 0 and 1. */
export function choosePinning(): Pinning {
  if (process.platform !== "linux") throw new Error("The benchmark pins processes and reads /proc: run it on Linux.");
  const [brokerCpu, clientCpu] = statusField(process.pid, "Cpus_allowed_list")
    .split(",")
    .flatMap((range) => {
      const [first, last = first] = range.split("-").map(Number) as [number, number?];
      return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
    });
  if (brokerCpu === undefined || clientCpu === undefined) {
    throw new Error("The benchmark needs two CPUs, one for the broker and one for the client.");
  }
  return { brokerCpu, clientCpu };
}

/** Runs on the brokers' core, since a disk can answer one core much more evenly than another. */
export function onBrokerCpu<T>({ brokerCpu }: Pinning, work: () => T): T {
  const pin = (cpus: string) => execFileSync("taskset", ["--cpu-list", "--pid", cpus, String(process.pid)]);
  const allowed = statusField(process.pid, "Cpus_allowed_list");
  pin(String(brokerCpu));
  try {
    return work();
  } finally {
    pin(allowed);
  }
}

export function describeMachine(): string {
  return `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / MIB / 1024)} GiB, Linux ${release()}`;
}

export interface Memory {
  residentBytes: number;
  peakBytes: number;
}

export function memoryOf(pid: number): Memory {
  const bytes = (field: string) => Number(statusField(pid, field)) * 1024;
  return { residentBytes: bytes("VmRSS"), peakBytes: bytes("VmHWM") };
}

/** The processor time that all its threads have had so far. */
export function cpuMicroseconds(pid: number): number {
  const nanoseconds = (thread: string) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8"), 10);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, thread) => sum + nanoseconds(thread), 0) / 1000;
}

/** Blocks really allocated. A running broker may remove a file between the listing and the look at it. */
export function diskUseBytes(directory: string): number {
  return readdirSync(directory, { recursive: true, encoding: "utf8" })
    .map((name) => statSync(join(directory, name), { throwIfNoEntry: false })?.blocks ?? 0)
    .reduce((sum, blocks) => sum + blocks * 512, 0);
}
