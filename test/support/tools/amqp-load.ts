// Builds and runs bench/amqp-load.c, the load generator that also checks every message it gets back.

import { join } from "node:path";
import { buildProtonProgram } from "./build.ts";
import { Child } from "./child.ts";
import { projectRoot } from "./paths.ts";

/** The program's flags, by their own names. `amqp-load --help` explains them. */
export interface LoadOptions {
  port: number;
  user?: string;
  password?: string;
  address?: string;
  source?: string;
  topic?: boolean;
  producers?: number;
  consumers?: number;
  size?: number;
  durable?: boolean;
  window?: number;
  credit?: number;
  seconds?: number;
  warmup?: number;
  count?: number;
  rate?: number;
  selector?: string;
  /** The broker's process, whose CPU time and memory are then reported. */
  pid?: number;
}

/** The program's line of JSON. `broker_cpu` and `client_cpu` are shares of one core. */
export interface LoadReport {
  rate: number;
  p50_us: number;
  p99_us: number;
  p999_us: number;
  broker_cpu_us_per_msg: number;
  broker_cpu: number;
  client_cpu: number;
  broker_rss_mb: number;
  sent: number;
  accepted: number;
  received: number;
  missing: number;
  repeated: number;
  disordered: number;
  damaged: number;
}

export interface AmqpLoad {
  readonly binary: string;
  /** Rejects when no run could be made, as when the broker dies. A report may still hold faults: see `faultsOf`. */
  run(options: LoadOptions, cpu?: number): Promise<LoadReport>;
}

// Beyond its own time, the program waits for links to attach and for messages still under way.
const GRACE_SECONDS = 180;

export async function amqpLoad(): Promise<AmqpLoad> {
  const binary = await buildProtonProgram(join(projectRoot, "bench", "amqp-load.c"));
  return {
    binary,
    async run(options, cpu) {
      const child = new Child(binary, toFlags(options), { cpu });
      const { code } = await child.finish(((options.seconds ?? 0) + (options.warmup ?? 0) + GRACE_SECONDS) * 1000);
      if (code !== 0 && code !== 1) throw child.failure("could not make its run");
      return JSON.parse(child.stdout);
    },
  };
}

function toFlags(options: Partial<LoadOptions>): string[] {
  return Object.entries(options).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    return value === true ? [`--${name}`] : [`--${name}`, String(value)];
  });
}

/** What went wrong in a run, such as "3 missing". Empty when every message arrived once, whole and in order. */
export function faultsOf(report: LoadReport): string[] {
  const { missing, repeated, disordered, damaged } = report;
  return Object.entries({ unconfirmed: report.sent - report.accepted, missing, repeated, disordered, damaged })
    .filter(([, count]) => count !== 0)
    .map(([fault, count]) => `${count} ${fault}`);
}
