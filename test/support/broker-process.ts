// Runs the built `waybill start` as a real process on free loopback ports, for system tests and the benchmark.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Child, type Exit } from "./tools/child.ts";
import { projectRoot, type ScratchDirectory, scratchDirectory } from "./tools/paths.ts";

export interface BrokerProcessOptions {
  /** The caller's directory, left in place. Without it the broker gets a new one, which disposal removes. */
  dataDir?: string;
  /** Each becomes `--set key=value`. */
  settings?: Record<string, string | number | boolean>;
  /** Flags for Node itself, such as `--cpu-prof`. */
  nodeFlags?: readonly string[];
  env?: NodeJS.ProcessEnv;
  /** Pins the broker, with all its threads, to this CPU. */
  cpu?: number;
  /** Before it serves. */
  onSpawned?(pid: number): void;
}

interface ConnectionFile {
  pid: number;
  user: string;
  password: string;
  ports: { amqp: number } & Record<string, number>;
}

export interface BrokerProcess extends Readonly<ConnectionFile>, AsyncDisposable {
  readonly dataDir: string;
  readonly exited: Promise<Exit>;
  /** Everything it has printed so far. */
  output(): string;
  /** SIGTERM. The data stays, so another broker can start on `dataDir`. */
  stop(): Promise<Exit>;
  /** SIGKILL. The data stays too. */
  kill(): Promise<Exit>;
}

/** Settings that take a third off the start, for tests that start many brokers. */
export const AMQP_ONLY = Object.fromEntries(
  ["admin", "imqcmd", "stomp", "jms", "portmapper", "web"].map((name) => [`services.${name}.enabled`, false]),
);

export const AS_NPM_START = ["--v8-pool-size=0"];

export const waybillCommand = join(projectRoot, "bin", "waybill.js");

/** Resolves once the broker serves; rejects with its output if it ends first. */
export async function startBrokerProcess(options: BrokerProcessOptions = {}): Promise<BrokerProcess> {
  const scratch: ScratchDirectory | undefined = options.dataDir ? undefined : scratchDirectory("waybill");
  const dataDir = options.dataDir ?? scratch!.path;
  const settings = Object.entries(options.settings ?? {}).flatMap(([key, value]) => ["--set", `${key}=${value}`]);
  const child = new Child(
    process.execPath,
    [
      ...AS_NPM_START,
      ...(options.nodeFlags ?? []),
      waybillCommand,
      "start",
      "--data",
      dataDir,
      "--random-ports",
      ...settings,
    ],
    { cpu: options.cpu, env: options.env },
  );
  options.onSpawned?.(child.pid);
  const dispose = async () => {
    await child.kill();
    scratch?.[Symbol.dispose]();
  };
  try {
    return {
      ...(await child.until("write connection.json", () => connectionFileOf(child.pid, dataDir))),
      dataDir,
      exited: child.exited,
      output: () => child.output,
      stop: () => child.stop(),
      kill: () => child.kill(),
      [Symbol.asyncDispose]: dispose,
    };
  } catch (error) {
    await dispose();
    throw error;
  }
}

// A killed broker leaves its file behind, so only one that names this process counts.
function connectionFileOf(pid: number, dataDir: string): ConnectionFile | undefined {
  try {
    const connection: ConnectionFile = JSON.parse(readFileSync(join(dataDir, "connection.json"), "utf8"));
    return connection.pid === pid ? connection : undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}
