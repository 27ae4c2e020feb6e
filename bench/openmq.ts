// The same loads from Open MQ's own Java client, on Waybill and on the Open MQ broker with its sync switched on.

import { delimiter } from "node:path";
import { fileURLToPath } from "node:url";
import { startBrokerProcess } from "../test/support/broker-process.ts";
import { installOpenMq, startOpenMq } from "../test/support/peers/openmq.ts";
import { cachedBuild } from "../test/support/tools/build.ts";
import { run } from "../test/support/tools/child.ts";
import type { WaybillOptions } from "./brokers.ts";
import { formatNumber, formatTable } from "./format.ts";
import type { Pinning } from "./machine.ts";

const SOURCE = fileURLToPath(new URL("OpenMqLoad.java", import.meta.url));
// One core leaves a parallel or concurrent collector nothing to gain.
const JVM_FLAGS = ["-XX:+UseSerialGC", "-Xms1g", "-Xmx1g", "-Xmn512m"];
const BUSY_SHARE_OF_CORE = 0.9;
const CPU_TIMES = 2;

interface OpenMqLoad {
  readonly title: string;
  /** Producers, consumers, bytes and whether they are persistent. A persistent send waits for its answer. */
  readonly shape: string;
  /** The target, as a multiple of Open MQ's rate. */
  readonly times: number;
}

const atSizes = (id: string, title: string, sizes: number[], shapeOf: (size: number) => string) =>
  Object.fromEntries(sizes.map((size) => [`${id}-${size}`, { title, shape: shapeOf(size), times: 1 }]));

export const OPEN_MQ_LOADS: Record<string, OpenMqLoad> = {
  L1: { title: "transient, 100 B", shape: "1,1,100,false", times: 2 },
  L3: { title: "durable, 1 KiB, one at a time", shape: "1,1,1024,true", times: 1.3 },
  L4: { title: "as L3, 50 producers and 5 consumers", shape: "50,5,1024,true", times: 10 },
  ...atSizes("senders", "senders that each wait", [3, 30, 300], (count) => `${count},1,1024,true`),
  ...atSizes("consumers", "consumers, transient", [2, 20, 200], (count) => `1,${count},1024,false`),
  ...atSizes("large", "KiB in each body", [10, 256, 2560], (size) => `1,1,${1024 * size},true`),
};

export interface OpenMqPlan extends Pinning, WaybillOptions {
  readonly loads: readonly string[];
  readonly seconds: number;
  readonly repeats: number;
  /** Unmeasured seconds of each load. */
  readonly warmup: number;
  readonly rival: boolean;
}

interface Figures {
  readonly rate: number;
  readonly cpuMicroseconds: number;
  readonly brokerBusy: number;
  readonly clientBusy: number;
}

export async function measureOpenMq(plan: OpenMqPlan): Promise<string> {
  const { version, clientClassPath } = await installOpenMq();
  const classes = await cachedBuild("openmq-load", [SOURCE], (into) =>
    run("javac", ["-cp", clientClassPath, "-d", into, SOURCE]),
  );
  const classPath = [classes, clientClassPath].join(delimiter);
  const ours = await onWaybill(plan, classPath);
  const theirs = plan.rival ? await onOpenMq(plan, classPath) : undefined;
  const columns = ["CPU, µs/msg", "Busy: broker, client"];
  const rivalColumns = theirs === undefined ? [] : [`Open MQ ${version}, msg/s`, ...columns, "Times (target)"];
  const rows = plan.loads.map((id, i) => [
    `${id} ${OPEN_MQ_LOADS[id]!.title}`,
    ...cellsOf(ours[i]!),
    ...(theirs === undefined ? [] : [...cellsOf(theirs[i]!), verdictOf(id, ours[i]!, theirs[i]!)]),
  ]);
  return formatTable(["Load", "Waybill, msg/s", ...columns, ...rivalColumns], rows);
}

async function onWaybill(plan: OpenMqPlan, classPath: string): Promise<Figures[]> {
  await using broker = await startBrokerProcess({ ...plan, cpu: plan.brokerCpu });
  const figures = await runLoads(plan, classPath, [broker.ports.portmapper!, broker.user, broker.password, broker.pid]);
  await broker.stop();
  return figures;
}

async function onOpenMq(plan: OpenMqPlan, classPath: string): Promise<Figures[]> {
  const properties = { "imq.persist.file.sync.enabled": true, "imq.autocreate.destination.maxNumProducers": -1 };
  await using broker = await startOpenMq({ cpu: plan.brokerCpu, jvmFlags: JVM_FLAGS, properties });
  return await runLoads(plan, classPath, [broker.port, "guest", "guest", broker.pid]);
}

/** Loads take turns, after a round that lets both compilers see them all. Gives the median run of each. */
async function runLoads(plan: OpenMqPlan, classPath: string, target: (string | number)[]): Promise<Figures[]> {
  const { loads } = plan;
  const rounds = [plan.warmup, ...Array.from({ length: plan.repeats }, () => plan.seconds)];
  const runs = rounds.flatMap((seconds) => loads.map((id) => `${OPEN_MQ_LOADS[id]!.shape},${seconds}`));
  const command = [...JVM_FLAGS, "-cp", classPath, "OpenMqLoad", ...target.map(String), ...runs];
  const lines = (await run("java", command, { cpu: plan.clientCpu })).trim().split("\n");
  const measured = lines.slice(loads.length).map(figuresOf);
  return loads.map((_, i) => {
    const own = measured.filter((_, n) => n % loads.length === i).sort((a, b) => a.rate - b.rate);
    return own[own.length >> 1]!;
  });
}

function figuresOf(line: string): Figures {
  const { seconds, messages, brokerSeconds, clientSeconds } = JSON.parse(line);
  return {
    rate: messages / seconds,
    cpuMicroseconds: (1e6 * brokerSeconds) / messages,
    brokerBusy: brokerSeconds / seconds,
    clientBusy: clientSeconds / seconds,
  };
}

function cellsOf({ rate, cpuMicroseconds, brokerBusy, clientBusy }: Figures): string[] {
  const busy = [brokerBusy, clientBusy].map((share) => `${Math.round(100 * share)}%`).join(", ");
  return [formatNumber(rate), formatNumber(cpuMicroseconds), busy];
}

function verdictOf(id: string, ours: Figures, theirs: Figures): string {
  const judged = (ratio: number, target: number) =>
    `${formatNumber(ratio)} (${target}) ${ratio >= target ? "met" : "MISSED"}`;
  const { times } = OPEN_MQ_LOADS[id]!;
  const ratio = ours.rate / theirs.rate;
  if (id !== "L1" || ratio >= times || ours.clientBusy < BUSY_SHARE_OF_CORE) return judged(ratio, times);
  return `${formatNumber(ratio)}, held by the client; less CPU: ${judged(theirs.cpuMicroseconds / ours.cpuMicroseconds, CPU_TIMES)}`;
}
