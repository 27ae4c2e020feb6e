// Builds and runs bench/amqp-load.c, the load generator that also checks every message it gets back.

import { join } from "node:path";
import { buildProtonProgram } from "./build.ts";
import { Child, type Exit } from "./child.ts";
import { projectRoot } from "./paths.ts";

/** The program's flags, with their names in camel case. `amqp-load --help` explains them. */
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
  connections?: number;
  transaction?: number;
  shards?: boolean;
  units?: number;
  dueAt?: number;
  expiresAt?: number;
  properties?: number;
  mixedSizes?: boolean;
  priorities?: boolean;
  backlog?: number;
  protocol?: "amqp" | "stomp" | "http";
  websocket?: boolean;
  tls?: boolean;
  /** The broker's process, whose CPU time and memory are then reported. */
  pid?: number;
}

/** The program's line of JSON. `broker_cpu` and `client_cpu` are shares of one core. */
export interface LoadReport {
  rate: number;
  seconds: number;
  ended_at_ms: number;
  p50_us: number;
  p99_us: number;
  p999_us: number;
  longest_us: number;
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
  misrouted: number;
  early: number;
}

export interface AmqpLoad {
  readonly binary: string;
  /** Rejects when no run could be made, as when the broker dies. A report may still hold faults: see `faultsOf`. */
  run(options: LoadOptions, cpu?: number): Promise<LoadReport>;
  /** Resolves after the first round trip. They go on until `stop`, or for `seconds` at most. */
  ping(options: LoadOptions, cpu?: number): Promise<Pinger>;
}

interface Pinger extends AsyncDisposable {
  stop(): Promise<LoadReport>;
}

// Beyond its own time, the program waits for links to attach and for messages still under way.
const GRACE_SECONDS = 180;

export async function amqpLoad(): Promise<AmqpLoad> {
  const binary = await buildProtonProgram(join(projectRoot, "bench", "amqp-load.c"));
  return {
    binary,
    async run(options, cpu) {
      const child = new Child(binary, toFlags(options), { cpu });
      const seconds = (options.seconds ?? 0) + (options.warmup ?? 0) + GRACE_SECONDS;
      return reportOf(child, await child.finish(seconds * 1000));
    },
    async ping(options, cpu) {
      const child = new Child(binary, [...toFlags(options), "--ping"], { cpu });
      await child.until("make a round trip", () => child.output.includes("pinging"));
      return {
        async stop() {
          if (!child.running) throw child.failure("ended before it was stopped");
          return reportOf(child, await child.stop());
        },
        async [Symbol.asyncDispose]() {
          await child.kill();
        },
      };
    },
  };
}

function reportOf(child: Child, { code }: Exit): LoadReport {
  if (code !== 0 && code !== 1) throw child.failure("could not make its run");
  return JSON.parse(child.stdout);
}

function toFlags(options: Partial<LoadOptions>): string[] {
  return Object.entries(options).flatMap(([name, value]) => {
    if (value === undefined || value === false) return [];
    const flag = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    return value === true ? [flag] : [flag, String(value)];
  });
}

/** What went wrong in a run, such as "3 missing". Empty when every message arrived once, whole and in order. */
export function faultsOf(report: LoadReport): string[] {
  const { sent, accepted, missing, repeated, disordered, damaged, misrouted, early } = report;
  return Object.entries({ unconfirmed: sent - accepted, missing, repeated, disordered, damaged, misrouted, early })
    .filter(([, count]) => count !== 0)
    .map(([fault, count]) => `${count} ${fault}`);
}
