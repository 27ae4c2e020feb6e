// A load through the node that owns its destination and through another, and what a message costs each process.
// The owner shares one core with the database, as in the PostgreSQL benchmark. The relay shares the client's.

import { readFileSync } from "node:fs";
import { type ClusterNode, startCluster } from "../test/support/cluster.ts";
import { startPostgres } from "../test/support/postgres.ts";
import { amqpLoad, faultsOf } from "../test/support/tools/amqp-load.ts";
import { type Broker, peerOf, type WaybillOptions } from "./brokers.ts";
import { formatMetric, formatNumber, formatTable } from "./format.ts";
import type { Load } from "./loads.ts";
import { choosePinning, cpuMicroseconds, type Pinning } from "./machine.ts";
import type { Plan } from "./measure.ts";
import { loginOptions } from "./move-messages.ts";
import { median } from "./results.ts";

/** In runs through each node. A new database is slow until it has log files to use again. */
const WARMUP_RUNS = 2;
/** Of L2's rate through its owner. */
const SHARE_TO_KEEP = 0.5;

interface Figures {
  rate: number;
  latency: number;
  /** In µs for each message, of the owner, the relay and the database. */
  costs: number[];
}

export async function measureCluster(plan: Plan): Promise<string> {
  const { clientCpu } = plan;
  const client = await amqpLoad();
  await using pair = await startPair(plan);
  const { postgres, owner, relay } = pair;

  const spent = (): number[] => [
    cpuMicroseconds(owner.process.pid),
    cpuMicroseconds(relay.process.pid),
    withChildren(postgres.pid).reduce((sum, pid) => sum + cpuMicroseconds(pid), 0),
  ];
  const run = async (load: Load, through: ClusterNode, seconds: number): Promise<Figures> => {
    const address = `/${load.options.topic ? "topic" : "queue"}/${load.id}${load.queuePerProducer ? "-%d" : ""}`;
    const before = spent();
    const options = { ...load.options, ...loginOptions(through.process), address, seconds, warmup: 0 };
    const report = await client.run(options, clientCpu);
    if (faultsOf(report).length > 0) throw new Error(`${load.id}: ${faultsOf(report).join(", ")}`);
    const costs = spent().map((total, i) => (total - before[i]!) / report.received);
    console.error(`  ${load.id} through the ${through.name}: ${formatMetric("rate", report.rate)}`);
    return { rate: report.rate, latency: report.p50_us, costs };
  };

  const rows: string[][] = [];
  for (const load of plan.loads) {
    for (const node of [owner, relay]) await run(load, node, WARMUP_RUNS * plan.seconds);
    const direct: Figures[] = [];
    const relayed: Figures[] = [];
    for (let i = 0; i < plan.repeats; i++) {
      // Each goes first in turn, so that a drift favours neither.
      for (const node of i % 2 === 0 ? [owner, relay] : [relay, owner])
        (node === owner ? direct : relayed).push(await run(load, node, plan.seconds));
    }
    const share = median(relayed.map(({ rate }) => rate)) / median(direct.map(({ rate }) => rate));
    const verdict = load.id === "L2" ? ` (${SHARE_TO_KEEP}) ${share >= SHARE_TO_KEEP ? "met" : "MISSED"}` : "";
    rows.push([`${load.id} ${load.title}`, "its owner", ...cellsOf(direct)]);
    rows.push(["", "another node", ...cellsOf(relayed), formatNumber(share) + verdict]);
  }
  const costs = ["Owner", "Relay", "Database"].map((process) => `${process}, µs/msg`);
  return formatTable(["Load", "Through", "msg/s", "Median latency", ...costs, "Share (target)"], rows);
}

/** Clients reach it through the node that has none of their destinations. */
export const THROUGH_RELAY: Broker = {
  name: "Through another node",
  warmupSeconds: 10,
  async start({ cpu: brokerCpu, nodeFlags, settings }) {
    const pair = await startPair({ ...choosePinning(), brokerCpu, nodeFlags, settings });
    return { ...peerOf(pair.relay.process), [Symbol.asyncDispose]: pair[Symbol.asyncDispose] };
  },
};

async function startPair({ brokerCpu, clientCpu, nodeFlags, ...plan }: Pinning & WaybillOptions) {
  const settings = { destinations: '[{name: ">", shard: owner}]', ...plan.settings };
  const postgres = await startPostgres({}, { cpu: brokerCpu });
  const cluster = await startCluster({ postgres, nodes: ["owner"], nodeFlags, settings, cpu: brokerCpu });
  const [owner, relay] = [cluster.node("owner"), cluster.define("relay", { cpu: clientCpu })];
  await relay.start();
  await cluster.settle("at home");
  const stop = async () => {
    await using _database = postgres;
    await using _nodes = cluster;
    // A clean stop lets --cpu-prof write its file.
    await Promise.all([relay.stop(), owner.stop()]);
  };
  return { postgres, owner, relay, [Symbol.asyncDispose]: stop };
}

function cellsOf(runs: Figures[]): string[] {
  return [
    formatNumber(median(runs.map(({ rate }) => rate))),
    formatMetric("p50_us", median(runs.map(({ latency }) => latency))),
    ...runs[0]!.costs.map((_, i) => formatNumber(median(runs.map(({ costs }) => costs[i]!)))),
  ];
}

export function withChildren(pid: number): number[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim().split(" ");
  return [pid, ...children.map(Number)];
}
